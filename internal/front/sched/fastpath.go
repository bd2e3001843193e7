package sched

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/fastpath"
	"github.com/gohal/gohal/internal/front/alloc"
)

// fastFields lists what the fast path can do. An operation that sets any other
// field, such as one that is added later, takes the general path.
var fastFields = fastpath.Allow[Op](
	// A direct dispatch.
	"Builder.Command.Op", "Builder.Command.Function", "Builder.Command.Data", "Builder.Command.Bindings",
	"Builder.Command.Launch.Groups", "Builder.Command.Launch.Size", "Builder.Command.Launch.Offset",
	"Builder.Command.Launch.Dimensions", "Builder.Command.Launch.SharedBytes",
	// What it uses.
	"Builder.Device", "Builder.Function", "Builder.Accesses", "Builder.modes", "Builder.sorted",
	"Builder.AccessibleBy", "Builder.HasUnresolvedAddress",
	// Or the freeing of a buffer, in place of the dispatch.
	"Dealloca",
	// Signals, and waits that have left nothing in deviceWaits.
	"Signals", "Waits",
	// These say whose it is, or matter only to a parked or profiled operation, or to a list.
	"Client", "Predecessor", "HostName", "Group", "segment",
	// Only a host operation, an execution or a copy looks at these.
	"Cancellable", "Finally", "Builder.Scalars", "isTransfer", "borrows",
	// A direct dispatch ignores these, so they may be left over from an earlier command.
	"Builder.Command.Target", "Builder.Command.Source", "Builder.Command.Pattern", "Builder.Command.PatternSize",
	"Builder.Command.Rect", "Builder.Command.Launch.Indirect.Buffer", "Builder.Command.Launch.Indirect.Address",
	"Builder.Command.Launch.Indirect.Offset", "Builder.Command.Launch.Indirect.Slot",
)

// canUseFastPath is the one rule for the fast path, which goes from here to the
// driver's ring. Neither streams nor drivers have a rule of their own. The operation
// has been checked and resolved.
func (q *HardwareQueue) canUseFastPath(op *Op) bool {
	return (op.Command.Op == hal.OpDispatch || op.Dealloca && len(op.Signals) == 0) &&
		fastFields.Admits(op) && q.fastPath != nil && q.scheduler.profile.Load() == nil
}

// pushFast is push for the fast path. If op would fill the batch, or fails, it submits
// nothing and reports false. The general path then does the work or says what is wrong.
// mu is held.
func (q *HardwareQueue) pushFast(op *Op) (issued bool) {
	batch := q.open
	if batch.size >= maxBatchSize-1 || q.Err() != nil {
		return false
	}
	if !q.timerRunning {
		q.startTimer()
	}
	q.noteClient(op)
	batch.size++
	for i := range op.Accesses {
		access := &op.Accesses[i]
		if err := batch.retain(&access.Memory.Resource); err != nil {
			return false
		}
		if access.Memory.Pages != nil {
			batch.notePages(access.Span)
		}
	}
	if op.Dealloca {
		m := op.Accesses[0].Memory
		if err := m.Use(q.id); err != nil || alloc.FreeIsAwaited(m) {
			return false
		}
		q.dealloca(m)
		return true
	}

	// If this kernel is already in the batch, so is its executable.
	if f := op.Function; !f.Kernels.LastBatch.Is(batch.id) {
		if err := batch.retain(&f.Executable.Resource); err != nil {
			return false
		}
		batch.addKernels(&f.Kernels)
	}
	if op.HasUnresolvedAddress {
		if err := q.resolveAddresses(op); err != nil {
			return false
		}
	}
	if op.HasRawPointers() {
		batch.hasRawPointers = true
	}
	scope := q.scopeOf(op)
	if scope.hostVisible != 0 {
		return false
	}
	signal := len(op.Signals) > 0
	if err := q.fastPath.SubmitDispatch(&op.Command, signal, scope.private); err != nil {
		return false
	}
	q.seenEndings = scope.endings
	if signal {
		batch.signals = append(batch.signals, op.Signals...)
		q.endBatch()
	}
	return true
}
