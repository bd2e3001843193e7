// Package timeline implements rising 64-bit counters that can fail, and
// waiting for them without holding a thread.
//
// Besides its value, a timeline records promises: signals that are part of work
// already in a hardware queue. Work that waits for a promised value can be issued at
// once, and a host that waits for it knows which queue to poll.
package timeline

import (
	"sort"
	"sync"
	"sync/atomic"
)

// Timeline is a counter that only rises, or fails. Its zero value is at zero.
type Timeline struct {
	value   atomic.Uint64
	failure atomic.Pointer[failure]

	// mu guards the rest and every change. A producer's lock may be held
	// while taking it, never the reverse.
	mu        sync.Mutex
	promises  []Promise // from promises[fulfilled] on: rising, and all above value
	fulfilled int
	waiting   [stages]nodeHeap
	// keepsReached is set if a failure spares the values that were reached before it.
	keepsReached bool
}

// failure is why the values from one on have failed.
type failure struct {
	cause error
	from  uint64
}

// Point is a value of a timeline.
type Point struct {
	Timeline *Timeline
	Value    uint64
}

// Producer is a queue that finishes work in numbered epochs. It signals timelines
// only when it is polled or watched.
type Producer interface {
	// Poll signals whatever has finished. It is cheap when nothing has.
	Poll()
	// Watch asks for signals without delay, up to epoch. It does not block.
	Watch(epoch uint64)
}

// Promise says that a timeline will reach Value, or fail, by the end of a
// producer's Epoch.
type Promise struct {
	Value    uint64
	Producer Producer
	Epoch    uint64
}

// Load returns the value and the failure, as last signalled.
func (t *Timeline) Load() (uint64, error) {
	value := t.value.Load()
	if failure := t.failure.Load(); failure != nil {
		return value, failure.cause
	}
	return value, nil
}

// Err returns the failure, as last signalled.
func (t *Timeline) Err() error {
	if failure := t.failure.Load(); failure != nil {
		return failure.cause
	}
	return nil
}

// Failed reports whether Err would return an error.
func (t *Timeline) Failed() bool { return t.failure.Load() != nil }

// Query is Load, after asking producers what they have finished.
func (t *Timeline) Query() (uint64, error) {
	for {
		before, err := t.Load()
		if promise, ok := t.promiseFor(before + 1); ok {
			promise.Producer.Poll()
		}
		if after, _ := t.Load(); err != nil || after == before {
			return t.Load()
		}
	}
}

// Raise lifts the timeline to value, and reports whether that changed it.
func (t *Timeline) Raise(value uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.raise(value)
}

// Add lifts the timeline by delta.
func (t *Timeline) Add(delta uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raise(t.value.Load() + delta)
}

func (t *Timeline) raise(value uint64) bool {
	if value <= t.value.Load() || t.failure.Load() != nil {
		return false
	}
	t.value.Store(value)
	for t.fulfilled < len(t.promises) && t.promises[t.fulfilled].Value <= value {
		t.fulfilled++
	}
	if t.fulfilled > len(t.promises)/2 {
		t.promises = t.promises[:copy(t.promises, t.promises[t.fulfilled:])]
		t.fulfilled = 0
	}
	t.waiting[Reached].release(value)
	t.waiting[Promised].release(value)
	return true
}

// Fail ends the timeline with cause, unless it has failed already.
func (t *Timeline) Fail(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure.Load() != nil {
		return
	}
	f := &failure{cause: cause}
	if t.keepsReached {
		f.from = t.value.Load() + 1
	}
	t.failure.Store(f)
	t.promises, t.fulfilled = nil, 0
	for stage := range t.waiting {
		t.waiting[stage].fail()
	}
}

// KeepReached makes a later failure spare the points that have been reached by then.
func (t *Timeline) KeepReached() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keepsReached = true
}

// Promise records p, and reports whether someone already waits for its value.
func (t *Timeline) Promise(p Promise) (awaited bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.Value > t.promised() && t.failure.Load() == nil {
		t.promises = append(t.promises, p)
		t.waiting[Promised].release(p.Value)
	}
	return t.waiting[Reached].holds(p.Value)
}

// promised returns the highest value that is reached or promised. mu is held.
func (t *Timeline) promised() uint64 {
	if t.fulfilled < len(t.promises) {
		return t.promises[len(t.promises)-1].Value
	}
	return t.value.Load()
}

func (t *Timeline) promiseFor(value uint64) (Promise, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	open := t.promises[t.fulfilled:]
	if len(open) == 0 || value > open[len(open)-1].Value || value <= t.value.Load() {
		return Promise{}, false
	}
	if latest := open[len(open)-1]; latest.Value == value {
		return latest, true
	}
	return open[sort.Search(len(open), func(i int) bool { return open[i].Value >= value })], true
}

// Promise returns the earliest promise that will bring the timeline to p. There
// is none for a point that has been reached.
func (p Point) Promise() (Promise, bool) { return p.Timeline.promiseFor(p.Value) }

// Reached reports whether the timeline has been signalled up to p. A failure
// outranks every value, except after [Timeline.KeepReached].
func (p Point) Reached() (bool, error) {
	value := p.Timeline.value.Load()
	if f := p.Timeline.failure.Load(); f != nil && p.Value >= f.from {
		return false, f.cause
	}
	return value >= p.Value, nil
}

// Poll is Reached, after asking p's producer what it has finished.
func (p Point) Poll() (bool, error) {
	if promise, ok := p.Promise(); ok {
		promise.Producer.Poll()
	}
	return p.Reached()
}

// Settle raises each timeline to its point, or fails it if there is a cause.
func Settle(points []Point, cause error) {
	for _, p := range points {
		if cause != nil {
			p.Timeline.Fail(cause)
		} else {
			p.Timeline.Raise(p.Value)
		}
	}
}
