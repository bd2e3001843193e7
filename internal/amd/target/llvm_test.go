package target_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// assembledFlags returns the e_flags of an empty object that llvm-mc makes.
func assembledFlags(t *testing.T, p target.Processor, features string) uint32 {
	t.Helper()
	mc := exec.CommandContext(t.Context(), testenv.LLVM(t, "llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu="+string(p), "-mattr="+features)
	mc.Stdin = strings.NewReader(".amdhsa_code_object_version 6\n")
	object, err := mc.Output()
	require.NoError(t, err)
	var header elf.Header64
	require.NoError(t, binary.Read(bytes.NewReader(object), binary.LittleEndian, &header))
	return header.Flags
}

func TestProcessorsAgreeWithLLVM(t *testing.T) {
	help, err := exec.CommandContext(t.Context(), testenv.LLVM(t, "llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=help").CombinedOutput()
	require.NoError(t, err)
	names := regexp.MustCompile(`Select the (gfx\S+) processor`).FindAllSubmatch(help, -1)
	require.Greater(t, len(names), 40)
	for _, name := range names {
		p := target.Processor(name[1])
		// LLVM marks as unsupported each feature that the processor lacks.
		id := target.FromELFFlags(assembledFlags(t, p, "+sramecc,-xnack"))
		assert.Equal(t, target.Device(p, true, false), id)
	}
}
