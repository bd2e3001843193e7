package encode

import (
	"errors"
	"iter"
	"maps"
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
	// Exposure is that of the fixed memory.
	Exposure core.Exposure
	// holdsImport is set if some of the fixed memory is imported.
	holdsImport bool

	// slots has an entry for each argument of an execution. scalarSlots lists those that are scalars.
	slots       []slot
	scalarSlots []int
	// Scratch is the placeholder of the kernels' scratch memory, or nil if none needs that.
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

// Slots counts the arguments of an execution.
func (r *Recording) Slots() int { return len(r.slots) }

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
