package sched

import "github.com/gohal/gohal/internal/front/debuglog"

// These are short ways for most of a stream's work, which has no waits or signals.
// If one reports false it has submitted nothing, and Submit will do the work or
// say what is wrong.

// joinsOpenBatch reports whether work can go into the open batch without ending it. mu is held.
func (l *Lane) joinsOpenBatch() bool {
	s := l.scheduler
	return l.open.weight < batchWeight-1 && s.Err() == nil && !s.device.Log.On(debuglog.Sync)
}

// TryDispatch issues a dispatch.
func (l *Lane) TryDispatch(op *Op) bool {
	f := op.Function
	if f == nil || op.Late || op.Reach&(1<<l.config.GPU) == 0 || l.scheduler.profile.Load() != nil {
		return false
	}
	l.mu.Lock()
	batch, ok := l.open, l.joinsOpenBatch()
	// A batch that has noted the kernel holds its executable, and has the timer running.
	if ok && !f.Kernels.Stamp.Is(batch.id) {
		l.startTicking()
		batch.weight++
		if ok = batch.retain(&f.Executable.Resource) == nil; ok {
			batch.note(&f.Kernels)
		}
	}
	for i := range op.Accesses {
		ok = ok && batch.retain(&op.Accesses[i].Memory.Resource) == nil
	}
	if ok {
		l.appended.Command = &op.Command
		ok = l.queue.Submit(&l.appended) == nil
		batch.weight++
	}
	l.mu.Unlock()
	return ok
}

// TryAfter issues an operation that has nothing but one access and After.
func (l *Lane) TryAfter(op *Op) bool {
	m := op.Accesses[0].Memory
	l.mu.Lock()
	ok := l.joinsOpenBatch() && m.Use(l.id) == nil && l.open.retain(&m.Resource) == nil
	if ok {
		l.startTicking()
		l.open.weight++
		op.After(m, l.id)
	}
	l.mu.Unlock()
	return ok
}
