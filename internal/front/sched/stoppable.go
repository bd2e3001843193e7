package sched

import (
	"errors"

	"github.com/gohal/gohal/hal"
)

// Stoppable is a hardware queue for transfers alone, whose work can be stopped by closing it.
type Stoppable struct{ queue *HardwareQueue }

// NewStoppable creates such a queue on a GPU. Like the spare one, it counts against no limit.
func (s *Scheduler) NewStoppable(gpu int) (*Stoppable, error) {
	s.mu.Lock()
	q := &Stoppable{s.addQueue(hal.QueueConfig{GPU: gpu, Dedicated: true}, true)}
	s.mu.Unlock()
	if err := q.queue.ensureOpen(); err != nil {
		q.Close()
		return nil, err
	}
	return q, nil
}

// Submit is [Scheduler.SubmitTransfer] on this queue, which is idle.
func (q *Stoppable) Submit(op *Op) error {
	if err := errors.Join(q.queue.Err(), op.Client.Err()); err != nil {
		return err
	}
	op.isTransfer = true
	return q.queue.Submit(op)
}

// Close destroys the queue. When it returns, none of its work is running.
func (q *Stoppable) Close() {
	q.queue.refuseWork(errQueueClosed)
	q.queue.destroy()
}

// HaltIfStopped destroys the queues if the device is lost or closed. Such a device
// fails its signals at once, and until this its work may still be running.
func (s *Scheduler) HaltIfStopped() {
	cause := s.Err()
	if cause == nil {
		return
	}
	for _, q := range s.allQueues() {
		q.refuseWork(cause)
		s.device.DeferError(q.closeQueue())
	}
}
