package amdgpu

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// timer times a queue's commands and stamps. The device writes a packet's start and
// end into its completion signal, so each such packet gets a signal of its own.
type timer struct {
	// all holds every signal, idle those that no packet names, and running
	// those of each timed submission whose times have not been read.
	all, idle []hsa.Signal
	running   []timing
	// stamps holds the signal of each stamp, oldest first. Those before nextStamp have been read.
	stamps    []hsa.Signal
	nextStamp int
}

// timing is the signals of one timed submission.
type timing struct {
	signals []hsa.Signal
	// isSpan is set if they are those of the packets before and after its one command.
	isSpan bool
}

// reserve sees to it that n signals are idle. They raise no interrupt.
func (t *timer) reserve(runtime hsa.Runtime, n int) error {
	for len(t.idle) < n {
		signal, err := runtime.NewSignal(countdownStart, false)
		if err != nil {
			return err
		}
		t.all, t.idle = append(t.all, signal), append(t.idle, signal)
	}
	return nil
}

// take returns n of the reserved signals, in a slice that is good until one is idle again.
func (t *timer) take(n int) []hsa.Signal {
	rest := len(t.idle) - n
	taken := t.idle[rest:]
	t.idle = t.idle[:rest]
	return taken
}

// start returns a signal for each command of a timed submission.
func (t *timer) start(commands int) []hsa.Signal {
	signals := slices.Clone(t.take(commands))
	t.running = append(t.running, timing{signals: signals})
	return signals
}

// span returns the signals for the packets before and after a command that has none of its own.
func (t *timer) span() (start, end *aql.Signal) {
	signals := slices.Clone(t.take(2))
	t.running = append(t.running, timing{signals: signals, isSpan: true})
	return signals[0].Cell(), signals[1].Cell()
}

// stamp returns the signal for a stamp.
func (t *timer) stamp() hsa.Signal {
	if t.nextStamp > len(t.stamps)/2 {
		t.stamps, t.nextStamp = slices.Delete(t.stamps, 0, t.nextStamp), 0
	}
	t.stamps = append(t.stamps, t.take(1)...)
	return t.stamps[len(t.stamps)-1]
}

// commands counts the program's packets, an indirect dispatch's two as one.
func (p *program) commands() int {
	n := len(p.packets)
	for i := range p.packets {
		if isIndirect(&p.packets[i]) {
			n--
		}
	}
	return n
}

// Times implements [hal.TimedQueue].
func (q *queue) Times(value uint64) ([]hal.Interval, error) {
	t := &q.timer
	if len(t.running) == 0 {
		return nil, fmt.Errorf("%w: submission %d was not timed", hal.ErrState, value)
	}
	signals, isSpan := t.running[0].signals, t.running[0].isSpan
	t.running, t.idle = t.running[1:], append(t.idle, signals...)
	times := make([]hal.Interval, len(signals))
	for i, signal := range signals {
		var err error
		if times[i], err = q.timesOf(signal); err != nil {
			return nil, err
		}
	}
	if isSpan {
		return []hal.Interval{{Start: times[0].End, End: times[1].End}}, nil
	}
	return times, nil
}

// Stamp implements [hal.StampingQueue].
func (q *queue) Stamp() (time.Time, error) {
	t := &q.timer
	if t.nextStamp == len(t.stamps) {
		return time.Time{}, fmt.Errorf("%w: the queue has no stamp to read", hal.ErrState)
	}
	signal := t.stamps[t.nextStamp]
	t.nextStamp, t.idle = t.nextStamp+1, append(t.idle, signal)
	times, err := q.timesOf(signal)
	return times.End, err
}

func (q *queue) timesOf(signal hsa.Signal) (hal.Interval, error) {
	return signal.Times(q.device.gpus[q.single.gpu].index)
}

func (t *timer) close() error {
	var errs []error
	for _, signal := range t.all {
		errs = append(errs, signal.Close())
	}
	return errors.Join(errs...)
}
