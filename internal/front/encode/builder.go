// Package encode checks commands and puts them into the form that drivers take,
// for queues and recorders alike.
package encode

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Builder holds one checked command. It is reused, so that building allocates
// nothing.
type Builder struct {
	Device *core.Device
	// Command has no Op if there is nothing to do. A range of memory with no fixed
	// address has no Buffer, and its Slot is the index of its access. A dispatch has
	// the fixed addresses in its Data, and no Bindings until [Builder.ListBindings].
	Command  hal.Command
	Accesses []Access
	// Scalars holds the values that an execution gives to a list's scalar slots.
	Scalars []uint64
	// Function is set for a dispatch.
	Function *core.Function
	// HasUnresolvedAddress is set if some of the memory is an alloca's or a slot.
	HasUnresolvedAddress bool
	// hasRawPointers is set if the command has addresses without an access, and
	// needsScratch while a dispatch waits for [Builder.BindScratch].
	hasRawPointers, needsScratch bool
	// isDirect is set for a dispatch that is complete, and whose grid is not read from a buffer.
	isDirect bool
	// AccessibleBy has a bit for each GPU that can access all of the memory.
	AccessibleBy uint64
	// recording is the one that the command is for, if any.
	recording *Recording
	// sorted is scratch memory for the search for overlaps.
	sorted []Access
}

// Reset empties the builder.
func (b *Builder) Reset() {
	b.Command.Op, b.Function, b.AccessibleBy = 0, nil, ^uint64(0)
	b.HasUnresolvedAddress, b.hasRawPointers, b.needsScratch, b.isDirect = false, false, false, false
	b.Accesses, b.Scalars = b.Accesses[:0], b.Scalars[:0]
	b.Command.Data, b.Command.Bindings = b.Command.Data[:0], b.Command.Bindings[:0]
}

// Label names the command for profiles and logs.
func (b *Builder) Label() string {
	if b.Function != nil {
		return b.Function.Info.Name
	}
	return b.Command.Op.String()
}

// Describe returns what a profile says of the command, in those debug groups.
func (b *Builder) Describe(group string) Label {
	label := Label{Name: b.Label(), Group: group, Op: b.Command.Op}
	switch c := &b.Command; c.Op {
	case hal.OpDispatch:
		if label.Size = c.Launch.Size; c.Launch.Indirect.Length == 0 {
			label.Groups = c.Launch.Groups
		}
	case hal.OpCopyRect:
		label.Bytes = c.Rect.Width * c.Rect.Rows
	default:
		label.Bytes = c.Target.Length
	}
	return label
}

// HasRawPointers reports whether the command may use memory that is not among its accesses.
func (b *Builder) HasRawPointers() bool { return b.hasRawPointers }

// IsDirectDispatch reports whether the command is a dispatch that has its scratch memory, if
// it needs any, and whose grid is not read from a buffer.
func (b *Builder) IsDirectDispatch() bool { return b.isDirect }

// EachRange calls f with every range of the command.
func (b *Builder) EachRange(f func(*hal.Range)) {
	switch c := &b.Command; c.Op {
	case hal.OpFill, hal.OpUpdate:
		f(&c.Target)
	case hal.OpCopy, hal.OpCopyRect:
		f(&c.Target)
		f(&c.Source)
	case hal.OpDispatch:
		for i := range c.Bindings {
			f(&c.Bindings[i].Range)
		}
		if c.Launch.Indirect.Length != 0 {
			f(&c.Launch.Indirect)
		}
	}
}

// Span checks that buf is open and of this device, and that it may be written
// if mode says so.
func (b *Builder) Span(buf *core.Buffer, mode Mode) (core.Span, error) {
	if err := buf.Check(); err != nil {
		return core.Span{}, err
	}
	m := buf.Memory
	if m.Device() != b.Device && m.Placement != core.Slot {
		return core.Span{}, b.Device.Owns(&m.Resource)
	}
	if mode&Write != 0 && buf.ReadOnly {
		return core.Span{}, fmt.Errorf("cannot write to this view of %v: it is %w", m, hal.ErrReadOnly)
	}
	if m.Pages != nil && mode&Exact != 0 {
		return buf.Span, m.Pages.Check(buf.Offset, buf.Length, mode&Write != 0)
	}
	return buf.Span, nil
}

// Use records an access.
func (b *Builder) Use(s core.Span, mode Mode) {
	b.Accesses = append(b.Accesses, Access{Span: s, Mode: mode})
	b.AccessibleBy &= s.Memory.AccessibleBy
	b.HasUnresolvedAddress = b.HasUnresolvedAddress || s.Memory.Placement != core.Fixed
}

// useAs records an access, and points the command's range r at it.
func (b *Builder) useAs(r *hal.Range, s core.Span, mode Mode) {
	pointAt(r, s, len(b.Accesses))
	b.Use(s, mode)
}

// pointAt points r at s, the span of the access with that index.
func pointAt(r *hal.Range, s core.Span, access int) {
	r.Buffer, r.Offset, r.Length, r.Slot = nil, s.Offset, s.Length, access
	if m := s.Memory; m.Placement == core.Fixed {
		r.Buffer, r.Address, r.Offset = m.Base.Buffer, m.Base.Address+uint64(s.Offset), m.Base.Offset+s.Offset
	}
}

// align checks that the latest access is aligned, and records that it must be.
func (b *Builder) align(to uint8) error {
	last := &b.Accesses[len(b.Accesses)-1]
	last.Align = to
	return last.checkAlignment()
}

// failed names the operation in an error.
func failed(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, err)
}
