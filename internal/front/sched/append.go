package sched

import (
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/debuglog"
)

// These are short ways for most of a stream's work, which has no waits or signals.
// If one reports false it has submitted nothing, and Submit will do the work or
// say what is wrong.

// joinsOpenBatch reports whether work can go into the open batch without ending it. mu is held.
func (q *HardwareQueue) joinsOpenBatch() bool {
	s := q.scheduler
	return q.open.size < maxBatchSize-1 && s.Err() == nil && !s.device.Log.On(debuglog.Sync)
}

// TryDispatch issues a dispatch.
func (q *HardwareQueue) TryDispatch(op *Op) bool {
	f := op.Function
	if f == nil || op.HasUnresolvedAddress || op.AccessibleBy&(1<<q.config.GPU) == 0 || q.scheduler.profile.Load() != nil {
		return false
	}
	q.mu.Lock()
	batch, ok := q.open, q.joinsOpenBatch()
	// A batch that has noted the kernel holds its executable, and has the timer running.
	if ok && !f.Kernels.LastBatch.Is(batch.id) {
		q.startTimer()
		batch.size++
		if ok = batch.retain(&f.Executable.Resource) == nil; ok {
			batch.addKernels(&f.Kernels)
		}
	}
	for i := range op.Accesses {
		ok = ok && batch.retain(&op.Accesses[i].Memory.Resource) == nil
	}
	if ok {
		q.appended.Command = &op.Command
		ok = q.driver.Submit(&q.appended) == nil
		batch.size++
	}
	q.mu.Unlock()
	return ok
}

// TryAfter issues an operation that has nothing but one access and After.
func (q *HardwareQueue) TryAfter(op *Op) bool {
	m := op.Accesses[0].Memory
	q.mu.Lock()
	ok := q.joinsOpenBatch() && m.Use(q.id) == nil && q.open.retain(&m.Resource) == nil
	if ok {
		q.startTimer()
		q.open.size++
		alloc.Dealloca(m, q.id)
	}
	q.mu.Unlock()
	return ok
}
