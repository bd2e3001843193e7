package amdgpu

import (
	"context"
	"errors"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// relay lets indirect dispatches run on a queue whose packets software passes on to the GPU:
// see [hsa.RelayedQueue]. That software does not notice when a kernel completes a packet. So the
// kernel gets a signal, and a goroutine that waits for it rings the doorbell again.
type relay struct {
	hsa.Queue
	// completed counts the kernels that have completed a packet.
	completed *counter
	ctx       context.Context // ends when the queue closes
	cancel    context.CancelFunc
	watcher   sync.WaitGroup

	mu sync.Mutex // guards what follows, and keeps the doorbell's index from going back
	// last is the index that the doorbell was last given.
	last uint64
	// expected counts the kernels that were submitted, and answered those that the doorbell was
	// rung for. The goroutine runs while they differ.
	expected, answered uint64
}

// startRelay puts a relay in front of q's hardware, if that needs one.
func (q *queue) startRelay() error {
	if hardware, ok := q.hardware.(hsa.RelayedQueue); !ok || !hardware.Relayed() {
		return nil
	}
	completed, err := q.device.newCounter()
	if err != nil {
		return err
	}
	q.relay = &relay{Queue: q.hardware, completed: completed}
	q.relay.ctx, q.relay.cancel = context.WithCancel(context.Background())
	q.hardware = q.relay
	return nil
}

// Doorbell implements [hsa.Queue].
func (r *relay) Doorbell(index uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = index
	r.Queue.Doorbell(index)
}

// expect returns the completion signal for one more kernel that completes a packet.
func (r *relay) expect() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next := r.expected + 1; r.answered == r.expected {
		r.watcher.Go(func() { r.watch(next) })
	}
	r.expected++
	return r.completed.cell.Handle()
}

// watch answers each kernel from number next on, until no more are expected.
func (r *relay) watch(next uint64) {
	for more := true; more; next++ {
		if err := r.completed.Wait(r.ctx, next); err != nil {
			if r.ctx.Err() == nil {
				// The queue would never go on. If a fault ended the wait, that one is kept.
				r.completed.device.lose(&hal.FaultError{Kind: hal.FaultQueue, Detail: "waiting for an indirect dispatch's counts: " + err.Error()})
			}
			return
		}
		more = r.answer()
	}
}

// answer rings the doorbell for one kernel, and reports whether more are expected.
func (r *relay) answer() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Queue.Doorbell(r.last)
	r.answered++
	return r.answered < r.expected
}

// Close implements [hsa.Queue].
func (r *relay) Close() error {
	r.cancel()
	r.watcher.Wait()
	return errors.Join(r.Queue.Close(), r.completed.close(false))
}
