package sched

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/fastpath"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/timeline"
)

// HardwareQueue is one queue of the driver, which is created on first use. Any
// number of the application's queues and streams share it.
//
// Its locks are taken in the order retireMu, lifecycle, the scheduler's, mu, the device's,
// a timeline's, backlog.mu.
type HardwareQueue struct {
	scheduler *Scheduler
	config    hal.QueueConfig
	id        core.QueueID
	// gpuBit is that of its GPU in a set.
	gpuBit uint64
	// spare is set for the queues that only transfers use.
	spare   bool
	clients int // guarded by scheduler.mu
	// latest is the client whose work it was last given.
	latest atomic.Pointer[Client]

	// ended is set, and then ctx ends, when the device stops or a dedicated queue does by itself.
	ended  atomic.Pointer[error]
	ctx    context.Context
	cancel context.CancelFunc

	// lifecycle is held for writing to create or destroy the driver's queue, and for
	// reading to use its semaphore. The fields from driver on are set before opened.
	lifecycle sync.RWMutex
	opened    atomic.Bool
	closed    bool
	driver    hal.Queue
	semaphore hal.Semaphore
	isolating hal.IsolatingQueue
	timed     hal.TimedQueue
	stamping  hal.StampingQueue
	awaitable hal.AwaitableQueue
	// fastPath is nil if every operation must take the general path.
	fastPath fastpath.Queue

	// mu guards this group, and calls of the driver's Submit.
	mu sync.Mutex
	// epoch counts the signals that the driver was asked for.
	epoch uint64
	// borrowedEpoch is that of the latest transfer that found no client's work before it.
	borrowedEpoch uint64
	batchID       uint64 // of the open batch
	// seenEndings is the device's count of endings as of the latest work.
	seenEndings uint64
	// open gathers the work since the last signal. inFlight holds the batches whose
	// signals have not come yet, oldest first, and freeBatches empty ones to reuse.
	open                  *batch
	inFlight, freeBatches []*batch
	// waitedFor holds, by queue id, the latest epoch that this queue has waited for.
	waitedFor []uint64
	// submission and table are scratch memory.
	submission hal.Submission
	table      []hal.Range
	// timer calls onTimer, which last ran at epochAtTimer.
	timer        *time.Timer
	timerRunning bool
	epochAtTimer uint64

	// retireMu keeps batches retiring in order, and guards justRetired.
	retireMu    sync.Mutex
	justRetired []*batch
	// retired is at the latest epoch whose batch has retired. EndedEpoch gets there
	// first, before any of the batch's signals is seen.
	retired    timeline.Timeline
	endedEpoch atomic.Uint64
	// stalled is set from when a whole flushPeriod has left work unfinished and brought no more, until a batch retires.
	stalled atomic.Bool
	// While watching is set, a goroutine waits in the driver for each epoch up to watchUpTo.
	watchUpTo atomic.Uint64
	watching  atomic.Bool

	// parked counts the operations that were ever parked, and settled those
	// of them that have been issued, started or failed since.
	parked  atomic.Uint64
	settled timeline.Timeline
	backlog backlog
}

// ID returns the queue's number within its device, from 1.
func (q *HardwareQueue) ID() core.QueueID { return q.id }

// GPU returns the index of the queue's GPU.
func (q *HardwareQueue) GPU() int { return q.config.GPU }

// Dedicated reports whether the queue serves one client.
func (q *HardwareQueue) Dedicated() bool { return q.config.Dedicated }

// Isolating reports whether one operation can fail while later ones still run. Then
// being later in the queue does not stop an operation whose input has failed, so
// every dependency needs an explicit wait. It is valid after Admit.
func (q *HardwareQueue) Isolating() bool { return q.isolating != nil }

// Admit comes before each submission. It blocks while runnable work is waiting
// for room in the driver's queue, which is the back-pressure on callers.
func (q *HardwareQueue) Admit(ctx context.Context) error {
	if err := q.Err(); err != nil {
		return err
	}
	if err := q.ensureOpen(); err != nil {
		return err
	}
	if q.backlog.busy.Load() {
		q.backlog.wait(ctx)
	}
	return ctx.Err()
}

