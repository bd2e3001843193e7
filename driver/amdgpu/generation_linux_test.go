package amdgpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/sim"
)

// disguised is a runtime whose GPU says that it is another chip, passing for its own.
type disguised struct {
	hsa.Runtime
	chip string
}

func (d disguised) GPUs() []hsa.GPU {
	gpus := d.Runtime.GPUs()
	gpus[0].RealTarget = d.chip
	return gpus
}

// openAs opens a gfx1100 that the driver takes for a chip which the simulator does not have.
func openAs(t *testing.T, chip string) (*device.Device, error) {
	t.Helper()
	machine := rig.Must(sim.New(sim.Config{GPUs: []sim.GPU{{Target: "gfx1100"}}}))(t)
	t.Cleanup(func() {
		assert.NoError(t, native.Release(machine))
		assert.NoError(t, machine.Close())
	})
	driver := driverOn(machine, func(r hsa.Runtime) hsa.Runtime { return disguised{r, chip} })
	return device.OpenDriver(t.Context(), driver, hal.URI{Driver: "amdgpu", Options: map[string]string{"runtime": "native"}})
}

func TestAChipBeforeGfx900IsRefused(t *testing.T) {
	_, err := openAs(t, "gfx803")
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "gfx900 or later")
}

// From gfx12 on, a workgroup's y and z have 16 bits each.
func TestIndirectCountsAreHeldToTheChipsLimits(t *testing.T) {
	for _, c := range []struct {
		chip   string
		counts []uint32
		traps  bool
	}{
		{"gfx1201", []uint32{1, 65536, 1}, true},
		{"gfx1201", []uint32{1, 1, 65536}, true},
		{"gfx1201", []uint32{1, 65535, 1}, false},
		{"gfx1201", []uint32{65536, 1, 1}, false},
		{"gfx1201", []uint32{0, 65536, 1}, false},
		{"gfx1100", []uint32{1, 1, 65536}, false},
	} {
		t.Run(fmt.Sprint(c.chip, c.counts), func(t *testing.T) {
			dev := rig.Must(openAs(t, c.chip))(t)
			t.Cleanup(func() { assert.NoError(t, dev.Close()) })
			r := rig.New(t, dev)
			s, counts, counter := r.Stream(), rig.Must(device.Upload(r.Ctx, dev, c.counts))(t), r.Vector(0)
			r.OK(s.Dispatch(r.Ctx, r.Kernel("count"), command.GroupsFrom(counts).Size(1), command.Buffer(counter)))
			if c.traps {
				assert.Equal(t, hal.FaultTrap, r.Fault(device.Read(r.Ctx, s, counter, make([]uint32, rig.Items))).Kind)
			} else {
				assert.Equal(t, c.counts[0]*c.counts[1]*c.counts[2], r.Read(s, counter)[0])
			}
		})
	}
}
