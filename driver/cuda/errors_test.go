package cuda

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestEveryStatusThatTheHeaderCallsFatalIsAFault(t *testing.T) {
	header, err := os.ReadFile(filepath.Join(testenv.CUDAHeaders(t), "cuda.h"))
	require.NoError(t, err)
	fatal, seen := regexp.MustCompile(`must be terminated|cannot be used anymore|uncorrectable`), 0
	for _, match := range regexp.MustCompile(`/\*\*((?:[^*]|\*[^/])*)\*/\s*(CUDA_ERROR_\w+)\s*=\s*(\d+)`).FindAllStringSubmatch(string(header), -1) {
		if fatal.MatchString(strings.Join(strings.Fields(strings.ReplaceAll(match[1], "*", " ")), " ")) {
			value, err := strconv.Atoi(match[3])
			require.NoError(t, err)
			assert.Contains(t, faults, status(value), match[2])
			seen++
		}
	}
	assert.Greater(t, seen, 10, "the header's wording has changed")
}
