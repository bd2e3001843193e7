package amdgpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// Here the driver knows only what it would on hardware. Of the platforms' chips, gfx90a has a read index that never lags.
func TestAFaultGivesTheCommandsThatWereInFlight(t *testing.T) {
	const length, guilty = 10, 4
	platforms := append([]rig.Platform{{Runtime: "native", Target: "gfx90a"}}, rig.Platforms...)
	for _, harm := range []string{"trap", "poke"} {
		t.Run(harm, func(t *testing.T) {
			rig.On(t, platforms, func(t *testing.T, p rig.Platform) {
				machine, uri := machineFor(t, p, gpusOf(p.Target))
				r := rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri, device.WithCloseGrace(0)))(t)))
				s, x := r.Stream(), r.Vector(0)
				r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
					for i := range length {
						r.OK(list.PushGroup(fmt.Sprint("step ", i)))
						switch {
						case i != guilty:
							r.Add(list, x, x, 1)
						case harm == "trap":
							r.OK(list.Dispatch(r.Ctx, r.Kernel("trap"), rig.Harmful))
						default:
							r.PokeWildly(list)
						}
						r.OK(list.PopGroup())
						r.OK(list.Barrier(r.Ctx))
					}
				})))
				first, last := 0, length-1
				if p.Target == "gfx90a" || p.Target == "gfx1030" {
					last = guilty + 1
					if harm == "trap" {
						first = guilty
					}
				}
				step := func(i int) hal.ListCommand {
					return hal.ListCommand{Index: i, Name: map[bool]string{true: harm, false: "add"}[i == guilty], Group: fmt.Sprint("step ", i)}
				}
				fault := r.Fault(s.Sync(r.Ctx))
				assert.Equal(t, []hal.CommandRange{{First: step(first), Last: step(last)}}, fault.Commands)
				assert.ErrorContains(t, fault, fmt.Sprintf(`list commands in flight: %d (`, first))
			})
		})
	}
}
