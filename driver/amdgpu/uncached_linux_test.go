package amdgpu_test

import (
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// The flags are those for which Linux's gmc_v*_get_vm_pte keep a page coherent among GPUs.
func TestUncachedDeviceMemoryIsSoForTheKernel(t *testing.T) {
	const caching = kfd.MemCoherent | kfd.MemExtCoherent | kfd.MemUncached
	for _, c := range []struct {
		runtime, target string
		minor           uint32
		want            kfd.MemFlags
		need            string
	}{
		{runtime: "native", target: "gfx942", want: kfd.MemUncached},
		{runtime: "native", target: "gfx1201", want: kfd.MemUncached},
		{runtime: testenv.ROCr5, target: "gfx90a", need: "ROCm 5.7"},
		{runtime: testenv.ROCr6, target: "gfx942", want: kfd.MemCoherent | kfd.MemExtCoherent},
		{runtime: testenv.ROCr6, target: "gfx942", minor: 14, need: "Linux 6.8"},
		{runtime: testenv.ROCr6, target: "gfx1201", need: "7.1 for gfx1200 and gfx1201"},
		{runtime: testenv.ROCr7, target: "gfx1100", want: kfd.MemCoherent | kfd.MemExtCoherent},
		{runtime: testenv.ROCr7, target: "gfx1201", want: kfd.MemCoherent | kfd.MemUncached},
	} {
		p := rig.Platform{Runtime: c.runtime, Target: c.target}
		t.Run(p.String(), func(t *testing.T) {
			if p.ROCr() && !testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, p.Runtime).Library) {
				return
			}
			var last atomic.Uint32
			config := gpusOf(p.Target)
			config.InterfaceMinor = c.minor
			config.Intercept = func(request kfd.Request, arg unsafe.Pointer, next func() error) error {
				if request == kfd.AllocMemory {
					last.Store(uint32((*kfd.AllocMemoryArgs)(arg).Flags))
				}
				return next()
			}
			machine, uri := machineFor(t, p, config)
			d := closing(t, rig.Must(driverOn(machine, nil).Open(t.Context(), uri))(t))
			info := d.Info()
			require.Equal(t, c.need == "", info.Capabilities.Has(hal.CapUncachedDevice))
			if c.need != "" {
				assert.Contains(t, info.Needs[hal.CapUncachedDevice], c.need)
				return
			}
			for _, flags := range []hal.MemoryFlags{hal.Uncached, hal.Uncached | hal.Shareable} {
				b := closing(t, rig.Must(d.Allocate(hal.Allocation{Size: 4096, Flags: flags}))(t))
				assert.Nil(t, b.Bytes())
				assert.Equal(t, kfd.MemVRAM|c.want, kfd.MemFlags(last.Load())&(kfd.MemVRAM|caching))
			}
		})
	}
}
