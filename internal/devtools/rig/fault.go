package rig

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
)

// WildAddress lies below all that a runtime maps.
const WildAddress = 0x10_0000_0123

// Harmful is a grid whose last work-item, which does a probe's harm, is number 4 of workgroup 2.
var Harmful = command.Groups(3).Size(5)

// PokeWildly dispatches a store to [WildAddress].
func (r *Rig) PokeWildly(e command.Encoder) {
	r.OK(e.Dispatch(r.Ctx, r.Kernel("poke"), Harmful, command.Pointer(WildAddress), command.Value(int64(0))))
}

// Fault returns the fault that err must be.
func (r *Rig) Fault(err error) *hal.FaultError {
	r.Helper()
	var fault *hal.FaultError
	require.ErrorAs(r, err, &fault)
	require.ErrorIs(r, err, hal.ErrDeviceLost)
	return fault
}

// AssertSite checks that a fault names an instruction of a kernel, in the last work-item of [Harmful].
func (r *Rig) AssertSite(fault *hal.FaultError, kernel, instruction string) {
	r.Helper()
	require.NotNil(r, fault.Site, "%v", fault)
	assert.Equal(r, kernel, fault.Site.Kernel)
	assert.Contains(r, fault.Site.Instruction, instruction)
	assert.Positive(r, fault.Site.Offset)
	assert.Equal(r, [2][3]uint32{{2, 0, 0}, {4, 0, 0}}, [2][3]uint32{fault.Site.Group, fault.Site.WorkItem})
}
