package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

func TestAFaultIsNotBlamedOnAnEarlierDevice(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r := rig.Open(t, p.URI("vram=128MiB"))
		s := r.Stream()
		r.OK(s.Dispatch(r.Ctx, r.Kernel("trap"), rig.Harmful))
		require.ErrorIs(t, s.Sync(r.Ctx), hal.ErrDeviceLost)
		r.OK(r.Dev.Close())

		r = rig.Open(t, p.URI("vram=128MiB"))
		s = r.Stream()
		r.ExhaustScratch(s)
		assert.Nil(t, r.Fault(s.Sync(r.Ctx)).Site)
	})
}
