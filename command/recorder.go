package command

import (
	"context"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/seal"
)

// Options says how a list is recorded. The zero value gives a reusable list
// whose commands may overlap.
type Options struct {
	// InOrder puts a barrier between all commands, as on a stream.
	InOrder bool
	// OneShot allows one execution only. The list closes itself after it.
	OneShot bool
}

// Recorder is an [Encoder] that makes a [List]. A device creates it, and one
// goroutine at a time uses it. Recording never blocks.
//
// Commands with no barrier between them may overlap. If a transfer then
// conflicts with another command, the next Barrier or Finish fails with
// [hal.ErrHazard], and so does an execution whose bindings make them conflict.
// Two kernels may share a buffer: only the virtual GPU's checking mode can tell
// whether they really conflict. A CopyRect with gaps between its rows counts as
// a kernel.
type Recorder seal.Of[encode.Recorder]

var _ Encoder = (*Recorder)(nil)

// Slot returns a placeholder for size bytes of the buffer that each execution
// binds. Slots are bound in the order in which they are made. The placeholder
// and its subspans work in this recorder's commands only, and need no closing.
func (r *Recorder) Slot(size int64) (*buffer.Buffer, error) {
	slot, err := seal.Open(r).Slot(size)
	return seal.As[buffer.Buffer](slot), err
}

// Scalar returns a placeholder for a number of up to 8 bytes that each execution
// binds, such as a decoder's position. It is a slot like those of [Recorder.Slot], and
// any of r's dispatches may take it where it would take a [Value] of type T. The list
// is run with ExecuteArgs. It needs [hal.CapScalarSlots].
func Scalar[T buffer.Element](r *Recorder) (Arg, error) {
	placeholder, err := seal.Open(r).Scalar(seal.State(Value(T(0))))
	return seal.New[Arg](placeholder), err
}

// Fill implements [Encoder].
func (r *Recorder) Fill(_ context.Context, target *buffer.Buffer, pattern Pattern) error {
	return seal.Open(r).Record(func(b *encode.Builder) error { return b.Fill(seal.Open(target), *seal.Open(&pattern)) })
}

// Update implements [Encoder]. The data is copied now, into the list.
func (r *Recorder) Update(_ context.Context, target *buffer.Buffer, data []byte) error {
	return seal.Open(r).Update(seal.Open(target), data)
}

// Copy implements [Encoder].
func (r *Recorder) Copy(_ context.Context, target, source *buffer.Buffer) error {
	return seal.Open(r).Record(func(b *encode.Builder) error { return b.Copy(seal.Open(target), seal.Open(source)) })
}

// CopyRect implements [Encoder].
func (r *Recorder) CopyRect(_ context.Context, target, source *buffer.Buffer, rect Rect) error {
	return seal.Open(r).Record(func(b *encode.Builder) error { return b.CopyRect(seal.Open(target), seal.Open(source), rect) })
}

// Dispatch implements [Encoder].
func (r *Recorder) Dispatch(_ context.Context, function *executable.Function, grid Grid, args ...Arg) error {
	return seal.Open(r).Record(func(b *encode.Builder) error {
		return b.Dispatch(seal.Open(function), seal.Open(&grid), seal.OpenAll(args))
	})
}

// Barrier implements [Encoder].
func (r *Recorder) Barrier(context.Context) error { return seal.Open(r).Barrier() }

// Event is a place in a recording.
type Event struct{ place encode.Event }

// Event marks the present place, for later commands to wait for. Between lists,
// use semaphores.
func (r *Recorder) Event() Event { return Event{seal.Open(r).Event()} }

// WaitEvent makes later commands start after those before the event have ended.
// It costs nothing if a barrier since has seen to that, and is a barrier otherwise.
func (r *Recorder) WaitEvent(e Event) error { return seal.Open(r).WaitEvent(e.place) }

// PushGroup implements [Encoder].
func (r *Recorder) PushGroup(name string) error { return seal.Open(r).PushGroup(name) }

// PopGroup implements [Encoder].
func (r *Recorder) PopGroup() error { return seal.Open(r).PopGroup() }

// Finish ends the recording and returns the list, which the caller closes. If it
// fails, the caller still closes the recorder.
func (r *Recorder) Finish() (*List, error) {
	recording, err := seal.Open(r).Finish()
	return seal.As[List](recording), err
}

// Close discards an unfinished recording. After Finish it does nothing, so it
// can be deferred.
func (r *Recorder) Close() error { return seal.Open(r).Close() }
