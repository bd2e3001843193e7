package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/internal/devtools/rig"
)

func TestExecOffSkipsOnlyTheUsersKernels(t *testing.T) {
	rig.Run(t, "exec=off", func(r *rig.Rig) {
		s, x, y := r.Stream(), r.Vector(0), r.Vector(100)
		r.Add(s, x, x, 1)
		r.PokeWildly(s)
		r.Hold(s)
		r.OK(s.Dispatch(r.Ctx, r.Kernel("trap"), command.GroupsFrom(y).Size(1)))
		r.OK(s.Copy(r.Ctx, y, x))
		assert.Equal(r, rig.Ramp(0), r.Read(s, y))
	})
}
