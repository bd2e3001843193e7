package sched

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Lane is one queue of the driver, which is created on first use. Any number of
// the application's queues and streams share it.
//
// Its locks are taken in the order retiring, life, mu, a timeline's, backlog.mu.
type Lane struct {
	scheduler *Scheduler
	config    hal.QueueConfig
	id        core.User
	users     int // guarded by scheduler.mu

	// life is held for writing to create or destroy the queue, and for reading
	// to use its semaphore. The fields below it are set once, before opened.
	life      sync.RWMutex
	opened    atomic.Bool
	closed    bool
	queue     hal.Queue
	semaphore hal.Semaphore
	isolating hal.IsolatingQueue
	timed     hal.TimedQueue

	// mu guards submission.
	mu sync.Mutex
	// epoch counts the signals that the driver was asked for.
	epoch uint64
	// open gathers the work since the last signal. Flight holds the batches
	// that wait for theirs, oldest first, and spare those to use again.
	open          *batch
	flight, spare []*batch
	// followed holds, by lane, the latest epoch that this lane has waited for.
	followed []uint64
	// submission is scratch memory, and so is appended, which only ever has a Command.
	submission, appended hal.Submission
	table                []hal.Range
	timer                *time.Timer
	ticking              bool
	tickedAt             uint64

	// retiring keeps retirement in order, and guards spent.
	retiring sync.Mutex
	spent    []*batch
	// retired is at the latest epoch whose batch has retired.
	retired timeline.Timeline
	// wanted is the epoch up to which a goroutine is watching.
	wanted   atomic.Uint64
	watching atomic.Bool

	backlog backlog
}

// ID returns the lane's number within its device, from 1.
func (l *Lane) ID() core.User { return l.id }

// GPU returns the index of the lane's GPU.
func (l *Lane) GPU() int { return l.config.GPU }

// Isolating reports whether work can fail without stopping the lane. Then the
// order of issue implies nothing, and every dependency needs a wait. It is
// valid after Admit.
func (l *Lane) Isolating() bool { return l.isolating != nil }

// Admit comes before each submission. It blocks while runnable work is waiting
// for room in the driver's queue, which is the back-pressure on callers.
func (l *Lane) Admit(ctx context.Context) error {
	if err := l.scheduler.Err(); err != nil {
		return err
	}
	if !l.opened.Load() {
		if err := l.openQueue(); err != nil {
			return err
		}
	}
	return l.backlog.wait(ctx)
}

func (l *Lane) openQueue() error {
	l.life.Lock()
	defer l.life.Unlock()
	if err := l.scheduler.Err(); err != nil || l.opened.Load() {
		return err
	}
	device := l.scheduler.device
	queue, err := device.HAL.NewQueue(l.config)
	if err != nil {
		return fmt.Errorf("creating a queue on GPU %d: %w", l.config.GPU, err)
	}
	if device.Log.On(debuglog.Sync) {
		device.Log.Print(debuglog.Sync, "queue created", slog.Int("queue", int(l.id)), slog.Int("gpu", l.config.GPU))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue, l.semaphore, l.open = queue, queue.Semaphore(), l.newBatch()
	l.isolating, _ = hal.Extension[hal.IsolatingQueue](queue)
	l.timed, _ = hal.Extension[hal.TimedQueue](queue)
	l.opened.Store(true)
	return nil
}

// closeQueue destroys the driver's queue. The scheduler has stopped.
func (l *Lane) closeQueue() error {
	l.retiring.Lock()
	defer l.retiring.Unlock()
	l.life.Lock()
	defer l.life.Unlock()
	l.closed = true
	if !l.opened.Load() {
		return nil
	}
	return l.queue.Close()
}

// Submit issues op if it can, and parks a copy otherwise. If it returns an
// error, it has done neither and op's signals are untouched.
func (l *Lane) Submit(ctx context.Context, op *Op) error {
	issued, err := l.TryIssue(ctx, op)
	if issued || err != nil {
		return err
	}
	return l.Park(op)
}

// TryIssue is Submit, but leaves an operation that cannot be issued now to the caller.
func (l *Lane) TryIssue(ctx context.Context, op *Op) (issued bool, err error) {
	if err := l.check(op); err != nil || op.Host != nil {
		return false, err
	}
	// A failed wait is no fault of the call. It reaches the signals by way of parking.
	if ready, failure := l.resolve(op); !ready || failure != nil {
		return false, nil
	}
	result, err := l.issue(ctx, op)
	return result == done && err == nil, err
}
