package amdgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

// onReclaimingFirmware runs test on a gfx942 whose firmware lets ROCr 7 take scratch back from a
// running queue. Each call of open gives another device on the same machine.
func onReclaimingFirmware(t *testing.T, test func(p rig.Platform, open func() *rig.Rig)) {
	t.Helper()
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if p.Target != "gfx942" {
			t.Skip("only gfx942 has such firmware")
		}
		machine, uri := machineFor(t, p, sim.Config{GPUs: []sim.GPU{{Target: p.Target, VRAM: 256 << 20}}})
		test(p, func() *rig.Rig {
			return rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri, device.WithCloseGrace(0)))(t)))
		})
	})
}

// spill runs a kernel whose scratch a queue keeps: some 20 MiB on this GPU.
func spill(r *rig.Rig, s *device.Stream, x *buffer.Buffer) {
	r.OK(s.Dispatch(r.Ctx, r.Kernel("shallow"), rig.AllItems, rig.AddArgs(x, x, 1)...))
}

// exhaust allocates all of the GPU's memory, and returns how many bytes that was.
func exhaust(r *rig.Rig) (total int64, release func()) {
	const size = 2 << 20
	var all []*buffer.Buffer
	for {
		b, err := r.Dev.Allocate(r.Ctx, size, buffer.Params{})
		if err != nil {
			assert.ErrorIs(r, err, hal.ErrOutOfMemory)
			break
		}
		all = append(all, b)
	}
	return size * int64(len(all)), func() {
		for _, b := range all {
			r.OK(b.Close())
		}
		r.OK(r.Dev.Trim())
	}
}

// ROCr 7 also asks closed queues for their scratch when memory runs out, if it is let.
func TestQueuesThatHoldScratchCloseOnNewerFirmware(t *testing.T) {
	onReclaimingFirmware(t, func(_ rig.Platform, open func() *rig.Rig) {
		for range 3 {
			r := open()
			s, x := r.Stream(), r.Vector(0)
			spill(r, s, x)
			r.OK(s.Dispatch(r.Ctx, r.Kernel("deep"), rig.OneItem, command.Buffer(r.Vector(0)), command.Value(uint32(1))))
			spill(r, s, x)
			assert.Equal(r, rig.Ramp(2), r.Read(s, x))
			_, release := exhaust(r)
			release()
			spill(r, s, x)
			r.Hold(s).Await()
			spill(r, s, x)
			r.OK(r.Dev.Close())
		}
	})
}

func TestROCr7GivesUpScratchWhenMemoryRunsOut(t *testing.T) {
	onReclaimingFirmware(t, func(p rig.Platform, open func() *rig.Rig) {
		r := open()
		if p.Runtime != testenv.ROCr7 {
			r.Skip("this runtime keeps its scratch, and so keeps little")
		}
		s, x := r.Stream(), r.Vector(0)
		room := func() int64 {
			total, release := exhaust(r)
			release()
			return total
		}
		gate := r.Hold(s)
		gate.Open()
		r.Read(s, x)
		whole := room()
		spill(r, s, x)
		r.OK(s.Sync(r.Ctx))
		assert.Equal(r, whole, room())

		// ROCr would wait for a kernel that uses the scratch, so then it is not asked.
		spill(r, s, x)
		gate = r.Hold(s)
		gate.Await()
		spill(r, s, x)
		assert.Less(r, room(), whole)
		gate.Open()
		assert.Equal(r, rig.Ramp(3), r.Read(s, x))
	})
}
