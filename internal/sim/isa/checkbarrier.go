package isa

import (
	"errors"

	"github.com/gohal/gohal/internal/sim/access"
)

// barrierCheck finds a barrier that part of a workgroup skips. Hardware counts waves, and stops waiting for
// one that has ended. So the kernel goes on, with its other barriers out of step.
type barrierCheck struct {
	// leader is the first wave to reach the latest barrier, and leaver the first to end. Either may be nil.
	leader, leaver *wave
	barrier, end   *origin // where they did
}

var (
	errLanesSkip = errors.New("this work-item skips a barrier that others of its wave reach")
	errWaveSkips = errors.New("another wave of the workgroup ends without reaching this barrier")
)

// signalBarrier signals the workgroup's barrier.
func (w *wave) signalBarrier() {
	w.barrier.signal()
	if w.races != nil {
		w.races.Arrive()
	}
	if !w.launch.Checks.Has(access.CheckBarrier) {
		return
	}
	if skipping := w.workItems &^ w.exec(); skipping != 0 {
		w.report(access.CheckBarrier, firstOf(skipping), errLanesSkip)
	}
	c := &w.checks.barriers
	if w.arrivals++; c.leader == nil || w.arrivals > c.leader.arrivals {
		c.leader, c.barrier = w, w.current()
	}
	c.check()
}

// awaitBarrier stops the wave until the barrier is complete.
func (w *wave) awaitBarrier() {
	w.state = atBarrier
	if w.races != nil {
		w.races.Wait()
	}
}

// end ends the wave.
func (w *wave) end() {
	w.state = ended
	w.barrier.leave()
	if w.launch.Checks.Has(access.CheckBarrier) {
		c := &w.checks.barriers
		if c.leaver == nil || w.arrivals < c.leaver.arrivals {
			c.leaver, c.end = w, w.current()
		}
		c.check()
	}
	if w.races != nil {
		w.races.End()
	}
}

func (c *barrierCheck) check() {
	if c.leader != nil && c.leaver != nil && c.leaver.arrivals < c.leader.arrivals {
		panic(&Fault{
			Kind: FaultCheck, Finding: access.CheckBarrier, Err: errWaveSkips,
			Site: c.leader.site(c.barrier, 0), Earlier: new(c.leaver.site(c.end, 0)),
		})
	}
}
