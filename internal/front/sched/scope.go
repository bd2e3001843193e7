package sched

import "github.com/gohal/gohal/internal/front/core"

// Showing a GPU what others have written takes microseconds, so work is marked
// [hal.Submission.Private] when nobody can have. Others may write in two cases:
//
//   - Memory is exposed, and the work can reach it: it is given the memory or a raw pointer, or the
//     application has the address. Nothing tells when the host writes beside bytes that a kernel uses.
//   - The host has learnt that work has ended. Only after that may it, a DMA engine or a peer
//     write what that work read, or may a queue read what that work wrote.
//
// The driver itself looks after waits on the device.

// scope is what the driver is told of other writers.
type scope struct {
	private bool
	// hostVisible has a bit for each GPU whose host-visible memory the work may read.
	hostVisible uint64
	// endings becomes the queue's seenEndings once the work is submitted.
	endings uint64
}

// scopeOf returns the scope for op's next work. mu is held.
func (q *HardwareQueue) scopeOf(op *Op) scope {
	given := core.Exposure{Exposed: op.HasRawPointers()}
	if r := op.Recording; r != nil {
		given = core.Exposure{Exposed: r.Exposure.Exposed || r.HasRawPointers, HostVisible: r.Exposure.HostVisible}
	}
	for i := range op.Accesses {
		given.Add(op.Accesses[i].Memory)
	}
	return q.scopeFor(given)
}

// othersMayHaveWritten reports whether work can be other than private whatever it is given. mu is held.
func (q *HardwareQueue) othersMayHaveWritten() bool {
	w := &q.scheduler.device.Writers
	return w.Revealed.Load() != 0 || w.Endings.Load() != q.seenEndings
}

// scopeFor returns the scope for work that is given such memory. mu is held.
func (q *HardwareQueue) scopeFor(given core.Exposure) scope {
	w := &q.scheduler.device.Writers
	if given.HostVisible != 0 {
		w.Known.Or(given.HostVisible) // A kernel may leave the address for a later one.
	}
	revealed := w.Revealed.Load() != 0
	s := scope{private: !given.Exposed, hostVisible: given.HostVisible, endings: w.Endings.Load()}
	if revealed || s.endings != q.seenEndings {
		s.private, s.hostVisible = false, w.Known.Load()
	}
	return s
}
