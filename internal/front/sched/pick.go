package sched

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
)

// MaxQueues bounds the driver queues that the clients of one GPU have, of all kinds.
const MaxQueues = 32

// idle is the busySince of a queue with no unfinished work.
const idle = math.MaxUint64

// busySince returns the tick at which the queue's oldest unfinished batch ended. The
// longer ago that was, the longer new work is likely to wait.
func (q *HardwareQueue) busySince() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case len(q.inFlight) > 0:
		return q.inFlight[0].tick
	case q.open != nil && q.open.size > 0:
		return q.scheduler.ticks.Load()
	}
	return idle
}

// isIdle reports whether the queue has no work, issued or parked.
func (q *HardwareQueue) isIdle() bool {
	q.Poll()
	settled, _ := q.settled.Load()
	return settled == q.parked.Load() && q.busySince() == idle
}

// pick returns the queue with that configuration that is least busy, and of those the
// one with the fewest clients. It adds one unless that is idle and has none. mu is held.
func (s *Scheduler) pick(config hal.QueueConfig) (*HardwareQueue, error) {
	var best *HardwareQueue
	var bestSince uint64
	alike, onGPU := 0, 0
	for _, q := range s.queues {
		if q.config.GPU != config.GPU || q.spare {
			continue
		}
		onGPU++
		if !q.serves(config) {
			continue
		}
		alike++
		if since := q.busySince(); best == nil || since > bestSince || since == bestSince && q.clients < best.clients {
			best, bestSince = q, since
		}
	}
	switch {
	case best != nil && (best.clients == 0 && bestSince == idle || alike >= s.queuesPerConfig || onGPU >= MaxQueues):
		return best, nil
	case onGPU >= MaxQueues:
		return nil, fmt.Errorf("%w: GPU %d has %d hardware queues, none that this one could share, and allows no more",
			hal.ErrOutOfRange, config.GPU, onGPU)
	}
	return s.addQueue(config, false), nil
}

// serves reports whether a client that asks for config may share the queue.
func (q *HardwareQueue) serves(config hal.QueueConfig) bool {
	own := &q.config
	return !own.Dedicated && !config.Dedicated && !q.spare &&
		own.GPU == config.GPU && own.Priority == config.Priority && slices.Equal(own.ComputeUnits, config.ComputeUnits)
}

func (s *Scheduler) addQueue(config hal.QueueConfig, spare bool) *HardwareQueue {
	s.lastID++
	q := &HardwareQueue{scheduler: s, config: config, id: s.lastID, gpuBit: 1 << config.GPU, spare: spare}
	q.ctx, q.cancel = context.WithCancel(context.Background())
	if stopped := s.Err(); stopped != nil {
		q.refuseWork(stopped)
		q.retired.Fail(stopped)
	}
	s.queues = append(s.queues, q)
	return q
}

// spareOf returns the queue of a GPU that no client ever has.
func (s *Scheduler) spareOf(gpu int) *HardwareQueue {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.queues, func(q *HardwareQueue) bool { return q.spare && !q.config.Dedicated && q.config.GPU == gpu }); i >= 0 {
		return s.queues[i]
	}
	return s.addQueue(hal.QueueConfig{GPU: gpu}, true)
}

// SubmitTransfer submits one copy of a transfer on a GPU, where it waits for no client's
// work. It borrows a queue that has none, and makes the spare one only if all are busy.
func (s *Scheduler) SubmitTransfer(ctx context.Context, gpu int, op *Op) error {
	if err := errors.Join(s.Err(), op.Client.Err(), ctx.Err()); err != nil {
		return err
	}
	op.isTransfer = true
	queues := s.allQueues()
	first := queues[gpu] // New adds these, and they stay.
	if op.Host != nil {
		return first.Submit(op) // It needs nothing of the queue.
	}
	for _, q := range queues {
		if !q.serves(hal.QueueConfig{GPU: gpu}) {
			continue
		}
		if issued, err := q.lendTo(op); issued || err != nil {
			return err
		}
	}
	q := s.spareOf(gpu)
	if err := q.ensureOpen(); errors.Is(err, hal.ErrOutOfMemory) {
		q = first // Without memory for another queue, waiting is better than failing.
	} else if err != nil {
		return err
	}
	if err := q.Admit(ctx); err != nil {
		return err
	}
	return q.Submit(op)
}

// lendTo issues a transfer, unless a client has work on the queue or there is no memory to open it.
func (q *HardwareQueue) lendTo(op *Op) (issued bool, err error) {
	if err := q.ensureOpen(); errors.Is(err, hal.ErrOutOfMemory) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	q.Poll()
	op.borrows = true
	issued, err = q.TryIssue(op)
	op.borrows = false
	return issued, err
}

// hasClientWork reports whether anything but transfers is unfinished. mu is held.
func (q *HardwareQueue) hasClientWork() bool {
	return q.open.size > 0 || len(q.inFlight) > 0 && q.epoch != q.borrowedEpoch
}
