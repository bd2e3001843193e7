package device

import (
	"context"

	"github.com/gohal/gohal/internal/front/sched"
)

// Map is [Reservation.Map] once the waits are met, which the caller does not wait for.
// Transfers to the pages may be submitted at once, if they wait for its signal. Pages that
// are already mapped by then, or a lack of memory, fail the operation.
func (q *Queue) Map(ctx context.Context, order Order, r *Reservation, offset, length int64) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return mapPages(op, r, offset, length, func(err error) error { return q.end(ctx, order, op, err) })
}

// Unmap is [Reservation.Unmap] once the waits are met, which the caller does not wait for.
func (q *Queue) Unmap(ctx context.Context, order Order, r *Reservation, offset, length int64) error {
	op, err := q.begin()
	if err != nil {
		return err
	}
	return q.end(ctx, order, op, unmapPages(op, r, offset, length))
}

// Map is [Queue.Map], in order. The host does the mapping, so the stream's earlier work
// ends first. For pages that no Unmap is waiting for, [Reservation.Map] avoids that pause.
func (s *Stream) Map(ctx context.Context, r *Reservation, offset, length int64) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return mapPages(op, r, offset, length, s.end)
}

// Unmap is [Queue.Unmap], in order.
func (s *Stream) Unmap(ctx context.Context, r *Reservation, offset, length int64) error {
	op, err := s.begin(ctx)
	if err != nil {
		return err
	}
	return s.end(unmapPages(op, r, offset, length))
}

// mapPages builds a map, and hands the outcome to submit.
func mapPages(op *sched.Op, r *Reservation, offset, length int64, submit func(error) error) error {
	const name = "map"
	err := changePages(op, name, r, offset, length, func(ctx context.Context) error { return r.state.Map(ctx, offset, length) })
	if err != nil {
		return submit(err)
	}
	end, err := r.state.ExpectMap(offset, length)
	if err != nil {
		return submit(failed(name, err))
	}
	op.Finally = end
	if err = submit(nil); err != nil {
		end()
	}
	return err
}

func unmapPages(op *sched.Op, r *Reservation, offset, length int64) error {
	return changePages(op, "unmap", r, offset, length, func(ctx context.Context) error { return r.state.Unmap(ctx, offset, length) })
}

func changePages(op *sched.Op, name string, r *Reservation, offset, length int64, change func(context.Context) error) error {
	err := r.check(offset, length)
	if err == nil {
		err = op.Device.Owns(&r.state.Resource)
	}
	if err != nil {
		return failed(name, err)
	}
	op.Use(r.state.Whole.Part(offset, length), 0)
	op.HostName, op.Cancellable = name, true
	op.Host = func(ctx context.Context) error { return failed(name, change(ctx)) }
	return nil
}
