package local

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

const (
	// batchesPerCore trades the cost of claiming work against uneven ends.
	batchesPerCore = 64
	// maxBatch bounds the workgroups of one call of [hal.GoKernel.RunGroups],
	// which neither a failure nor closing can cut short.
	maxBatch = 4096
)

// stopReason is why the rest of a submission is skipped.
type stopReason struct{ cause error }

// queueClosed is the one reason that outlasts its submission.
var queueClosed = &stopReason{hal.ErrClosed}

// phase spreads the commands between two barriers over the cores. A queue has
// one, and uses it again and again.
//
// No goroutine waits for another. Each worker calls for one more while there is
// work to spare, so a small phase stays on one core and a large one soon has all.
// A helper that comes too late joins whichever phase is running then, if any.
type phase struct {
	memory  *memory
	workers []worker
	resume  func() // goes on with the queue
	stop    atomic.Pointer[stopReason]

	tasks           []task
	started, active atomic.Int32 // workers; none is active between phases
	helpers         helpers
	// unattended is set while the queue has work that no goroutine has taken on.
	unattended atomic.Bool
}

// task is a command whose ranges have been resolved. It is divided into units:
// a dispatch's workgroups, or pieces of a transfer.
type task struct {
	command      *hal.Command
	units, batch uint64
	claimed      atomic.Uint64
	transfer     transfer
	dispatch     dispatch
}

func (p *phase) init(m *memory, cores int, resume func()) {
	p.memory, p.workers, p.resume = m, make([]worker, cores), resume
	p.helpers.start = func() {
		if p.help() {
			resume()
		}
	}
}

// run starts commands and joins in. It reports whether they have ended. If not,
// the goroutine that ends them goes on with the queue.
func (p *phase) run(commands []hal.Command, b *bindings) bool {
	if p.stop.Load() != nil {
		return true
	}
	p.tasks = slices.Grow(p.tasks[:0], len(commands))[:len(commands)]
	for i := range commands {
		if err := p.prepare(&p.tasks[i], &commands[i], b); err != nil {
			p.fail(err)
			break
		}
	}
	p.started.Store(1)
	p.active.Store(1)
	return p.work(&p.workers[0])
}

func (p *phase) prepare(t *task, c *hal.Command, b *bindings) (err error) {
	t.command = c
	if c.Op == hal.OpDispatch {
		t.units, err = t.dispatch.prepare(c, p.memory, b)
	} else if t.units, err = t.transfer.prepare(c, p.memory, b.table); err != nil {
		err = fmt.Errorf("%v: %w", c.Op, err)
	}
	t.batch = min(max(1, t.units/uint64(len(p.workers)*batchesPerCore)), maxBatch)
	t.claimed.Store(0)
	return err
}

func (p *phase) fail(cause error) { p.stop.CompareAndSwap(nil, &stopReason{cause}) }

// work does units until none is left, and reports whether w was the last worker.
func (p *phase) work(w *worker) bool {
	// The owner of pinned memory may unmap it once the queue is closed.
	debug.SetPanicOnFault(true)
	var current *task
	defer func() {
		if current == nil {
			return
		}
		p.fail(current.crash(w, recover()))
		w.forget()
		go func() { // after Goexit, this goroutine cannot go on
			if p.leave() {
				p.resume()
			}
		}()
	}()

	recruited := false
	for i := range p.tasks {
		t := &p.tasks[i]
		for p.stop.Load() == nil {
			first, end := t.claim()
			if first >= end {
				break
			}
			if !recruited && (end < t.units || i < len(p.tasks)-1) {
				recruited = true
				p.recruit()
			}
			current = t
			if t.command.Op != hal.OpDispatch {
				t.transfer.run(t.command, first, end)
			} else if err := w.runGroups(&t.dispatch, first, end, &p.stop); err != nil {
				p.fail(err)
			}
			current = nil
		}
	}
	w.forget()
	return p.leave()
}

func (p *phase) recruit() {
	if int(p.started.Load()) < len(p.workers) {
		p.helpers.call()
	}
}

// help joins phases for as long as they call for it. It reports whether it must go
// on with the queue, having ended a phase or found the queue unattended.
func (p *phase) help() (last bool) {
	for !last && p.helpers.await() {
		if !p.join() {
			last = p.unattended.CompareAndSwap(true, false)
			continue
		}
		if i := int(p.started.Add(1)) - 1; i < len(p.workers) {
			last = p.work(&p.workers[i])
		} else {
			last = p.leave()
		}
	}
	return last
}

// join keeps the running phase from ending before leave. It reports whether there is one.
func (p *phase) join() bool {
	for active := p.active.Load(); active > 0; active = p.active.Load() {
		if p.active.CompareAndSwap(active, active+1) {
			return true
		}
	}
	return false
}

// leave reports whether the caller was the last worker. The phase then lets go of
// the memory that it used.
func (p *phase) leave() bool {
	if p.active.Add(-1) > 0 {
		return false
	}
	for i := range p.tasks {
		t := &p.tasks[i]
		clear(t.dispatch.buffers)
		t.command, t.transfer, t.dispatch.function = nil, transfer{}, nil
	}
	return true
}

func (t *task) claim() (first, end uint64) {
	end = t.claimed.Add(t.batch)
	return end - t.batch, min(end, t.units)
}

// crash describes a panic with that value, or a Goexit, while its stack is there.
func (t *task) crash(w *worker, value any) error {
	if t.command.Op != hal.OpDispatch {
		return fmt.Errorf("%v: %w: its memory cannot be accessed: %v", t.command.Op, hal.ErrInvalidArgument, value)
	}
	return &KernelError{Kernel: t.dispatch.function.info.Name, Workgroup: w.id, Value: value, Stack: string(debug.Stack())}
}
