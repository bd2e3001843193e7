package amdgpu

import (
	"context"
	"sync"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// handoff has a goroutine do jobs in a queue's order. At each job the queue signals, and then
// waits at a gate until the job is done.
type handoff[Job any] struct {
	// reached counts the jobs that the queue has come to.
	reached *counter
	// The queue waits at each of gates in turn, so that one can be shut while it stands at the other.
	gates    [2]hsa.Signal
	holdings holdings

	cancel  context.CancelFunc
	working sync.WaitGroup

	mu sync.Mutex // guards what follows
	// pending has the jobs that have not begun, oldest first.
	pending   []Job
	submitted uint64
}

// A barrier packet waits for a signal to be zero.
const gateOpen, gateShut = 0, 1

// allocate makes the signals. After an error, the caller releases h.holdings.
func (h *handoff[Job]) allocate(d *device) (err error) {
	if h.reached, err = d.newCounter(); err != nil {
		return err
	}
	h.holdings.add(func() error { return h.reached.close(false) })
	for i := range h.gates {
		if h.gates[i], err = d.runtime.NewSignal(gateShut, false); err != nil {
			return err
		}
		h.holdings.add(h.gates[i].Close)
	}
	return nil
}

// start starts the goroutine. It calls do for each job, which must see that the gate opens. The
// first error ends it, and goes to fail unless h is closing.
func (h *handoff[Job]) start(do func(ctx context.Context, job Job, gate hsa.Signal) error, fail func(error)) {
	ctx, cancel := context.WithCancel(context.Background())
	h.cancel = cancel
	h.working.Go(func() {
		var err error
		for n := uint64(1); err == nil; n++ {
			if err = h.reached.Wait(ctx, n); err == nil {
				h.gates[(n+1)%2].Store(gateShut)
				err = do(ctx, h.takeOldest(), h.gates[n%2])
			}
		}
		if ctx.Err() == nil {
			fail(err)
		}
	})
}

// expect notes one more job. The queue must signal h.reached, and then wait with the packet that this returns.
func (h *handoff[Job]) expect(job Job) (wait aql.Packet) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pending, h.submitted = append(h.pending, job), h.submitted+1
	wait.BarrierSignals().Signals[0] = h.gates[h.submitted%2].Cell().Handle()
	return wait
}

func (h *handoff[Job]) takeOldest() (job Job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	job, h.pending = h.pending[0], h.pending[1:]
	return job
}

// close stops the job in progress, and drops the others.
func (h *handoff[Job]) close() error {
	h.cancel()
	h.working.Wait()
	return h.holdings.release()
}
