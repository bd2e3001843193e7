package sched

import (
	"context"
	"slices"

	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/timeline"
)

var _ core.Work = (*Scheduler)(nil)

// Hasten implements [core.Work].
func (s *Scheduler) Hasten(wanted func(*core.Resource) bool) {
	for _, q := range s.allQueues() {
		q.hasten(func(b *batch) (found bool) {
			for _, r := range b.retained {
				found = wanted(r) || found
			}
			b.freeAwaited = b.freeAwaited || found
			return found
		})
	}
}

// AwaitUsers implements [core.Work].
func (s *Scheduler) AwaitUsers(ctx context.Context, pages core.Span) error {
	return s.await(ctx, func(b *batch) bool { return b.mayUse(pages) })
}

// await waits for the batches that are wanted now, or until they can run no more.
func (s *Scheduler) await(ctx context.Context, wanted func(*batch) bool) error {
	var ends []timeline.Point
	for _, q := range s.allQueues() {
		ends = append(ends, q.hasten(wanted))
	}
	for _, end := range ends {
		if err := end.Wait(ctx); err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// hasten calls wanted for each unfinished batch. It ends and watches the last that is
// wanted, and returns the point at which that has retired.
func (q *HardwareQueue) hasten(wanted func(*batch) bool) timeline.Point {
	q.Poll()
	end := timeline.Point{Timeline: &q.retired}
	q.retireMu.Lock() // A batch that is being retired is no longer listed, and has yet to free anything.
	q.mu.Lock()
	if retired, stopped := q.retired.Load(); stopped == nil {
		for i, b := range q.unfinished() {
			if wanted(b) {
				end.Value = retired + uint64(i) + 1
			}
		}
	}
	var err error
	if end.Value > q.epoch {
		_, err = q.flush() // If the driver is full, the timer tries again.
	}
	q.mu.Unlock()
	q.retireMu.Unlock()
	if err != nil {
		q.markLost(err)
	} else if end.Value > 0 {
		q.Watch(end.Value)
	}
	return end
}

// notePages records that the batch uses a part of a reservation.
func (b *batch) notePages(pages core.Span) {
	if n := len(b.paged); n == 0 || b.paged[n-1] != pages {
		b.paged = append(b.paged, pages)
	}
}

// mayUse reports whether the batch was given some of those pages, or addresses that could lead to them.
func (b *batch) mayUse(pages core.Span) bool {
	target := pages.Range()
	overlaps := func(s core.Span) bool {
		r := s.Range()
		return r.Address < target.Address+uint64(target.Length) && target.Address < r.Address+uint64(r.Length)
	}
	if b.hasRawPointers || slices.ContainsFunc(b.paged, overlaps) {
		return true
	}
	return slices.ContainsFunc(b.retained, func(r *core.Resource) bool {
		list, ok := r.Object().(*encode.Recording)
		if !ok {
			return false
		}
		for s := range list.Paged {
			if overlaps(s) {
				return true
			}
		}
		return list.HasRawPointers
	})
}
