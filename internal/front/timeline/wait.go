package timeline

import (
	"context"
	"runtime"
	"time"
)

// A wake-up by interrupt costs tens of microseconds, so work that is about to
// end is worth spinning for.
const (
	spinTime      = 50 * time.Microsecond
	pollsPerYield = 256
)

// Wait blocks until p is reached, its timeline fails or ctx is done.
func (p Point) Wait(ctx context.Context) error {
	_, err := WaitAny(ctx, []Point{p})
	return err
}

// WaitAll blocks until all points are reached, one fails or ctx is done.
func WaitAll(ctx context.Context, points []Point) error {
	_, err := wait(ctx, points, len(points))
	return err
}

// WaitAny blocks until a point is reached, one fails or ctx is done. It returns
// that point's index, or -1.
func WaitAny(ctx context.Context, points []Point) (int, error) {
	return wait(ctx, points, min(1, len(points)))
}

func wait(ctx context.Context, points []Point, needed int) (int, error) {
	if index, done, err := pollPoints(points, needed, Point.Reached); done {
		return index, err
	}
	spin(points, needed)
	index, done, err := pollPoints(points, needed, Point.Reached)
	if !done {
		block(ctx, points, needed)
		index, done, err = pollPoints(points, needed, Point.Poll)
	}
	if !done {
		return -1, ctx.Err()
	}
	return index, err
}

// pollPoints reports whether needed points are reached or one has failed, and the
// index of the failed one, or else of the first that is reached.
func pollPoints(points []Point, needed int, reached func(Point) (bool, error)) (first int, done bool, err error) {
	first = -1
	for i, p := range points {
		ok, err := reached(p)
		if err != nil {
			return i, true, err
		}
		if ok {
			needed--
			if first < 0 {
				first = i
			}
		}
	}
	return first, needed <= 0, nil
}

// spin polls the points' producers for a short while, if they could end the wait.
func spin(points []Point, needed int) {
	const most = 8
	if len(points) > most {
		return
	}
	var producers [most]Producer
	count, unpromised := 0, 0
	for _, p := range points {
		if promise, ok := p.Promise(); ok {
			producers[count] = promise.Producer
			count++
		} else if reached, _ := p.Reached(); !reached {
			unpromised++
		}
	}
	if len(points)-unpromised < needed {
		return
	}
	for start := (time.Time{}); start.IsZero() || time.Since(start) < spinTime; runtime.Gosched() {
		for range pollsPerYield {
			for _, producer := range producers[:count] {
				producer.Poll()
			}
			if _, done, _ := pollPoints(points, needed, Point.Reached); done {
				return
			}
		}
		if start.IsZero() {
			start = time.Now()
		}
	}
}

func block(ctx context.Context, points []Point, needed int) {
	var waiter Waiter
	waiter.Grow(len(points))
	for _, p := range points {
		waiter.Add(p, Reached)
	}
	woken := make(chan struct{})
	waiter.Arm(needed, func() { close(woken) })
	defer waiter.Disarm()
	select {
	case <-woken:
	case <-ctx.Done():
	}
}
