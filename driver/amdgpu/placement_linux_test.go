package amdgpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/sim"
)

// poolRuntime notes the pool of the latest allocation.
type poolRuntime struct {
	hsa.Runtime
	latest *hsa.Pool
}

func (r poolRuntime) Allocate(request hsa.Request) (hsa.Memory, error) {
	*r.latest = request.Pool
	return r.Runtime.Allocate(request)
}

// The defaults are those of setKernelArgImpl and of the graphs' pool of arguments, in HIP 6.3.
func TestArgumentsLieWhereHIPPutsThem(t *testing.T) {
	const vram, cached, uncached = hsa.KernargDevice, hsa.CoarseHost, hsa.KernargHost
	for _, c := range []struct {
		target         string
		largeBAR       bool
		option         string
		launches, list hsa.Pool
	}{
		{"gfx942", true, "auto", vram, vram},
		{"gfx942", false, "auto", cached, cached},
		{"gfx90a", true, "auto", cached, vram},
		{"gfx1100", true, "auto", cached, vram},
		{"gfx1100", false, "auto", cached, cached},
		{"gfx1100", true, "device", vram, vram},
		{"gfx942", true, "host", cached, cached},
		{"gfx942", true, "uncached", uncached, uncached},
	} {
		t.Run(fmt.Sprint(c.target, ",", c.largeBAR, ",", c.option), func(t *testing.T) {
			var latest hsa.Pool
			machine := newMachine(t, sim.Config{GPUs: []sim.GPU{{Target: c.target, LargeBAR: c.largeBAR}}})
			driver := driverOn(machine, func(r hsa.Runtime) hsa.Runtime { return poolRuntime{r, &latest} })
			uri := hal.URI{Path: "*", Options: map[string]string{"runtime": "native", "kernargs": c.option}}
			r := rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driver, uri))(t)))
			x, view := r.Pinned()
			list, s := r.Record(func(list *command.Recorder) { r.Add(list, x, x, 2) }), r.Stream()
			r.Add(s, x, x, 1)
			assert.Equal(t, c.launches, latest)
			r.OK(s.Execute(r.Ctx, list))
			assert.Equal(t, c.list, latest)
			r.OK(s.Sync(r.Ctx))
			assert.Equal(t, uint32(3), view[0])
		})
	}
}

func TestABadPlaceForArgumentsIsRefused(t *testing.T) {
	_, err := device.Open(t.Context(), "vgpu://gfx942?kernargs=device")
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "large (resizable) BAR")
	_, err = device.Open(t.Context(), "vgpu://gfx942?kernargs=vram")
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, "kernargs=vram; give auto, device, host or uncached")
}
