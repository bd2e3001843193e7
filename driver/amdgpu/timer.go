package amdgpu

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// timer times a queue's commands. The device writes a packet's start and end
// into its completion signal, so each timed command gets a signal of its own.
type timer struct {
	// all holds every signal, idle those that no packet names, and running
	// those of each timed submission whose times have not been read.
	all, idle []hsa.Signal
	running   [][]hsa.Signal
}

// start returns a signal for each of p's commands.
func (t *timer) start(q *queue, p *program) ([]hsa.Signal, error) {
	commands := len(p.packets)
	for i := range p.packets {
		if isIndirect(&p.packets[i]) {
			commands--
		}
	}
	for len(t.idle) < commands {
		signal, err := q.device.runtime.NewSignal(countdownStart, false)
		if err != nil {
			return nil, err
		}
		t.all, t.idle = append(t.all, signal), append(t.idle, signal)
	}
	rest := len(t.idle) - commands
	signals := append([]hsa.Signal(nil), t.idle[rest:]...)
	t.idle, t.running = t.idle[:rest], append(t.running, signals)
	return signals, nil
}

// Times implements [hal.TimedQueue].
func (q *queue) Times(value uint64) ([]hal.Interval, error) {
	t := &q.timer
	if len(t.running) == 0 {
		return nil, fmt.Errorf("%w: submission %d was not timed", hal.ErrState, value)
	}
	signals := t.running[0]
	t.running, t.idle = t.running[1:], append(t.idle, signals...)
	times := make([]hal.Interval, len(signals))
	for i, signal := range signals {
		var err error
		if times[i], err = signal.Times(q.device.gpus[q.single.gpu].index); err != nil {
			return nil, err
		}
	}
	return times, nil
}

func (t *timer) close() error {
	var errs []error
	for _, signal := range t.all {
		errs = append(errs, signal.Close())
	}
	return errors.Join(errs...)
}
