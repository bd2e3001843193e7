package vgpu_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func TestAFaultIsNotBlamedOnAnEarlierDevice(t *testing.T) {
	onPlatforms(t, func(t *testing.T, p platform) {
		r := openRig(t, p.uri("vram=128MiB"))
		s := r.stream()
		r.ok(s.Dispatch(r.ctx, r.kernel("trap"), harmful))
		require.ErrorIs(t, s.Sync(r.ctx), hal.ErrDeviceLost)
		r.ok(r.dev.Close())

		r = openRig(t, p.uri("vram=128MiB"))
		s = r.stream()
		r.exhaustScratch(s)
		assert.Nil(t, r.fault(s.Sync(r.ctx)).Site)
	})
}
