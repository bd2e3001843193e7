package sched

import (
	"errors"
	"log/slog"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

// progress is how far an attempt to issue got.
type progress uint8

const (
	finished progress = iota // issued, or failed
	waiting                  // for memory, for a list's earlier segment, or for a queue to borrow
	full                     // the driver's queue has no room
)

// issue submits a resolved operation, or as many of a list's segments as fit.
func (q *HardwareQueue) issue(op *Op) (progress, error) {
	if op.Alloca != nil {
		point, err := op.Alloca.Prepare(q.id)
		if err != nil {
			return finished, err
		}
		if point.Timeline != nil {
			op.Waits = append(op.Waits, point)
			return waiting, nil
		}
	}
	if log := &q.scheduler.device.Log; log.On(debuglog.Sync) {
		log.Print(debuglog.Sync, "issue", slog.String("op", op.Name()), slog.Int("queue", int(q.id)), slog.Int("device_waits", len(op.deviceWaits)))
	}
	if op.Alloca != nil && len(op.Signals) == 0 && len(op.deviceWaits) == 0 {
		// The device has nothing to do for it. But its block may be one that another client's
		// work still uses, so its own client must stay behind that work.
		if q.latest.Load() != op.Client {
			q.mu.Lock()
			q.changeClient(op.Client)
			q.mu.Unlock()
		}
		return finished, nil
	}
	q.mu.Lock()
	if op.borrows && q.hasClientWork() {
		q.mu.Unlock()
		return waiting, nil
	}
	last, err := false, q.Err()
	for err == nil && !last {
		last, err = q.push(op)
		if q.Isolating() {
			break // The next segment waits for this one's result.
		}
	}
	// A caller that fills whole batches is submitting fast, and the timer would only
	// contend with it for mu. So it puts the timer off, and retires work itself.
	filled := err == nil && q.justFilledBatch()
	if filled {
		q.timer.Reset(flushPeriod)
	}
	q.mu.Unlock()
	if filled {
		q.Poll()
	}
	switch {
	case err == nil && !last:
		return waiting, nil
	case err == nil:
		return finished, nil
	case errors.Is(err, hal.ErrQueueFull):
		return full, nil
	case errors.Is(err, hal.ErrDeviceLost), errors.Is(err, hal.ErrQueueLost):
		q.Poll() // Work that ended before the fault keeps its success.
		q.markLost(err)
		return finished, q.Err()
	}
	return finished, err
}

// push makes one submission of op, and reports whether it was the last. mu is held.
func (q *HardwareQueue) push(op *Op) (last bool, err error) {
	batch, s := q.open, &q.submission
	if op.isTransfer {
		q.startTimer() // It is no client's work.
	} else if !q.isWorkingFor(op.Client) {
		q.startWork(op.Client)
	}
	batch.size++
	if op.Function != nil {
		op.ListBindings()
	}
	if err := q.retain(op); err != nil {
		return false, err
	}
	if op.HasUnresolvedAddress || op.Recording != nil {
		if err := q.resolveAddresses(op); err != nil {
			return false, err
		}
	}
	labels, last := q.selectWork(op)
	hasWork := s.Command != nil || s.CommandBuffer != nil
	batch.size += len(labels)
	q.selectWaits(op)

	profile := q.scheduler.profile.Load()
	freeAwaited := op.Dealloca && alloc.FreeIsAwaited(op.Accesses[0].Memory)
	s.Timed, s.Stamp = hasWork && profile != nil && q.timed != nil, op.Stamp != nil
	s.Signal = last && len(op.Signals) > 0 || s.Timed || freeAwaited || q.Isolating() || batch.size >= maxBatchSize
	scope := scope{endings: q.seenEndings}
	if hasWork {
		scope = q.scopeOf(op)
	}
	s.Private, s.Unread = scope.private, ^scope.hostVisible
	if hasWork || s.Signal || len(s.Waits) > 0 {
		if err := q.scheduler.device.WithRoom(func() error { return q.driver.Submit(s) }); err != nil {
			return false, err
		}
	}

	q.seenEndings = scope.endings
	for _, needed := range op.deviceWaits {
		q.waitedFor[needed.queue.id] = max(q.waitedFor[needed.queue.id], needed.epoch)
	}
	if profile != nil {
		if step := profile.trace(op, s.Timed, last); s.Timed {
			batch.timing = newTiming(profile, step, op, labels)
		}
	}
	op.segment++
	if op.Dealloca {
		q.dealloca(op.Accesses[0].Memory)
	}
	if s.Signal {
		q.endBatchWith(op, last)
	}
	if freeAwaited {
		q.Watch(q.epoch)
	}
	return last, nil
}

// endBatchWith ends the open batch with a submission of op. mu is held.
func (q *HardwareQueue) endBatchWith(op *Op, last bool) {
	batch := q.open
	switch {
	case last:
		batch.signals, batch.stamp = append(batch.signals, op.Signals...), op.Stamp
	case q.Isolating():
		// Such a queue would run the next segment even if this one failed.
		ended := timeline.Point{Timeline: new(timeline.Timeline), Value: 1}
		batch.signals, op.Waits = append(batch.signals, ended), append(op.Waits[:0], ended)
	}
	q.endBatch()
	if op.borrows {
		q.borrowedEpoch = q.epoch
	}
}

// dealloca closes memory that the open batch has retained. mu is held.
func (q *HardwareQueue) dealloca(m *core.Memory) {
	alloc.Dealloca(m, q.id, alloc.Batch{Ended: &q.endedEpoch, Number: q.epoch + 1})
}

// retain keeps what op uses alive until the open batch retires.
func (q *HardwareQueue) retain(op *Op) error {
	if held := op.held(); held != nil {
		if err := q.open.retain(held); err != nil {
			return err
		}
	}
	if op.HasRawPointers() {
		q.open.hasRawPointers = true
	}
	if op.segment > 0 { // The first has retained all, and each later one needs only its own.
		for _, entry := range op.Recording.Segments[op.segment].Entries {
			if err := q.open.use(&op.Accesses[entry]); err != nil {
				return err
			}
		}
		return nil
	}
	for i := range op.Accesses {
		if err := q.open.use(&op.Accesses[i]); err != nil {
			return err
		}
	}
	return nil
}

// resolveAddresses looks up the memory that had no address when op was built. A
// list gets it as its binding table, and a single command has its ranges completed.
func (q *HardwareQueue) resolveAddresses(op *Op) error {
	q.table = q.table[:0]
	if r := op.Recording; r != nil && len(r.Segments) > 0 {
		for _, entry := range r.Segments[op.segment].Entries {
			access := &op.Accesses[entry]
			if err := access.Memory.Use(q.id); err != nil {
				return err
			}
			q.table = append(q.table, access.Range())
		}
		return nil
	}
	for i := range op.Accesses {
		m := op.Accesses[i].Memory
		if err := m.Use(q.id); err != nil {
			return err
		}
		q.table = append(q.table, m.Base)
	}
	op.EachRange(func(r *hal.Range) { *r = r.In(q.table) })
	return nil
}

// selectWork puts op's command or next segment into the submission. It returns
// a segment's labels, and whether op ends with it.
func (q *HardwareQueue) selectWork(op *Op) (labels []encode.Label, last bool) {
	s := &q.submission
	s.Command, s.CommandBuffer, s.Table, s.Scalars, s.DMA = nil, nil, nil, nil, op.DMA
	switch r := op.Recording; {
	case r != nil && len(r.Segments) > 0:
		segment := &r.Segments[op.segment]
		s.CommandBuffer, s.Table, s.Scalars = segment.ByGPU[q.config.GPU], q.table, op.Scalars
		q.open.addKernels(&r.Kernels)
		return segment.Labels, op.segment == len(r.Segments)-1
	case op.Command.Op != 0:
		if op.Function != nil {
			q.open.addKernels(&op.Function.Kernels)
		}
		s.Command = &op.Command
	}
	return nil, true
}

// flush ends the open batch, if it holds anything, and reports whether none is
// left open. mu is held.
func (q *HardwareQueue) flush() (flushed bool, err error) {
	if q.open.size == 0 {
		return true, nil
	}
	if err := q.Err(); err != nil {
		return false, err
	}
	q.submission = hal.Submission{Waits: q.submission.Waits[:0], Signal: true}
	switch err := q.driver.Submit(&q.submission); {
	case errors.Is(err, hal.ErrQueueFull):
		return false, nil
	case err != nil:
		return false, err
	}
	q.endBatch()
	return true, nil
}
