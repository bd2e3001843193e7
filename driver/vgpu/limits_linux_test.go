package vgpu_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/device/devicetest"
)

// For gfx1200, LLVM reads a workgroup's y and z from the two halves of ttmp7.
func TestWorkgroupCountsFitTheChipsRegisters(t *testing.T) {
	for target, want := range map[string][3]uint32{
		"gfx1100": {math.MaxUint32, math.MaxUint32, math.MaxUint32},
		"gfx1200": {math.MaxUint32, math.MaxUint16, math.MaxUint16},
	} {
		assert.Equal(t, want, devicetest.Open(t, "vgpu://"+target).Info().Limits.Groups, target)
	}
}
