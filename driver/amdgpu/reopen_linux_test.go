package amdgpu_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// mappingsOf returns the lines of /proc/self/maps that name a file.
func mappingsOf(t *testing.T, path string) []string {
	t.Helper()
	lines := strings.Split(string(rig.Must(os.ReadFile("/proc/self/maps"))(t)), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return !strings.HasSuffix(line, path) })
}

// A second copy of ROCr could not get the GPU address space that the first one holds. So closing
// the last device shuts ROCr down, and leaves it loaded.
func TestADeviceOpensAgainAndAgain(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if !p.ROCr() {
			t.Skip("the native runtime loads no library")
		}
		library := rig.Must(rocr.Load())(t)
		rounds := 20
		if testenv.Race { // The detector makes each round ten times as slow.
			rounds = 3
		}
		var loaded []string
		for round := range rounds {
			r := rig.New(t, rig.Must(device.Open(t.Context(), p.URI("")))(t))
			if round == 0 {
				loaded = mappingsOf(t, library.Path())
				require.NotEmpty(t, loaded)
			}
			r.Works()
			r.OK(r.Dev.Close())
			require.Equal(t, loaded, mappingsOf(t, library.Path()), "ROCr was unloaded in round %d", round)

			const infoVersionMajor, statusNotInitialized = 0, 0x100b // from hsa.h
			status := library.Code().Func("hsa_system_get_info").Call(ffi.Int(infoVersionMajor), ffi.Ref(new(uint16)))
			require.EqualValues(t, statusNotInitialized, uint32(status), "ROCr was not shut down in round %d", round)
		}
	})
}
