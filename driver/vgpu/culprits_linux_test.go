package vgpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

func only(index int, name, group string) hal.CommandRange {
	c := hal.ListCommand{Index: index, Name: name, Group: group}
	return hal.CommandRange{First: c, Last: c}
}

// listAround returns a list with harm in the debug group "layer/bad", after so many harmless commands.
func listAround(r *rig.Rig, before int, harm func(*command.Recorder)) *command.List {
	counter, counts := command.Buffer(r.Vector(0)), rig.Must(device.Upload(r.Ctx, r.Dev, []uint32{1, 1, 1}))(r)
	return r.Record(func(list *command.Recorder) {
		r.OK(list.PushGroup("layer"))
		r.OK(list.Dispatch(r.Ctx, r.Kernel("count"), command.GroupsFrom(counts).Size(1), counter)) // It takes two packets.
		for range before - 1 {
			r.OK(list.Dispatch(r.Ctx, r.Kernel("count"), rig.OneItem, counter))
		}
		r.OK(list.PushGroup("bad"))
		harm(list)
		r.OK(list.PopGroup())
		r.OK(list.Dispatch(r.Ctx, r.Kernel("count"), rig.OneItem, counter))
		r.OK(list.PopGroup())
	})
}

func TestAFaultInAListNamesItsCommand(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		// The page fault comes last, as ROCr does not outlive it.
		for _, c := range []struct {
			kernel string
			before int
		}{{"trap", 3}, {"trap", hal.MaxCommands + 2}, {"poke", 5}} {
			r := rig.Open(t, p.URI(""))
			s := r.Stream()
			innocent := listAround(r, 2, func(*command.Recorder) {})
			guilty := listAround(r, c.before, func(list *command.Recorder) {
				if c.kernel == "poke" {
					r.PokeWildly(list)
				} else {
					r.OK(list.Dispatch(r.Ctx, r.Kernel(c.kernel), rig.Harmful))
				}
			})
			gate := r.Hold(s)
			for _, list := range []*command.List{innocent, guilty, innocent, guilty} {
				r.OK(s.Execute(r.Ctx, list))
			}
			gate.Open()
			fault := r.Fault(s.Sync(r.Ctx))
			assert.Equal(t, []hal.CommandRange{only(c.before, c.kernel, "layer/bad")}, fault.Commands)
			assert.ErrorContains(t, fault, fmt.Sprintf(`; in list command %d (%s, group "layer/bad");`, c.before, c.kernel))
		}
	})
}

func TestAConflictInAListNamesBothCommands(t *testing.T) {
	rig.Run(t, "check=on", func(r *rig.Rig) {
		s, b := r.Stream(), command.Buffer(r.Vector(0))
		r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
			touch(r, list, "poke", b, 5)
			touch(r, list, "poke", b, 6)
			touch(r, list, "peek", b, 5)
		})))
		assert.Equal(r, []hal.CommandRange{only(0, "poke", ""), only(2, "peek", "")}, finding(r, s, "conflict").Commands)
	})
}
