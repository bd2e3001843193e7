package timeline

import (
	"slices"
	"sync/atomic"
)

// Stage is how far a point must have come to satisfy a [Waiter].
type Stage uint8

// The stages.
const (
	// Reached needs the value itself.
	Reached Stage = iota
	// Promised needs the value or a promise of it.
	Promised
	// Failed wakes the waiter only if the timeline fails. It does not count towards needed.
	Failed
	stages
)

// Waiter calls a function, once, when enough of its points are satisfied or any of
// them fails. Call Add for each point, then Arm, then Disarm; it can then be reused.
type Waiter struct {
	nodes []node
	wake  func()
	// needed counts down the points that must still be satisfied.
	needed    atomic.Int64
	triggered atomic.Bool
	// gate starts at 2, and drops when the waiter is triggered and when Arm ends. The
	// wake comes at zero, so that nobody calls Disarm while Arm is still running.
	gate atomic.Int32
}

type node struct {
	Point
	waiter *Waiter
	stage  Stage
	index  int // in its heap, or -1; guarded by the timeline's lock
}

// Grow makes room for that many calls of Add.
func (w *Waiter) Grow(points int) { w.nodes = slices.Grow(w.nodes, points) }

// Add includes a point in the next wait.
func (w *Waiter) Add(p Point, stage Stage) {
	w.nodes = append(w.nodes, node{Point: p, waiter: w, stage: stage, index: -1})
}

// Arm starts waiting for needed points, at least one. The call of wake may come
// at once, or later with a timeline's lock held, so it must not block.
func (w *Waiter) Arm(needed int, wake func()) {
	w.wake = wake
	w.needed.Store(int64(needed))
	w.triggered.Store(false)
	w.gate.Store(2)
	for i := range w.nodes {
		n := &w.nodes[i]
		registered := n.register()
		if !registered || n.stage != Reached {
			continue
		}
		if promise, ok := n.Promise(); ok {
			promise.Producer.Watch(promise.Epoch)
		}
	}
	w.passGate()
}

// Disarm withdraws from every timeline and forgets the points.
func (w *Waiter) Disarm() {
	for i := range w.nodes {
		n := &w.nodes[i]
		n.Timeline.mu.Lock()
		if n.index >= 0 {
			n.Timeline.waiting[n.stage].remove(n.index)
		}
		n.Timeline.mu.Unlock()
	}
	w.nodes = w.nodes[:0]
}

// register adds n to its timeline's waiters, and reports whether it did. A point that
// is already satisfied or failed is counted at once instead.
func (n *node) register() bool {
	t := n.Timeline
	t.mu.Lock()
	defer t.mu.Unlock()
	switch f := t.failure.Load(); {
	case f != nil && n.Value >= f.from:
		n.waiter.trigger()
	case n.stage == Reached && n.Value <= t.value.Load(), n.stage == Promised && n.Value <= t.promised():
		n.waiter.satisfy()
	default:
		t.waiting[n.stage].push(n)
		return true
	}
	return false
}

func (w *Waiter) satisfy() {
	if w.needed.Add(-1) == 0 {
		w.trigger()
	}
}

func (w *Waiter) trigger() {
	if w.triggered.CompareAndSwap(false, true) {
		w.passGate()
	}
}

func (w *Waiter) passGate() {
	if w.gate.Add(-1) == 0 {
		w.wake()
	}
}
