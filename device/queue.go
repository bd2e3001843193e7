package device

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/front/timeline"
	"github.com/gohal/gohal/semaphore"
)

// Order places an operation among others.
type Order struct {
	// Wait must be reached before the operation starts. If a point fails, the
	// operation does not run.
	Wait semaphore.Fence
	// Signal is signalled when the operation has ended and its writes are
	// visible to the host and to every device, or failed with the cause if it
	// fails or does not run. Each point must lie above its semaphore's value.
	Signal semaphore.Fence
}

// Queue takes operations that only semaphores order, even among themselves. One
// whose waits are not under way is parked on the host and holds up nothing.
//
// Each call checks its arguments, copies its slices and keeps its buffers,
// executables and lists alive until the operation ends. It blocks only while the
// hardware's queue is full. If it returns an error, nothing was submitted and no
// semaphore is touched. Its context governs only the call, not the operation.
//
// [command.Encoder] describes the transfers and the dispatch.
type Queue struct {
	submitter submitter
	ops       sync.Pool
}

// NewQueue returns a queue on the least busy of a GPU's hardware queues.
func (d *Device) NewQueue(options ...QueueOption) (*Queue, error) {
	q := new(Queue)
	if err := q.submitter.open(d, "queue", options); err != nil {
		return nil, err
	}
	return q, nil
}

// Close ends the use of the queue. What was submitted still runs. It is safe twice.
func (q *Queue) Close() error { return q.base().close() }

// base returns nil for a nil queue.
func (q *Queue) base() *submitter {
	if q == nil {
		return nil
	}
	return &q.submitter
}

// begin returns an empty operation for end to submit.
func (q *Queue) begin() (*sched.Op, error) {
	if err := q.base().check(); err != nil {
		return nil, err
	}
	op, ok := q.ops.Get().(*sched.Op)
	if !ok {
		op = new(sched.Op)
		op.Device, op.Client = &q.submitter.device.core, &q.submitter.client
		op.Reset()
	}
	return op, nil
}

// end submits op, unless building it failed with err.
func (q *Queue) end(ctx context.Context, order Order, op *sched.Op, err error) error {
	if err == nil {
		err = setOrder(op, order)
	}
	if err == nil {
		err = q.submit(ctx, op)
	}
	op.Reset()
	q.ops.Put(op)
	return err
}

func (q *Queue) submit(ctx context.Context, op *sched.Op) error {
	client := &q.submitter.client
	if client.MayBeBehindOthers() {
		client.Move() // Only semaphores order a queue's work, so it can move at any time.
	}
	hardware := client.Queue()
	if err := hardware.Admit(ctx); err != nil {
		return err
	}
	q.submitter.log(op)
	return hardware.Submit(op)
}

func setOrder(op *sched.Op, order Order) (err error) {
	if op.Waits, err = appendPoints(op.Waits, order.Wait, "wait"); err == nil {
		op.Signals, err = appendPoints(op.Signals, order.Signal, "signal")
	}
	return err
}

func appendPoints(points []timeline.Point, fence semaphore.Fence, what string) ([]timeline.Point, error) {
	for i, p := range fence {
		if p.Semaphore == nil {
			return points, fmt.Errorf("%w: %s %d has no semaphore", hal.ErrInvalidArgument, what, i)
		}
		points = append(points, timeline.Point{Timeline: seal.Open(p.Semaphore), Value: p.Value})
	}
	return points, nil
}

// Barrier does nothing but wait and signal.
func (q *Queue) Barrier(ctx context.Context, order Order) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, nil)
}

// Fill repeats a pattern over target.
func (q *Queue) Fill(ctx context.Context, order Order, target *buffer.Buffer, pattern command.Pattern) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, op.Fill(seal.Open(target), *seal.Open(&pattern)))
}

// Update writes data, of any length, to the start of target. It copies the data
// during the call.
func (q *Queue) Update(ctx context.Context, order Order, target *buffer.Buffer, data []byte) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, q.submitter.update(op, target, data))
}

// Copy copies source to target, on any of the device's GPUs. If the queue's GPU
// cannot access both, the data goes through host memory.
func (q *Queue) Copy(ctx context.Context, order Order, target, source *buffer.Buffer) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, q.submitter.copy(op, target, source))
}

// CopyRect copies rows from source to target.
func (q *Queue) CopyRect(ctx context.Context, order Order, target, source *buffer.Buffer, rect command.Rect) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, op.CopyRect(seal.Open(target), seal.Open(source), rect))
}

// Dispatch runs a kernel. With no workgroups it still waits and signals.
func (q *Queue) Dispatch(ctx context.Context, order Order, function *executable.Function, grid command.Grid, args ...command.Arg) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	err = op.Dispatch(seal.Open(function), seal.Open(&grid), seal.OpenAll(args))
	if op.NeedsScratch() {
		return q.submitter.withScratch(ctx, op.Name(), op.ScratchBytes(), func(scratch core.Span) error {
			op.BindScratch(scratch)
			return q.end(ctx, order, op, nil)
		})
	}
	return q.end(ctx, order, op, err)
}

// ReadFile fills target from file, starting at offset. A file that ends too soon
// fails the operation with [io.ErrUnexpectedEOF]. The file must stay open, and
// may be read from any goroutine, until the operation ends.
func (q *Queue) ReadFile(ctx context.Context, order Order, target *buffer.Buffer, file io.ReaderAt, offset int64) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, q.submitter.readFile(op, target, file, offset))
}

// WriteFile writes source to file, starting at offset, as [Queue.ReadFile] reads.
func (q *Queue) WriteFile(ctx context.Context, order Order, file io.WriterAt, offset int64, source *buffer.Buffer) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, q.submitter.writeFile(op, file, offset, source))
}

// Call runs f on a goroutine of its own. It may block and submit work, and holds
// up only what waits for its signals. An error or a panic fails them. Its context
// is cancelled if the device is closed or lost, or its stream is cancelled.
func (q *Queue) Call(ctx context.Context, order Order, f func(context.Context) error) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, call(op, f))
}

// Alloca returns a buffer at once, whose memory exists from the operation's
// signal on. It may be recorded, bound and submitted before, by work that waits
// for that signal. Dealloca or Close ends it.
//
// Memory that an earlier Dealloca on the same hardware queue gave up is used
// again without waiting for the device. If running work has yet to free the memory,
// the operation waits for that, and the caller does not.
func (q *Queue) Alloca(ctx context.Context, order Order, size int64, params buffer.Params) (*buffer.Buffer, error) {
	op, err := q.begin()
	if err != nil {
		return nil, err
	}
	return q.submitter.alloca(op, size, params, func(err error) error { return q.end(ctx, order, op, err) })
}

// Dealloca closes a buffer, from Alloca or not, once the waits are met. If a
// wait fails, the buffer stays as it is. Work on a buffer from Alloca that is not
// ordered before the Dealloca fails with [hal.ErrClosed] or comes first.
func (q *Queue) Dealloca(ctx context.Context, order Order, b *buffer.Buffer) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, q.submitter.dealloca(op, b))
}
