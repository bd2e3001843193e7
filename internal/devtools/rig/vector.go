package rig

import (
	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// Items is the length of a vector, which is what the probe add works on.
const Items = 16

// Grids of one workgroup.
var (
	OneItem  = command.Groups(1).Size(1)
	AllItems = command.Groups(1).Size(Items)
)

// Ramp returns the values that count up from first.
func Ramp(first uint32) []uint32 {
	values := make([]uint32, Items)
	for i := range values {
		values[i] = first + uint32(i)
	}
	return values
}

// Vector returns a buffer in device memory that holds Ramp(first).
func (r *Rig) Vector(first uint32) *buffer.Buffer {
	return Must(device.Upload(r.Ctx, r.Dev, Ramp(first)))(r)
}

// Pinned returns a vector of zeros in host memory, and the host's view of it.
func (r *Rig) Pinned() (*buffer.Buffer, []uint32) {
	b := r.Allocate(4*Items, buffer.Params{Type: hal.HostPinned})
	mapping := Must(b.Map())(r)
	r.Cleanup(func() { assert.NoError(r, mapping.Close()) })
	view := Must(buffer.View[uint32](mapping))(r)
	clear(view)
	return b, view
}

// AddArgs returns the arguments of the probe add.
func AddArgs(target, source *buffer.Buffer, operand uint32) []command.Arg {
	return []command.Arg{command.Buffer(target), command.Buffer(source), command.Value(operand)}
}

// Add dispatches target = source + operand.
func (r *Rig) Add(e command.Encoder, target, source *buffer.Buffer, operand uint32) {
	r.Helper()
	r.OK(e.Dispatch(r.Ctx, r.Kernel("add"), AllItems, AddArgs(target, source, operand)...))
}

// Read returns what b holds after the work of s.
func (r *Rig) Read(s *device.Stream, b *buffer.Buffer) []uint32 {
	r.Helper()
	values := make([]uint32, b.Len()/4)
	r.OK(device.Read(r.Ctx, s, b, values))
	return values
}

// Works checks that the device runs a kernel.
func (r *Rig) Works() {
	r.Helper()
	s, x := r.Stream(), r.Vector(0)
	r.Add(s, x, x, 7)
	assert.Equal(r, Ramp(7), r.Read(s, x))
}
