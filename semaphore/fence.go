package semaphore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Fence is a set of points. An empty fence is reached.
type Fence []Point

// Join returns one fence with the latest point of each semaphore in fences.
func Join(fences ...Fence) Fence {
	var joined Fence
	places := make(map[*Semaphore]int)
	for _, p := range slices.Concat(fences...) {
		if i, ok := places[p.Semaphore]; ok {
			joined[i].Value = max(joined[i].Value, p.Value)
			continue
		}
		places[p.Semaphore] = len(joined)
		joined = append(joined, p)
	}
	return joined
}

// Wait blocks until every point is reached. It returns the cause as soon as one
// fails, and ctx.Err() if ctx is done first.
func (f Fence) Wait(ctx context.Context) error {
	if ctx == nil {
		return errNoContext
	}
	points, err := f.appendTo(make([]timeline.Point, 0, fewPoints))
	if err != nil {
		return err
	}
	return timeline.WaitAll(ctx, points)
}

// WaitAny blocks until one point is reached or fails, and returns its index and
// any cause. The index is -1 for an empty fence, and if ctx is done first.
func (f Fence) WaitAny(ctx context.Context) (int, error) {
	if ctx == nil {
		return -1, errNoContext
	}
	points, err := f.appendTo(make([]timeline.Point, 0, fewPoints))
	if err != nil {
		return -1, err
	}
	return timeline.WaitAny(ctx, points)
}

// Done returns a channel, for use in a select, that receives the result of
// Wait once. Cancel ctx to give up a wait that may never end.
func (f Fence) Done(ctx context.Context) <-chan error {
	result, own := make(chan error, 1), slices.Clone(f)
	go func() { result <- own.Wait(ctx) }()
	return result
}

// Reached reports, without blocking, whether every point is reached. It returns
// the cause if one has failed.
func (f Fence) Reached() (bool, error) {
	points, err := f.appendTo(make([]timeline.Point, 0, fewPoints))
	if err != nil {
		return false, err
	}
	all := true
	for _, p := range points {
		reached, err := p.Poll()
		if err != nil {
			return false, err
		}
		all = all && reached
	}
	return all, nil
}

// Signal raises each semaphore to its point, as [Semaphore.Signal] does. An
// error at one does not stop the others.
func (f Fence) Signal() error {
	if err := f.check(); err != nil {
		return err
	}
	var errs []error
	for _, p := range f {
		if err := p.Semaphore.Signal(p.Value); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// Fail fails each semaphore with cause.
func (f Fence) Fail(cause error) {
	for _, p := range f {
		p.Semaphore.Fail(cause)
	}
}

// fewPoints is how many points a wait takes without allocating.
const fewPoints = 4

func (f Fence) check() error {
	if i := slices.IndexFunc(f, func(p Point) bool { return p.Semaphore == nil }); i >= 0 {
		return fmt.Errorf("%w: point %d of the fence has no semaphore", hal.ErrInvalidArgument, i)
	}
	return nil
}

func (f Fence) appendTo(points []timeline.Point) ([]timeline.Point, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	points = slices.Grow(points, len(f))
	for _, p := range f {
		points = append(points, timeline.Point{Timeline: seal.Open(p.Semaphore), Value: p.Value})
	}
	return points, nil
}
