package sched

import (
	"context"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Op is one queue operation: waits, then a command, a recording, a host
// function or nothing, then signals. The scheduler copies it if it must keep it.
type Op struct {
	encode.Builder
	Waits, Signals []timeline.Point
	// Client is whose operation it is. It is nil for a transfer that belongs to no queue or stream.
	Client *Client

	// Predecessor, if set, delays a failure of the operation until that point has
	// ended. A stream needs this: failing its timeline any sooner would also fail the
	// earlier operations that wait on it.
	Predecessor timeline.Point

	// Recording is a list to execute. The builder's accesses are its binding table.
	Recording *encode.Recording
	// Host runs on a goroutine of its own. The accessed memory is allocated by then.
	Host func(context.Context) error
	// Cancellable gives Host a context that also ends if the client is cancelled.
	Cancellable bool
	// Finally, if set, is called once Host has run, or never will.
	Finally func()
	// HostName names Host in profiles, and Group the operation's debug groups.
	HostName, Group string

	// Alloca, if set, gets its memory once the waits allow the issue.
	Alloca *alloc.Transient
	// Dealloca frees the memory of the one access, at the operation's place in the queue.
	Dealloca bool
	// DMA asks for an engine to do the command: see [hal.Submission].
	DMA bool
	// Stamp, if set, gets the time at which the device reaches the operation, which must signal.
	Stamp *Stamp

	// isTransfer marks a copy of the front's own, and borrows one that must not queue behind a client's work.
	isTransfer, borrows bool
	// deviceWaits holds the waits that are left to the device.
	deviceWaits []deviceWait
	// segment is the next one of Recording to submit.
	segment int
}

// deviceWait is a wait for another hardware queue to finish an epoch.
type deviceWait struct {
	queue *HardwareQueue
	epoch uint64
}

// Reset empties the operation, but for its device and client, and keeps its memory for the next.
func (op *Op) Reset() {
	op.Builder.Reset()
	op.Waits, op.Signals = op.Waits[:0], op.Signals[:0]
	if op.Host != nil {
		op.Host, op.Cancellable, op.Finally = nil, false, nil
	}
	op.Recording, op.Alloca, op.Dealloca, op.DMA, op.Stamp = nil, nil, false, false, nil
	op.Group, op.deviceWaits, op.segment = "", op.deviceWaits[:0], 0
}

// copyTo makes kept a copy of op that shares no scratch memory with it.
func (op *Op) copyTo(kept *Op, arena *encode.Arena) {
	*kept = *op
	arena.Keep(&kept.Builder)
	points, signals := slices.Concat(op.Signals, op.Waits), len(op.Signals)
	kept.Signals, kept.Waits, kept.deviceWaits = points[:signals:signals], points[signals:], nil
}

// held returns the one resource that op keeps alive besides its accesses, or nil.
func (op *Op) held() *core.Resource {
	switch {
	case op.Function != nil:
		return &op.Function.Executable.Resource
	case op.Recording != nil:
		return &op.Recording.Resource
	case op.Alloca != nil:
		return &op.Alloca.Resource
	}
	return nil
}

// retain keeps all that op uses alive until release. If it fails it keeps nothing.
func (op *Op) retain() error {
	if held := op.held(); held != nil {
		if err := held.Retain(); err != nil {
			return err
		}
	}
	for i := range op.Accesses {
		if err := op.Accesses[i].Memory.Retain(); err != nil {
			op.releaseFirst(i)
			return err
		}
	}
	return nil
}

func (op *Op) release() {
	if op.Finally != nil {
		op.Finally()
	}
	op.releaseFirst(len(op.Accesses))
}

func (op *Op) releaseFirst(accesses int) {
	if held := op.held(); held != nil {
		held.Release()
	}
	for i := range accesses {
		op.Accesses[i].Memory.Release()
	}
}

// Name says what op does, for logs.
func (op *Op) Name() string {
	switch {
	case op.Host != nil:
		return op.HostName
	case op.Recording != nil:
		return "execute"
	case op.Stamp != nil:
		return "timestamp"
	case op.Command.Op != 0:
		return op.Label()
	}
	return "barrier"
}

func (op *Op) runsOnDevice() bool {
	return op.Host == nil && (op.Command.Op != 0 || op.Recording != nil)
}

// checkMemory returns an error if op uses a placeholder, or memory that the queue's
// GPU cannot access.
func (q *HardwareQueue) checkMemory(op *Op) error {
	for i := range op.Accesses {
		m := op.Accesses[i].Memory
		if m.Placement == core.Slot {
			return m.CheckAllocated()
		}
		if m.AccessibleBy&q.gpuBit == 0 && op.runsOnDevice() {
			return fmt.Errorf("%s: %w: %v is on GPU %d, which GPU %d cannot access; copy it over first",
				op.Name(), hal.ErrMemoryType, m, m.GPU, q.config.GPU)
		}
	}
	if op.Recording != nil && op.Recording.AccessibleBy&q.gpuBit == 0 {
		return fmt.Errorf("execute: %w: the list uses memory that GPU %d cannot access", hal.ErrMemoryType, q.config.GPU)
	}
	return nil
}

// checkSignals returns an error if one of op's signals could never be given.
func (op *Op) checkSignals() error {
	// A search for each signal is fastest with few waits, and would be quadratic with many.
	const fewWaits = 8
	var highest map[*timeline.Timeline]timeline.Point
	if len(op.Waits) > fewWaits {
		highest = make(map[*timeline.Timeline]timeline.Point, len(op.Waits))
		for _, wait := range op.Waits {
			if wait.Value >= highest[wait.Timeline].Value {
				highest[wait.Timeline] = wait
			}
		}
	}
	for _, signal := range op.Signals {
		if value, err := signal.Timeline.Load(); err == nil && signal.Value <= value {
			return fmt.Errorf("%w: cannot signal %d: the semaphore is at %d and only rises", hal.ErrInvalidArgument, signal.Value, value)
		}
		waits := op.Waits
		if highest != nil {
			waits = []timeline.Point{highest[signal.Timeline]}
		}
		for _, wait := range waits {
			if wait.Timeline == signal.Timeline && wait.Value >= signal.Value {
				return fmt.Errorf("%w: the operation waits for %d and then signals %d on one semaphore",
					hal.ErrInvalidArgument, wait.Value, signal.Value)
			}
		}
	}
	return nil
}
