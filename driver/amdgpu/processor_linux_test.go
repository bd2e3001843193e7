package amdgpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// In a list both packets are announced at once, so a lagging read index is still at the copy.
func TestAKernelThatSpillsCanFollowACopy(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		if p.Runtime != testenv.ROCr5 && p.Runtime != testenv.ROCr6 { // They look only at the read index.
			machine.LagAtScratchRequests()
		}
		r := rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri))(t)))
		s, x, y := r.Stream(), r.Vector(0), r.Vector(100)
		r.OK(s.Execute(r.Ctx, r.Record(func(e *command.Recorder) {
			r.OK(e.Copy(r.Ctx, y, x))
			r.OK(e.Barrier(r.Ctx))
			r.OK(e.Dispatch(r.Ctx, r.Kernel("shallow"), rig.AllItems, rig.AddArgs(y, y, 3)...))
		})))
		assert.Equal(r, rig.Ramp(3), r.Read(s, y))
	})
}

func TestAnyMaskRunsOnAGPUOfSeveralDies(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		all := r.Dev.Info().GPUs[0].ComputeUnits
		for _, units := range []string{"0-1", fmt.Sprint(all-2, "-", all-1), "0-1,8-9,16-17"} {
			s, x := r.Stream(device.WithComputeUnits(units)), r.Vector(0)
			r.Add(s, x, x, 7)
			assert.Equal(r, rig.Ramp(7), r.Read(s, x), units)
		}
	})
}
