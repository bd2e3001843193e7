package npy_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

func oracle(t *testing.T, verb, dir string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := testenv.NumPy(t, "testdata/oracle.py", verb, dir)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	return out
}

func TestAgreesWithNumPy(t *testing.T) {
	dir := t.TempDir()
	var cases []struct {
		File, Type, Hex, Refusal string
		Shape                    []int
	}
	require.NoError(t, json.Unmarshal(oracle(t, "write", dir), &cases))

	copies := 0
	for _, tc := range cases {
		path := filepath.Join(dir, tc.File)
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		about, _, _ := strings.Cut(string(data), "}")

		a, err := npy.Read(bytes.NewReader(data), 0)
		if tc.Refusal != "" {
			assert.ErrorIs(t, err, hal.ErrUnsupported)
			assert.ErrorContains(t, err, tc.Refusal)
			continue
		}
		require.NoError(t, err, "%q", about)
		want, _ := element.Lookup(tc.Type)
		assert.Equal(t, want, a.Type, "%q", about)
		assert.Equal(t, tc.Shape, append([]int{}, a.Shape...), "%q", about)
		assert.Equal(t, tc.Hex, hex.EncodeToString(a.Data), "%q", about)

		var out bytes.Buffer
		require.NoError(t, npy.Write(&out, a))
		require.NoError(t, os.WriteFile(strings.TrimSuffix(path, "npy")+"copy", out.Bytes(), 0o600))
		copies++
	}
	assert.Equal(t, 840, copies)
	assert.Equal(t, fmt.Sprintln(copies), string(oracle(t, "compare", dir)))
}
