package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/clang"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// HIP's grid.sync() is __ockl_grid_sync.
const rotateKernel = `
extern "C" __attribute__((device)) void __ockl_grid_sync();
extern "C" __attribute__((global)) void rotate(unsigned *values) {
  unsigned i = __builtin_amdgcn_workgroup_id_x() * 128 + __builtin_amdgcn_workitem_id_x();
  unsigned taken = values[(i + 200) % __builtin_amdgcn_grid_size_x()];
  __ockl_grid_sync();
  values[i] = taken;
}`

func TestCooperativeLaunchThroughHIP(t *testing.T) {
	const count, launches, step = 9 * 128, 2, 200
	program, lib := buildWithHIP(t, "cooperative"), libvgpu(t)
	var want strings.Builder
	for i := range count {
		fmt.Fprintln(&want, (i+launches*step)%count)
	}
	fmt.Fprintln(&want, "hipErrorCooperativeLaunchTooLarge")
	targets := []string{"gfx90a", "gfx942"} // One has the GWS, and the other counts in memory.
	if testenv.Full() {
		targets = append(targets, "gfx1030", "gfx1100", "gfx1151", "gfx1201")
	}
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			code := filepath.Join(t.TempDir(), "rotate.hsaco")
			job := clang.Job{Language: clang.HIP, Source: rotateKernel, Target: target, DeviceLibs: testenv.DeviceLibs(t), Flags: []string{"-O2"}}
			require.NoError(t, os.WriteFile(code, testenv.Compile(t, job), 0o600))
			out, stderr, err := lib.run(exec.CommandContext(t.Context(), program, code), "vgpu://"+target+"?seed=5")
			require.NoError(t, err, stderr)
			assert.Empty(t, stderr)
			assert.Equal(t, want.String(), out)
		})
	}
}
