package sched

import (
	"context"
	"time"

	"github.com/gohal/gohal/internal/front/timeline"
)

// Three things retire work. A caller that wants a result polls. A goroutine
// watches, blocked in the driver, while a waiter or parked work needs a signal
// promptly. And while there is unfinished work that nobody asks about, a timer
// sees to it: waking a goroutine for every signal would cost each submission
// more than the rest of it together.
const tickPeriod = 2 * time.Millisecond

// Poll implements [timeline.Producer].
func (l *Lane) Poll() {
	retired, stopped := l.retired.Load()
	if stopped != nil {
		return
	}
	reached, err := l.reached()
	if reached > retired {
		l.retire(reached)
	}
	if err != nil {
		l.scheduler.lose(err)
	}
}

func (l *Lane) reached() (uint64, error) {
	l.life.RLock()
	defer l.life.RUnlock()
	if l.closed {
		return 0, nil
	}
	return l.semaphore.Value()
}

// retire ends the batches up to epoch. Each releases its resources before it
// signals, so that whoever sees the signal finds the memory free.
func (l *Lane) retire(epoch uint64) {
	l.retiring.Lock()
	defer l.retiring.Unlock()
	retired, stopped := l.retired.Load()
	if stopped != nil || epoch <= retired {
		return
	}
	l.mu.Lock()
	l.spare = append(l.spare, l.spent...)
	count := min(int(epoch-retired), len(l.flight))
	l.spent = append(l.spent[:0], l.flight[:count]...)
	l.flight = l.flight[:copy(l.flight, l.flight[count:])]
	for i, b := range l.spent {
		if b.timing != nil {
			b.timing.collect(l, retired+uint64(i)+1)
		}
	}
	l.mu.Unlock()

	for _, b := range l.spent {
		retired++
		b.release()
		timeline.Settle(b.signals, l.result(b, retired))
	}
	l.retired.Raise(retired)
}

// result returns the failure of a finished batch, if it can have one of its own.
func (l *Lane) result(b *batch, epoch uint64) error {
	if l.isolating == nil {
		return nil
	}
	err := l.isolating.Result(epoch)
	if b.outcome == nil {
		return err
	}
	if *b.outcome == nil {
		*b.outcome = err
	}
	return *b.outcome
}

// Watch implements [timeline.Producer].
func (l *Lane) Watch(epoch uint64) {
	for wanted := l.wanted.Load(); wanted < epoch && !l.wanted.CompareAndSwap(wanted, epoch); {
		wanted = l.wanted.Load()
	}
	if l.watching.CompareAndSwap(false, true) {
		go l.watch()
	}
}

func (l *Lane) watch() {
	for {
		for next, ok := l.nextWanted(); ok; next, ok = l.nextWanted() {
			err := l.block(next)
			l.Poll()
			if err != nil {
				l.scheduler.lose(err)
				return
			}
		}
		l.watching.Store(false)
		// A call of Watch may have found this goroutine still running.
		if _, ok := l.nextWanted(); !ok || !l.watching.CompareAndSwap(false, true) {
			return
		}
	}
}

func (l *Lane) nextWanted() (epoch uint64, ok bool) {
	retired, stopped := l.retired.Load()
	return retired + 1, stopped == nil && retired < l.wanted.Load()
}

func (l *Lane) block(epoch uint64) error {
	l.life.RLock()
	defer l.life.RUnlock()
	if l.closed {
		return l.scheduler.Err()
	}
	return l.semaphore.Wait(l.scheduler.ctx, epoch)
}

// startTicking makes sure that the timer runs. mu is held.
func (l *Lane) startTicking() {
	switch {
	case l.ticking:
	case l.timer == nil:
		l.timer = time.AfterFunc(tickPeriod, l.tick)
	default:
		l.timer.Reset(tickPeriod)
	}
	l.ticking = true
}

// relieveTimer puts off the next tick if the submission just made has filled a
// batch, and reports whether it did. The caller then polls in the tick's place:
// it is submitting fast, and each tick would fight it for mu. mu is held.
func (l *Lane) relieveTimer() bool {
	filled := l.open.weight == 0 && len(l.flight) > 0 && l.flight[len(l.flight)-1].weight >= batchWeight
	if filled {
		l.timer.Reset(tickPeriod)
	}
	return filled
}

// tick signals and retires work that nobody is asking about. It goes on while
// submissions do, and then leaves what is unfinished to a watcher.
func (l *Lane) tick() {
	l.Poll()
	l.mu.Lock()
	flushed, err := l.flush()
	epoch, active := l.epoch, l.epoch != l.tickedAt
	l.ticking, l.tickedAt = false, epoch
	if active && err == nil && l.scheduler.Err() == nil {
		l.startTicking()
	}
	l.mu.Unlock()
	switch {
	case err != nil:
		l.scheduler.lose(err)
	case !flushed:
		_ = l.drain(l.scheduler.ctx) // It fails only if the scheduler has stopped.
	case !active:
		l.Watch(epoch)
	}
}

// advance signals what is open if there is room, and waits until the lane has
// retired everything, or else just one more batch. It reports whether anything
// was left open.
func (l *Lane) advance(ctx context.Context, everything bool) (leftOpen bool, err error) {
	l.mu.Lock()
	flushed, err := l.flush()
	epoch := l.epoch
	l.mu.Unlock()
	if err != nil {
		l.scheduler.lose(err)
		return true, l.scheduler.Err()
	}
	if retired, _ := l.retired.Load(); !everything {
		epoch = min(epoch, retired+1)
	}
	l.Poll()
	point := timeline.Point{Timeline: &l.retired, Value: epoch}
	if reached, _ := point.Reached(); !reached {
		l.Watch(epoch)
	}
	return !flushed, point.Wait(ctx)
}

// drain waits until all that was issued has retired.
func (l *Lane) drain(ctx context.Context) (err error) {
	for leftOpen := l.opened.Load(); leftOpen && err == nil; {
		leftOpen, err = l.advance(ctx, true)
	}
	return err
}
