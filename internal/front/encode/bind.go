package encode

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// BindBuffers checks an execution of r with so many buffers, which it gets from buffer,
// and with that scratch memory. It leaves one access in b for each of r's entries.
func (b *Builder) BindBuffers(r *Recording, scratch *core.Memory, count int, buffer func(slot int) *core.Buffer) error {
	if len(r.scalarSlots) > 0 {
		return fmt.Errorf("%w: slot %d is a scalar, so the list needs ExecuteArgs", hal.ErrInvalidArgument, r.scalarSlots[0])
	}
	if count != r.Slots() {
		return fmt.Errorf("%w: %d buffers were bound, and the list has %d slots", hal.ErrOutOfRange, count, r.Slots())
	}
	return b.bind(r, scratch, func(slot int) Arg { return BufferArg(ArgBuffer, buffer(slot), 0, 0) })
}

// BindArgs is [Builder.BindBuffers] for slots of any kind. It leaves the scalars' values in b too.
func (b *Builder) BindArgs(r *Recording, scratch *core.Memory, args []Arg) error {
	if len(args) != r.Slots() {
		return fmt.Errorf("%w: %d arguments were bound, and the list has %d slots", hal.ErrOutOfRange, len(args), r.Slots())
	}
	for i := range args {
		if err := r.slots[i].check(&args[i]); err != nil {
			return fmt.Errorf("slot %d: %w", i, err)
		}
	}
	for _, slot := range r.scalarSlots {
		b.Scalars = append(b.Scalars, args[slot].low)
	}
	return b.bind(r, scratch, func(slot int) Arg { return args[slot] })
}

func (b *Builder) bind(r *Recording, scratch *core.Memory, arg func(slot int) Arg) error {
	for i := range r.entries {
		switch entry := &r.entries[i]; {
		case entry.Memory.Placement == core.Transient:
			if entry.Memory.Closed() {
				return entry.Memory.ClosedError()
			}
			b.Use(entry.Memory.Whole.Span, entry.Mode)
		case entry.Slot == scratchSlot:
			b.Use(scratch.Whole.Span, entry.Mode)
		default:
			if err := b.bindSlot(entry, arg(entry.Slot)); err != nil {
				return fmt.Errorf("slot %d: %w", entry.Slot, err)
			}
		}
	}
	if len(r.rechecks) > 0 && b.aliased(r) {
		return failed("with these bindings", b.recheck(r))
	}
	return nil
}

// bindSlot binds a buffer, a part of one, or a null pointer, which it refuses.
func (b *Builder) bindSlot(entry *tableEntry, arg Arg) error {
	var needs Mode
	if entry.Target {
		needs = Write
	}
	buf := arg.buffer()
	span, err := b.Span(buf, needs)
	if err == nil && arg.kind() == ArgRange {
		span, err = span.Sub(int64(arg.low), int64(arg.high))
	}
	if err == nil {
		span, err = span.Sub(0, entry.Memory.Whole.Length)
	}
	if err == nil && entry.Mode&Exact != 0 && span.Memory.Pages != nil {
		err = span.Memory.Pages.Check(span.Offset, span.Length, entry.Target)
	}
	if err != nil {
		return err
	}
	mode := entry.Mode
	if buf.ReadOnly {
		mode &^= Write
	}
	b.Use(span, mode)
	return b.align(entry.Align)
}

// aliased reports whether a bound buffer may overlap another, or one that was
// recorded directly. If none does, the checks made while recording are enough.
func (b *Builder) aliased(r *Recording) bool {
	sorted := b.sortedCopy(b.Accesses)
	for i := range sorted {
		m := sorted[i].Memory
		if _, held := r.held[&m.Resource]; held || m.Imported || r.holdsImport || i > 0 && sorted[i].overlaps(&sorted[i-1]) {
			return true
		}
	}
	return false
}

func (b *Builder) recheck(r *Recording) error {
	entries := len(b.Accesses)
	for _, run := range r.rechecks {
		b.Accesses = append(b.Accesses[:entries], run...)
		bound := b.Accesses[entries:]
		for i := range bound {
			if a := &bound[i]; a.Memory.Placement == core.Slot {
				entry := &b.Accesses[r.entryOf[a.Memory]]
				a.Span = entry.Part(a.Offset, a.Length)
				a.Mode &^= Write &^ entry.Mode
			}
		}
		for start, end := 0, 0; start < len(bound); start = end {
			for end < len(bound) && bound[end].Command == bound[start].Command {
				end++
			}
			if err := b.checkNoAlias(bound[start:end]); err != nil {
				return fmt.Errorf("command %d: %w", bound[start].Command, err)
			}
		}
		if err := checkConcurrent(bound); err != nil {
			return err
		}
	}
	b.Accesses = b.Accesses[:entries]
	return nil
}
