package encode

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Recorder turns commands into a [Recording]. One goroutine at a time uses it.
type Recorder struct {
	builder Builder
	// recording is nil once the recorder has ended: it is finished or closed.
	recording *Recording
	ended     bool
	inOrder   bool
	// failure is the error that made the recording useless, if any.
	failure error
	groups  Groups

	// slots numbers the placeholders that this recorder made.
	slots map[*core.Memory]int
	// scratchUsed is how much scratch memory the commands since the latest barrier have.
	scratchUsed int64
	// functions holds those whose names are in recording.Kernels.
	functions map[*core.Function]struct{}

	// pending and labels are the unfinished segment, whose commands have pendingBytes of data.
	pending      []hal.Command
	labels       []Label
	pendingBytes int
	// table is that segment's Entries, and placeOf says where each entry is in it.
	table   []int
	placeOf map[int]int
	// arena holds the slices of the commands.
	arena Arena

	// count is the number of commands, and barrierAt what it was at the latest barrier.
	count, barrierAt int32
	// sinceBarrier holds the accesses of the commands after that barrier, which may overlap.
	sinceBarrier []Access
}

// NewRecorder starts a recording on d. With inOrder, every command follows a barrier.
func NewRecorder(d *core.Device, inOrder, oneShot bool) (*Recorder, error) {
	recording := &Recording{
		OneShot: oneShot, AccessibleBy: ^uint64(0),
		held: make(map[*core.Resource]struct{}), entryOf: make(map[*core.Memory]int), Paged: make(map[core.Span]struct{}),
	}
	if err := d.Register(&recording.Resource, recording, core.Owned); err != nil {
		return nil, err
	}
	recording.Release()
	return &Recorder{
		builder: Builder{Device: d, recording: recording}, recording: recording, inOrder: inOrder,
		slots: make(map[*core.Memory]int), functions: make(map[*core.Function]struct{}), placeOf: make(map[int]int),
	}, nil
}

// Record adds the one command that build makes.
func (r *Recorder) Record(build func(*Builder) error) error {
	return r.change(func() error {
		r.resetBuilder()
		if err := build(&r.builder); err != nil {
			return err
		}
		return r.appendCommand()
	})
}

// resetBuilder also empties the scalars, which no builder but a recorder's has.
func (r *Recorder) resetBuilder() {
	r.builder.Reset()
	r.builder.Command.Scalars = r.builder.Command.Scalars[:0]
}

// Update adds as many updates as it takes to write data to the start of target.
func (r *Recorder) Update(target *core.Buffer, data []byte) error {
	return r.change(func() error {
		span, err := r.builder.Prefix(target, len(data), Write)
		if err != nil {
			return failed("update", err)
		}
		for done := 0; done < len(data) && err == nil; done += hal.MaxUpdateBytes {
			piece := data[done:min(done+hal.MaxUpdateBytes, len(data))]
			r.resetBuilder()
			r.builder.Update(span.Part(int64(done), int64(len(piece))), piece)
			err = r.appendCommand()
		}
		return err
	})
}

// Barrier makes later commands start after earlier ones have ended.
func (r *Recorder) Barrier() error { return r.change(r.barrier) }

// Event is a place in a recording.
type Event struct {
	recorder *Recorder
	commands int32
}

// Event returns the present place.
func (r *Recorder) Event() Event {
	if r == nil {
		return Event{}
	}
	return Event{recorder: r, commands: r.count}
}

// WaitEvent adds a barrier, unless there has been one since the event.
func (r *Recorder) WaitEvent(e Event) error {
	return r.change(func() error {
		if e.recorder != r {
			return fmt.Errorf("%w: the event is not this recorder's; order lists with semaphores", hal.ErrInvalidArgument)
		}
		if e.commands <= r.barrierAt {
			return nil
		}
		return r.barrier()
	})
}

// PushGroup opens a debug group.
func (r *Recorder) PushGroup(name string) error {
	return r.change(func() error { return r.groups.Push(name) })
}

// PopGroup closes the innermost debug group.
func (r *Recorder) PopGroup() error {
	return r.change(func() error { return r.groups.Pop() })
}

// Finish ends the recording and hands it to the caller.
func (r *Recorder) Finish() (finished *Recording, err error) {
	err = r.change(func() error {
		if open := r.groups.Path(); open != "" {
			return fmt.Errorf("%w: the debug group %q is still open", hal.ErrState, open)
		}
		if err := r.barrier(); err != nil {
			return err
		}
		if err := r.endSegment(); err != nil {
			return err
		}
		finished = r.recording
		*r = Recorder{ended: true}
		return nil
	})
	return finished, err
}

// Close discards an unfinished recording.
func (r *Recorder) Close() error {
	if r == nil || r.recording == nil {
		return nil
	}
	recording := r.recording
	*r = Recorder{ended: true}
	return recording.Close()
}

// change calls f with a reference to the recording, so that closing the device
// cannot destroy it meanwhile.
func (r *Recorder) change(f func() error) error {
	switch {
	case r == nil || r.recording == nil && !r.ended:
		return fmt.Errorf("%w: the recorder is nil, or was not made by a device", hal.ErrInvalidArgument)
	case r.ended:
		return fmt.Errorf("%w: the recorder is finished or %w", hal.ErrState, hal.ErrClosed)
	case r.failure != nil:
		return r.failure
	}
	recording := r.recording
	if err := recording.Acquire(); err != nil {
		return err
	}
	defer recording.Release()
	return f()
}