// Tail returns a point that is reached when all that has been issued so far has retired.
func (q *HardwareQueue) Tail() timeline.Point {
	q.mu.Lock()
	defer q.mu.Unlock()
	return timeline.Point{Timeline: &q.retired, Value: q.tailEpoch()}
}

// tailEpoch returns that of the latest work. mu is held.
func (q *HardwareQueue) tailEpoch() uint64 {
	if q.open != nil && q.open.size > 0 {
		return q.epoch + 1 // The timer will end the batch.
	}
	return q.epoch
}

func (q *HardwareQueue) ensureOpen() error {
	if q.opened.Load() {
		return nil
	}
	return q.openQueue()
}

func (q *HardwareQueue) openQueue() error {
	q.lifecycle.Lock()
	defer q.lifecycle.Unlock()
	if err := q.Err(); err != nil || q.opened.Load() {
		return err
	}
	device := q.scheduler.device
	queue, err := core.MakeWithRoom(device, func() (hal.Queue, error) { return device.HAL.NewQueue(q.config) })
	if err != nil {
		return fmt.Errorf("creating a queue on GPU %d: %w", q.config.GPU, err)
	}
	if device.Log.On(debuglog.Sync) {
		device.Log.Print(debuglog.Sync, "queue created", slog.Int("queue", int(q.id)), slog.Int("gpu", q.config.GPU))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.driver, q.semaphore, q.open = queue, queue.Semaphore(), q.newBatch()
	q.isolating, _ = hal.Extension[hal.IsolatingQueue](queue)
	q.timed, _ = hal.Extension[hal.TimedQueue](queue)
	q.stamping, _ = hal.Extension[hal.StampingQueue](queue)
	q.awaitable, _ = hal.Extension[hal.AwaitableQueue](queue)
	// The fast path does not log, nor signal every submission as an isolating queue needs.
	if !device.Log.On(debuglog.API) && !device.Log.On(debuglog.Sync) && q.isolating == nil {
		q.fastPath, _ = queue.(fastpath.Queue)
	}
	q.opened.Store(true)
	return nil
}

// closeQueue destroys the driver's queue. It has an error, so no work comes. It is safe twice.
func (q *HardwareQueue) closeQueue() error {
	q.retireMu.Lock()
	defer q.retireMu.Unlock()
	q.lifecycle.Lock()
	defer q.lifecycle.Unlock()
	q.mu.Lock() // A submission that began before the error may be under way.
	wasClosed := q.closed
	q.closed = true
	q.mu.Unlock()
	if wasClosed || !q.opened.Load() {
		return nil
	}
	return q.driver.Close()
}

// Submit issues op if it can, and parks a copy otherwise. If it returns an
// error, it has done neither and op's signals are untouched.
func (q *HardwareQueue) Submit(op *Op) error {
	issued, err := q.TryIssue(op)
	if issued || err != nil {
		return err
	}
	return q.Park(op)
}

// TryIssue is Submit, but leaves an operation that cannot be issued now to the caller.
// Neither blocks.
func (q *HardwareQueue) TryIssue(op *Op) (issued bool, err error) {
	if op.HasUnresolvedAddress || op.AccessibleBy&q.gpuBit == 0 || op.Recording != nil {
		err = q.checkMemory(op)
	}
	if err == nil && len(op.Signals) > 0 {
		err = op.checkSignals()
	}
	if err != nil || op.Host != nil {
		return false, err
	}
	if len(op.Waits) > 0 {
		// A failed wait is not the caller's error. Once parked, op passes it on to its signals.
		if ready, failure := q.resolve(op); !ready || failure != nil {
			return false, nil
		}
	}
	if issued := q.tryFast(op); issued {
		return true, nil
	}
	result, err := q.issue(op)
	return result == finished && err == nil, err
}
