package sched

import (
	"sync"

	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Run is a parked operation of a stream, and the later ones that wait for nothing else.
// They are issued together, and only the last signals.
type Run struct {
	queue *HardwareQueue
	// signals are those of the first operation, until the last is known and takes them.
	signals []timeline.Point

	mu sync.Mutex
	// open is set until the last operation is known, or one has failed.
	open bool
	// first and last are the ends of the list of operations that have yet to be issued.
	first, last *follower
	// spare and arena are the memory for more of them.
	spare []follower
	arena encode.Arena
}

// follower is an operation that has joined a run.
type follower struct {
	Op
	next *follower
}

// ParkRun is Park for an operation that others may join. Its signals come after them all.
// The queue must not be isolating.
func (q *HardwareQueue) ParkRun(op *Op) (*Run, error) {
	p, err := q.newParked(op)
	if err != nil {
		return nil, err
	}
	run := &Run{queue: q, signals: p.Signals, open: true}
	p.run, p.Signals = run, nil
	p.arm()
	return run, nil
}

// Join adds a copy of op to the run, and keeps what it uses. It reports false if op
// needs more than the queue's order, or comes too late.
func (r *Run) Join(op *Op) (joined bool, err error) {
	if len(op.Waits) > 0 || len(op.Signals) > 0 || op.Host != nil {
		return false, nil
	}
	if err := r.queue.checkMemory(op); err != nil {
		return false, err
	}
	if err := op.retain(); err != nil {
		return false, err
	}
	if added := r.add(op); !added {
		op.release()
		return false, nil
	}
	r.queue.logParked(op)
	return true, nil
}

func (r *Run) add(op *Op) (added bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.open {
		return false
	}
	if len(r.spare) == cap(r.spare) {
		const most = 128
		r.spare = make([]follower, 0, min(2*cap(r.spare)+1, most))
	}
	r.spare = r.spare[:len(r.spare)+1]
	f := &r.spare[len(r.spare)-1]
	op.copyTo(&f.Op, &r.arena)
	if r.first == nil {
		r.first = f
	} else {
		r.last.next = f
	}
	r.last = f
	return true
}

// endWith makes op, which is about to be issued, the last operation if none follows it.
func (r *Run) endWith(op *Op) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open && r.first == nil {
		r.close()
		op.Signals = r.signals
	}
}

// next replaces op, which has been issued, with the one that follows it, if any does.
func (r *Run) next(op *Op) (found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.first
	if f != nil {
		f.Command.Bindings = op.Command.Bindings[:0] // The general path will not have to allocate them.
		*op, r.first = f.Op, f.next
	}
	return f != nil
}

// abandon drops all that follows op, which has failed, and gives it the signals to fail.
func (r *Run) abandon(op *Op) {
	r.mu.Lock()
	dropped := r.first
	r.close()
	r.mu.Unlock()
	for ; dropped != nil; dropped = dropped.next {
		dropped.release()
	}
	op.Signals = r.signals
}

// close also lets go of the run's memory, since its stream may keep the run for long. mu is held.
func (r *Run) close() {
	r.open, r.first, r.last, r.spare, r.arena = false, nil, nil, nil, encode.Arena{}
}
