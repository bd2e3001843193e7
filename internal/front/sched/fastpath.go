package sched

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/fastpath"
	"github.com/gohal/gohal/internal/front/alloc"
)

// fastFields lists what the fast path can do. An operation that sets any other
// field, such as a wait, a signal or one that is added later, takes the general path.
var fastFields = fastpath.Allow[Op](
	// A direct dispatch.
	"Builder.Command.Op", "Builder.Command.Function", "Builder.Command.Data", "Builder.Command.Bindings",
	"Builder.Command.Launch.Groups", "Builder.Command.Launch.Size", "Builder.Command.Launch.Offset",
	"Builder.Command.Launch.Dimensions", "Builder.Command.Launch.SharedBytes",
	// What it uses.
	"Builder.Device", "Builder.Function", "Builder.Accesses", "Builder.AccessibleBy", "Builder.HasUnresolvedAddress",
	// Or the freeing of a buffer, in place of the dispatch.
	"Dealloca",
	// These matter only to a parked or profiled operation.
	"Predecessor", "HostName", "Group",
	// A direct dispatch ignores these, so they may be left over from an earlier command.
	"Builder.Command.Target", "Builder.Command.Source", "Builder.Command.Pattern", "Builder.Command.PatternSize",
	"Builder.Command.Rect", "Builder.Command.Launch.Indirect.Buffer", "Builder.Command.Launch.Indirect.Address",
	"Builder.Command.Launch.Indirect.Offset", "Builder.Command.Launch.Indirect.Slot",
)

// canUseFastPath is the one rule for the fast path, which goes from here to the
// driver's ring. Neither streams nor drivers have a rule of their own.
func (q *HardwareQueue) canUseFastPath(op *Op) bool {
	return q.fastPath != nil && fastFields.Admits(op) &&
		(op.Command.Op == hal.OpDispatch || op.Command.Op == 0) &&
		op.AccessibleBy&(1<<q.config.GPU) != 0 && q.scheduler.profile.Load() == nil
}

// tryFastPath issues an operation that can use the fast path. If it reports false it
// has submitted nothing, and the general path does the work or says what is wrong.
func (q *HardwareQueue) tryFastPath(op *Op) (issued bool) {
	q.mu.Lock()
	issued = q.joinOpenBatch(op)
	q.mu.Unlock()
	return issued
}

// joinOpenBatch issues op, unless that would end the open batch or fails. mu is held.
func (q *HardwareQueue) joinOpenBatch(op *Op) (joined bool) {
	batch := q.open
	if batch.size >= maxBatchSize-1 || q.scheduler.Err() != nil {
		return false
	}
	q.startTimer()
	batch.size++

	// If this kernel is already in the batch, so is its executable.
	if f := op.Function; f != nil && !f.Kernels.LastBatch.Is(batch.id) {
		if err := batch.retain(&f.Executable.Resource); err != nil {
			return false
		}
		batch.addKernels(&f.Kernels)
	}
	for i := range op.Accesses {
		if err := batch.retain(&op.Accesses[i].Memory.Resource); err != nil {
			return false
		}
	}
	if op.HasUnresolvedAddress {
		if err := q.resolveAddresses(op); err != nil {
			return false
		}
	}
	if op.Dealloca {
		alloc.Dealloca(op.Accesses[0].Memory, q.id)
	}
	if op.Function == nil {
		return true
	}
	return q.fastPath.SubmitDispatch(&op.Command) == nil
}
