package sched

import (
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

// The fast path takes a direct dispatch from a builder to the driver's ring. If the
// dispatch would fill the batch, or fails, it submits nothing. The general path then does
// the work or says what is wrong.

// TryDispatch builds a dispatch in b and issues it, with no wait and no signal. The client is a
// stream whose work has all been issued. If it reports false, b holds nothing of use.
func (c *Client) TryDispatch(b *encode.Builder, f *core.Function, grid *encode.Grid, args []encode.Arg) (issued bool) {
	q := c.Queue()
	q.mu.Lock()
	switch {
	case q.latest.Load() != c, q.backlog.busy.Load(), q.ended.Load() != nil, c.Timeline.Failed(), !q.hasFastPath():
		// The stream may have to move, to wait in Admit, or to fail.
	default:
		b.Reset()
		switch ready, err := b.DispatchIn(q.open.id, f, grid, args); {
		case !ready, q.open.size >= maxBatchSize-1, q.othersMayHaveWritten():
			issued = err == nil && q.pushFast(c, b, nil)
		case q.fastPath.SubmitDispatch(&b.Command, false, true) == nil:
			q.open.size++
			issued = true
		}
	}
	q.mu.Unlock()
	return issued
}

// hasFastPath reports whether the queue, which is open, may use the fast path now.
func (q *HardwareQueue) hasFastPath() bool {
	return q.fastPath != nil && q.scheduler.profile.Load() == nil
}

// tryFast issues a resolved operation on the fast path, if it is a dispatch or a dealloca that suits it.
func (q *HardwareQueue) tryFast(op *Op) (issued bool) {
	if op.Function == nil && !op.Dealloca || len(op.deviceWaits) > 0 || !q.hasFastPath() {
		return false
	}
	q.mu.Lock()
	if op.Function != nil {
		issued = q.pushFast(op.Client, &op.Builder, op.Signals)
	} else if len(op.Signals) == 0 {
		issued = q.pushDealloca(op.Client, op.Accesses[0].Memory)
	}
	q.mu.Unlock()
	return issued
}

// pushDealloca frees m at the end of the open batch, which needs nothing of the device. mu is held.
func (q *HardwareQueue) pushDealloca(c *Client, m *core.Memory) (issued bool) {
	if q.open.size >= maxBatchSize-1 || q.Err() != nil || m.Pages != nil || alloc.FreeIsAwaited(m) {
		return false
	}
	if !q.isWorkingFor(c) {
		q.startWork(c)
	}
	q.open.size++
	if err := q.open.retain(&m.Resource); err != nil {
		return false
	}
	if err := m.Use(q.id); err != nil {
		return false
	}
	q.dealloca(m)
	return true
}

// pushFast adds what the dispatch in b uses to the open batch, and submits it with the signals. mu is held.
func (q *HardwareQueue) pushFast(c *Client, b *encode.Builder, signals []timeline.Point) (issued bool) {
	batch := q.open
	if !b.IsDirectDispatch() || b.AccessibleBy&q.gpuBit == 0 || batch.size >= maxBatchSize-1 || q.Err() != nil {
		return false
	}
	if !q.isWorkingFor(c) {
		q.startWork(c)
	}
	batch.size++
	given := core.Exposure{Exposed: b.HasRawPointers()}
	batch.hasRawPointers = batch.hasRawPointers || b.HasRawPointers()
	for i := range b.Accesses {
		access := &b.Accesses[i]
		m := access.Memory
		if err := batch.retain(&m.Resource); err != nil {
			return false
		}
		if m.IsOrdinary() {
			if !m.ReadyIn.Is(batch.id) {
				m.ReadyIn.Set(batch.id)
			}
			continue
		}
		given.Add(m)
		if m.Pages != nil {
			batch.notePages(access.Span)
		}
		if m.Placement != core.Fixed {
			if err := m.Use(q.id); err != nil {
				return false
			}
			b.PutAddress(access)
		}
	}
	// If this kernel is already in the batch, so is its executable.
	if f := b.Function; !f.Kernels.LastBatch.Is(batch.id) {
		if err := batch.retain(&f.Executable.Resource); err != nil {
			return false
		}
		batch.addKernels(&f.Kernels)
	}
	scope := q.scopeFor(given)
	if scope.hostVisible != 0 {
		return false
	}
	if err := q.fastPath.SubmitDispatch(&b.Command, len(signals) > 0, scope.private); err != nil {
		return false
	}
	q.seenEndings = scope.endings
	if len(signals) > 0 {
		batch.signals = append(batch.signals, signals...)
		q.endBatch()
	}
	return true
}
