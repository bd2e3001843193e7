package encode

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Recording is a list of commands that is ready to be submitted.
type Recording struct {
	core.Resource
	OneShot bool
	// Submitted is set once a one-shot recording has been used.
	Submitted atomic.Bool

	Segments []Segment
	Kernels  core.Kernels
	// held is the fixed memory and the executables that the commands use.
	held map[*core.Resource]struct{}
	// AccessibleBy has a bit for each GPU that can access all of the fixed memory.
	AccessibleBy uint64
	// Paged holds the parts of reservations that the commands name directly.
	Paged map[core.Span]struct{}
	// HasRawPointers is as [Builder.HasRawPointers], for any command.
	HasRawPointers bool
	// holdsImport is set if some of the fixed memory is imported.
	holdsImport bool

	// Slots counts the buffers that a submission binds.
	Slots int
	// Scratch is the placeholder of [ScratchSlot], or nil if no kernel needs that.
	Scratch *core.Memory
	// entries is the memory that has no address until an execution: the slots that
	// are used, and transient memory. entryOf indexes it.
	entries []tableEntry
	entryOf map[*core.Memory]int
	// rechecks holds the accesses of each run of commands between two barriers that
	// uses a slot. Their hazards are checked again once the slots are bound.
	rechecks [][]Access
}

// Segment is as much of a recording as a driver takes at once.
type Segment struct {
	// ByGPU holds the driver's form for each GPU.
	ByGPU  []hal.CommandBuffer
	Labels []Label
	// Entries lays out the segment's table, as indexes into an execution's accesses. With
	// one table for all segments, a long list would cost segments times slots.
	Entries []int
}

// Label names a command and its debug groups.
type Label struct {
	Name, Group string
	Op          hal.Op
	// Groups and Size are a dispatch's grid, and Bytes is what a transfer writes.
	Groups, Size [3]uint32
	Bytes        int64
}

// tableEntry is what a recording needs of one entry of its table.
type tableEntry struct {
	// Memory is transient, or the placeholder of Slot.
	Memory *core.Memory
	Slot   int
	// Mode and Align combine all accesses. Target is set if a transfer writes.
	Mode   Mode
	Align  uint8
	Target bool
}

// hold keeps a resource alive for as long as the recording.
func (r *Recording) hold(resource *core.Resource) error {
	if _, held := r.held[resource]; held {
		return nil
	}
	err := resource.Retain()
	if err == nil {
		r.held[resource] = struct{}{}
	}
	return err
}

// Held implements [core.Holder].
func (r *Recording) Held() iter.Seq[*core.Resource] { return maps.Keys(r.held) }

// String implements [core.Object].
func (r *Recording) String() string { return "the command list" }

// Destroy implements [core.Object].
func (r *Recording) Destroy() error {
	var errs []error
	for _, segment := range r.Segments {
		for _, buffer := range segment.ByGPU {
			errs = append(errs, buffer.Close())
		}
	}
	for held := range r.held {
		held.Release()
	}
	return errors.Join(errs...)
}

// Bind checks a binding table against r, and leaves one access in b for each
// of r's entries. It gets the table's buffers from slot.
func (b *Builder) Bind(r *Recording, slots int, slot func(int) *core.Buffer) error {
	if slots != r.Slots {
		return fmt.Errorf("%w: %d buffers were bound, and the list has %d slots", hal.ErrOutOfRange, slots, r.Slots)
	}
	for i := range r.entries {
		entry := &r.entries[i]
		if entry.Memory.Placement == core.Transient {
			if entry.Memory.Closed() {
				return entry.Memory.ClosedError()
			}
			b.Use(entry.Memory.Whole.Span, entry.Mode)
		} else if err := b.bindSlot(entry, slot(entry.Slot)); err != nil {
			return fmt.Errorf("slot %d: %w", entry.Slot, err)
		}
	}
	if len(r.rechecks) > 0 && b.aliased(r) {
		return failed("with these bindings", b.recheck(r))
	}
	return nil
}

func (b *Builder) bindSlot(entry *tableEntry, buf *core.Buffer) error {
	mode := entry.Mode & Exact
	if entry.Target {
		mode |= Write
	}
	span, err := b.Span(buf, mode&Write)
	if err == nil && mode&Exact != 0 {
		span, err = b.Prefix(buf, int(entry.Memory.Whole.Length), mode)
	} else if err == nil {
		span, err = span.Sub(0, entry.Memory.Whole.Length)
	}
	if err != nil {
		return err
	}
	mode = entry.Mode
	if buf.ReadOnly {
		mode &^= Write
	}
	b.Use(span, mode)
	return b.align(entry.Align)
}

// aliased reports whether a bound buffer may overlap another, or one that was
// recorded directly. If none does, the checks made while recording are enough.
func (b *Builder) aliased(r *Recording) bool {
	entries := len(b.Accesses)
	b.Accesses = append(b.Accesses, b.Accesses...)
	sorted := b.Accesses[entries:]
	b.Accesses = b.Accesses[:entries]
	slices.SortFunc(sorted, byStart)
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
			if err := checkNoAlias(bound[start:end]); err != nil {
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
