package sched

import (
	"context"
	"time"

	"github.com/gohal/gohal/internal/front/timeline"
)

// Work retires in three ways:
//   - A caller that wants a result polls.
//   - While a waiter or a parked operation needs a signal, a goroutine waits for it
//     in the driver.
//   - Otherwise a timer polls every flushPeriod. Waking a goroutine for every signal
//     would more than double the cost of a submission.
const flushPeriod = 2 * time.Millisecond

// Poll implements [timeline.Producer].
func (q *HardwareQueue) Poll() {
	retired, stopped := q.retired.Load()
	if stopped != nil || !q.opened.Load() {
		return
	}
	reached, err := q.reached()
	if reached > retired {
		q.retire(reached)
	}
	if err != nil {
		q.markLost(err)
	}
}

func (q *HardwareQueue) reached() (uint64, error) {
	q.lifecycle.RLock()
	defer q.lifecycle.RUnlock()
	if q.closed {
		return 0, nil
	}
	return q.semaphore.Value()
}

// retire ends the batches up to epoch. Each releases its resources before it
// signals, so that whoever sees the signal finds the memory free.
func (q *HardwareQueue) retire(epoch uint64) {
	q.retireMu.Lock()
	defer q.retireMu.Unlock()
	retired, stopped := q.retired.Load()
	if stopped != nil || q.closed || epoch <= retired {
		return
	}
	q.mu.Lock()
	if q.stalled.Load() {
		q.stalled.Store(false)
		q.startTimer() // It finds out whether the next batch stalls too.
	}
	q.freeBatches = append(q.freeBatches, q.justRetired...)
	count := min(int(epoch-retired), len(q.inFlight))
	q.justRetired = append(q.justRetired[:0], q.inFlight[:count]...)
	q.inFlight = q.inFlight[:copy(q.inFlight, q.inFlight[count:])]
	for i, b := range q.justRetired {
		if b.timing != nil {
			b.timing.collect(q, retired+uint64(i)+1)
		}
		if b.stamp != nil {
			b.stamp.collect(q)
		}
	}
	q.mu.Unlock()

	q.scheduler.device.Writers.Endings.Add(1)
	q.endedEpoch.Store(retired + uint64(count))
	for _, b := range q.justRetired {
		retired++
		b.release()
		if b.freeAwaited {
			q.scheduler.device.NoteFree()
		}
		timeline.Settle(b.signals, q.result(retired))
		b.forget()
	}
	q.retired.Raise(retired)
}

// result returns the failure of a finished batch. Only those of an isolating queue
// can fail and leave it working.
func (q *HardwareQueue) result(epoch uint64) error {
	if q.isolating == nil {
		return nil
	}
	return q.isolating.Result(epoch)
}

// Watch implements [timeline.Producer].
func (q *HardwareQueue) Watch(epoch uint64) {
	for old := q.watchUpTo.Load(); old < epoch; old = q.watchUpTo.Load() {
		q.watchUpTo.CompareAndSwap(old, epoch)
	}
	if q.watching.CompareAndSwap(false, true) {
		go q.watch()
	}
}

func (q *HardwareQueue) watch() {
	for {
		for next, ok := q.nextWatched(); ok; next, ok = q.nextWatched() {
			err := q.block(next)
			q.Poll()
			if err != nil {
				q.markLost(err)
				return
			}
		}
		q.watching.Store(false)
		// A call of Watch may have come just before that, and started no goroutine.
		if _, ok := q.nextWatched(); !ok {
			return
		}
		if !q.watching.CompareAndSwap(false, true) {
			return
		}
	}
}

func (q *HardwareQueue) nextWatched() (epoch uint64, ok bool) {
	retired, stopped := q.retired.Load()
	return retired + 1, stopped == nil && retired < q.watchUpTo.Load()
}

func (q *HardwareQueue) block(epoch uint64) error {
	q.lifecycle.RLock()
	defer q.lifecycle.RUnlock()
	if q.closed {
		return q.Err()
	}
	return q.semaphore.Wait(q.ctx, epoch)
}

// startTimer makes sure that the timer runs. mu is held.
func (q *HardwareQueue) startTimer() {
	switch {
	case q.timerRunning:
	case q.timer == nil:
		q.timer = time.AfterFunc(flushPeriod, q.onTimer)
	default:
		q.timer.Reset(flushPeriod)
	}
	q.timerRunning = true
}

// justFilledBatch reports whether the latest submission ended a batch of the
// largest size. mu is held.
func (q *HardwareQueue) justFilledBatch() bool {
	return q.open.size == 0 && len(q.inFlight) > 0 && q.inFlight[len(q.inFlight)-1].size >= maxBatchSize
}

// onTimer ends the open batch and retires finished ones, for work that nobody waits
// for. The timer restarts while work keeps coming; then a watcher takes over.
func (q *HardwareQueue) onTimer() {
	q.scheduler.ticks.Add(1)
	q.Poll()
	q.mu.Lock()
	flushed, err := q.flush()
	epoch, active := q.epoch, q.epoch != q.epochAtTimer
	q.timerRunning, q.epochAtTimer = false, epoch
	if !active && len(q.inFlight) > 0 {
		q.stalled.Store(true)
	}
	if active && err == nil && q.Err() == nil {
		q.startTimer()
	}
	q.mu.Unlock()
	switch {
	case err != nil:
		q.markLost(err)
	case !flushed:
		_ = q.drain(q.ctx) // It fails only if the queue has stopped.
	case !active:
		q.Watch(epoch)
	}
}

// advance ends the open batch, and waits until every batch has retired, or else just
// one more. It reports whether the batch stayed open because the driver was full.
func (q *HardwareQueue) advance(ctx context.Context, everything bool) (leftOpen bool, err error) {
	q.mu.Lock()
	flushed, err := q.flush()
	epoch := q.epoch
	q.mu.Unlock()
	if err != nil {
		q.markLost(err)
		return true, q.Err()
	}
	if retired, _ := q.retired.Load(); !everything {
		epoch = min(epoch, retired+1)
	}
	q.Poll()
	point := timeline.Point{Timeline: &q.retired, Value: epoch}
	if reached, _ := point.Reached(); !reached {
		q.Watch(epoch)
	}
	return !flushed, point.Wait(ctx)
}

// drain waits until all that was issued has retired.
func (q *HardwareQueue) drain(ctx context.Context) (err error) {
	for leftOpen := q.opened.Load(); leftOpen && err == nil; {
		leftOpen, err = q.advance(ctx, true)
	}
	return err
}
