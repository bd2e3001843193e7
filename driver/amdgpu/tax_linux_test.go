package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

const chainLength = 64

// cheapestChain returns the fewest system fences and bus reads that a chain on a GPU's own memory
// cost in a few runs. The batch timer can add some to any one run.
func cheapestChain(r *rig.Rig, gpu int) (systemFences, busReads int64) {
	s, x := r.Stream(device.OnGPU(gpu)), r.Allocate(4*rig.Items, buffer.Params{GPU: gpu})
	systemFences, busReads = 2*chainLength, 2*chainLength
	for range 10 {
		before := rig.Must(r.Dev.Ledger())(r)
		for range chainLength {
			r.Add(s, x, x, 1)
		}
		r.OK(s.Sync(r.Ctx))
		cost := rig.Must(r.Dev.Ledger())(r).Sub(before)
		systemFences, busReads = min(systemFences, cost.SystemFences), min(busReads, cost.BusReads)
	}
	return systemFences, busReads
}

func TestAHostVisibleBufferTaxesNoOtherLaunch(t *testing.T) {
	r := rig.Open(t, "vgpu://gfx1100?gpus=2&bar=large")
	visible := r.Allocate(4*rig.Items, buffer.Params{Type: hal.HostVisible})
	copy(mapWords(r, visible), rig.Ramp(0))
	for _, used := range []int64{0, 1} {
		for gpu := range 2 {
			systemFences, busReads := cheapestChain(r, gpu)
			assert.Equal(t, int64(2), systemFences)
			assert.Equal(t, used, busReads, "once a kernel knows the buffer, the first launch after a wait flushes")
		}
		s := r.Stream()
		r.Add(s, visible, visible, 1)
		r.OK(s.Sync(r.Ctx))
	}
}

func TestASharedPointerTaxesLaunchesOnlyWhileItLives(t *testing.T) {
	for name, share := range map[string]func(*rig.Rig, *buffer.Buffer) (end func() error){
		"exported": func(r *rig.Rig, b *buffer.Buffer) func() error {
			return rig.Must(export.Buffer(b, export.DevicePointer, 0))(r).Release
		},
		"imported": func(r *rig.Rig, b *buffer.Buffer) func() error {
			from := export.Descriptor{Type: export.DevicePointer, Address: rig.Must(b.Address())(r), Length: b.Len()}
			return rig.Must(r.Dev.Import(r.Ctx, from, device.ImportParams{}))(r).Close
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.Open(t, "vgpu://gfx942")
			end := share(r, r.Vector(0))
			systemFences, _ := cheapestChain(r, 0)
			assert.Greater(t, systemFences, int64(chainLength))
			r.OK(end())
			systemFences, _ = cheapestChain(r, 0)
			assert.Equal(t, int64(2), systemFences)
		})
	}
}

func TestLaunchesBehindALongKernelShareFlushesAndAllRun(t *testing.T) {
	const launches = 320
	r := rig.Open(t, "vgpu://gfx942?bar=large")
	s, x := r.Stream(), r.Vector(0)
	fewest := int64(launches)
	for round := range uint32(5) {
		gate, before := r.Hold(s), rig.Must(r.Dev.Ledger())(t)
		for range launches {
			r.Add(s, x, x, 1)
		}
		last := r.Hold(s)
		gate.Open()
		last.Await()
		fewest = min(fewest, rig.Must(r.Dev.Ledger())(t).Sub(before).BusReads)
		last.Open()
		require.Equal(t, rig.Ramp((round+1)*launches), r.Read(s, x))
	}
	assert.LessOrEqual(t, fewest, int64(launches/16))
}
