package sched

import (
	"cmp"
	"slices"

	"github.com/gohal/gohal/internal/front/timeline"
)

// Wait says that the event at index To waited for the one at index From.
type Wait struct{ From, To int }

// flows finds out which events of a profile waited for which. A step is a submission
// or a host operation that has events. Steps are numbered from 1.
type flows struct {
	steps   int
	signals map[*timeline.Timeline][]stepSignal
	waits   []stepWait
	// threads holds a stream's state between operations, as its waits and marks are operations with no events.
	threads map[*Client]*thread
	// noted counts the signals and waits, which [MaxEvents] bounds too.
	noted int
}

type stepSignal struct {
	value uint64
	step  int
}

type stepWait struct {
	timeline.Point
	step int
}

// thread is a run of operations, each of which follows the one before.
type thread struct {
	// latest is its latest step, and waits holds what its next one will have waited for.
	latest int
	waits  []timeline.Point
}

func (f *flows) threadOf(c *Client) *thread {
	if !c.isStream() {
		return new(thread)
	}
	if f.threads[c] == nil {
		f.threads[c] = new(thread)
	}
	return f.threads[c]
}

// add notes a submission of op. It returns its step, or zero.
func (f *flows) add(op *Op, hasEvents, last bool) (step int) {
	if f.noted >= MaxEvents || op.isTransfer { // A transfer's copies wait only for each other.
		return 0
	}
	if f.signals == nil {
		f.signals, f.threads = make(map[*timeline.Timeline][]stepSignal), make(map[*Client]*thread)
	}
	t := f.threadOf(op.Client)
	if op.segment == 0 {
		for _, point := range op.Waits {
			if op.Client == nil || point.Timeline != op.Client.Timeline {
				t.waits, f.noted = append(t.waits, point), f.noted+1
			}
		}
	}
	if hasEvents {
		f.steps++
		step, t.latest = f.steps, f.steps
		for _, point := range t.waits {
			f.waits = append(f.waits, stepWait{point, step})
		}
		t.waits = t.waits[:0]
	}
	if last {
		for _, point := range op.Signals {
			f.signals[point.Timeline] = append(f.signals[point.Timeline], stepSignal{point.Value, t.latest})
		}
		f.noted += len(op.Signals)
	}
	return step
}

// resolve joins the last event of each step that signalled to the first of each that
// waited for it. The events are sorted by start.
func (f *flows) resolve(events []stepEvent) []Wait {
	first, last := make(map[int]int), make(map[int]int)
	for i := range events {
		step := events[i].step
		if _, seen := first[step]; !seen {
			first[step], last[step] = i, i
		} else if events[i].End.After(events[last[step]].End) {
			last[step] = i
		}
	}
	delete(last, 0)
	for _, signals := range f.signals {
		slices.SortStableFunc(signals, func(a, b stepSignal) int { return cmp.Compare(a.value, b.value) })
	}
	var waits []Wait
	for _, wait := range f.waits {
		signals := f.signals[wait.Timeline]
		i, _ := slices.BinarySearchFunc(signals, wait.Value, func(s stepSignal, value uint64) int { return cmp.Compare(s.value, value) })
		if i == len(signals) {
			continue
		}
		from, signalled := last[signals[i].step]
		to, ran := first[wait.step]
		// A signal that came after the waiter's start is not the one that let it start.
		if signalled && ran && from < to {
			waits = append(waits, Wait{From: from, To: to})
		}
	}
	slices.SortFunc(waits, func(a, b Wait) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.From, b.From)) })
	return slices.Compact(waits)
}
