package transfer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/sched"
)

const (
	// pieceBytes is the most of a slice that is pinned at a time, as in HIP.
	pieceBytes = 128 << 20
	// stopGrace is how long a copy may go on after its context has ended. A piece crosses the
	// bus in less, so only a copy that is held up costs its queue.
	stopGrace = 20 * time.Millisecond
	// queueLinger is how long an unused stoppable queue is kept. Making one takes milliseconds,
	// but a second queue can keep an idle GPU at full power.
	queueLinger = 5 * time.Second
)

// moveInPlace pins a job's slice piece by piece, and copies each piece once. It returns how
// many bytes it has moved. What is too small, or cannot be pinned, is left to be staged.
//
// No copy may touch the slice after the call has returned, and only destroying its queue
// stops one. So if ctx can end, kernels do the copies, on a queue that has no other work.
func (m *Mover) moveInPlace(ctx context.Context, j *job) (at int64, err error) {
	length := int64(len(j.slice))
	if !m.isWorthPinning(length) {
		return 0, nil
	}
	gpu := copierOf(j.client, j.onDevice().Memory)
	copyPiece := func(op *sched.Op) (bool, error) { return true, m.copyToTheEnd(ctx, gpu, op) }
	if ctx.Done() != nil {
		q := &m.stoppable[gpu]
		if free := q.mu.TryLock(); !free {
			return 0, nil
		}
		defer q.release()
		copyPiece = func(op *sched.Op) (bool, error) { return m.copyStoppably(ctx, gpu, op) }
	}
	for length-at >= min(m.config.PinThreshold, pieceBytes) {
		if err := ctx.Err(); err != nil {
			return at, err
		}
		size := min(pieceBytes, length-at)
		onHost, unpin, refusal := m.allocator.PinBriefly(j.slice[at:][:size])
		if refusal != nil { // as for read-only memory
			m.logRefusal(refusal)
			break
		}
		started, err := copyPiece(m.newCopy(j, onHost, j.onDevice().Part(at, size)))
		unpin()
		if !started || err != nil {
			return at, err
		}
		m.log(j.name, "in place", size)
		at += size
	}
	return at, nil
}

func (m *Mover) isWorthPinning(length int64) bool {
	return m.device.Info.PinsQuickly && 0 < m.config.PinThreshold && m.config.PinThreshold <= length
}

func (m *Mover) logRefusal(cause error) {
	if log := &m.device.Log; log.On(debuglog.Copy) {
		log.Print(debuglog.Copy, "not in place", slog.String("cause", cause.Error()))
	}
}

// newCopy returns a copy in the job's direction, with one signal.
func (m *Mover) newCopy(j *job, onHost, onDevice core.Span) *sched.Op {
	op := new(sched.Op)
	op.Reset()
	op.Device, op.Client, op.Signals = m.device, j.client, append(op.Signals, newPoint())
	if j.to.Memory != nil {
		op.CopySpans(onDevice, onHost)
	} else {
		op.CopySpans(onHost, onDevice)
	}
	return op
}

// copyToTheEnd runs a copy for a context that cannot end. A lost device fails the signal
// at once, so that alone does not show that the copy has stopped.
func (m *Mover) copyToTheEnd(ctx context.Context, gpu int, op *sched.Op) error {
	m.routeByHost(op, gpu)
	var onHost sync.WaitGroup
	if op.Host != nil {
		onHost.Add(1)
		op.Finally = onHost.Done
	}
	if err := m.scheduler.SubmitTransfer(ctx, gpu, op); err != nil {
		return err
	}
	onHost.Wait()
	err := op.Signals[0].Wait(ctx)
	if err != nil {
		m.scheduler.HaltIfStopped()
	}
	return err
}

// stoppable is the queue of one GPU for copies in place whose context can end.
type stoppable struct {
	// mu is held by the transfer that has the queue, and guards the rest.
	mu    sync.Mutex
	queue *sched.Stoppable // nil if there is none now
	timer *time.Timer
}

// copyStoppably runs a copy on the GPU's stoppable queue, which the caller holds.
func (m *Mover) copyStoppably(ctx context.Context, gpu int, op *sched.Op) (started bool, err error) {
	q := &m.stoppable[gpu]
	if q.queue == nil {
		if q.queue, err = m.scheduler.NewStoppable(gpu); err != nil {
			m.logRefusal(err)
			return false, nil
		}
	}
	m.log("copy", "kernel", op.Accesses[0].Length)
	if err := q.queue.Submit(op); err != nil {
		return false, err
	}
	if err = op.Signals[0].Wait(ctx); err == nil {
		return true, nil
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	if op.Signals[0].Wait(grace) != nil {
		q.close()
	}
	return true, err
}

// release ends a transfer's use of the queue.
func (q *stoppable) release() {
	defer q.mu.Unlock()
	switch {
	case q.queue == nil:
	case q.timer == nil:
		q.timer = time.AfterFunc(queueLinger, q.expire)
	default:
		q.timer.Reset(queueLinger)
	}
}

func (q *stoppable) expire() {
	if unused := q.mu.TryLock(); unused {
		defer q.mu.Unlock()
		q.close()
	}
}

func (q *stoppable) close() {
	if q.queue != nil {
		q.queue.Close()
		q.queue = nil
	}
}
