package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
)

func TestExecOffSkipsOnlyTheUsersKernels(t *testing.T) {
	onRigs(t, "exec=off", func(r *rig) {
		s, x, y := r.stream(), r.vector(0), r.vector(100)
		r.add(s, x, x, 1)
		r.pokeWildly(s)
		r.hold(s)
		r.ok(s.Dispatch(r.ctx, r.kernel("trap"), command.GroupsFrom(y).Size(1)))
		r.ok(s.Copy(r.ctx, y, x))
		assert.Equal(r, ramp(0), r.read(s, y))
	})
}
