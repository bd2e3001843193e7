package alloc

import (
	"context"
	"slices"
	"sync"
)

// rangeLock is a readers-writer lock on ranges, whose waits end with a context. A
// waiting writer blocks no reader, so readers may take several ranges in any order.
type rangeLock struct {
	mu   sync.Mutex
	held []*lockedRange
}

type lockedRange struct {
	start, end int64
	exclusive  bool
	unlocked   chan struct{}
}

func (l *rangeLock) lock(ctx context.Context, offset, length int64, exclusive bool) (unlock func(), err error) {
	r := &lockedRange{start: offset, end: offset + length, exclusive: exclusive, unlocked: make(chan struct{})}
	for conflict := l.try(r); conflict != nil; conflict = l.try(r) {
		select {
		case <-conflict.unlocked:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.held = slices.DeleteFunc(l.held, func(other *lockedRange) bool { return other == r })
		close(r.unlocked)
	}, nil
}

// try locks r, or returns a range that is in its way.
func (l *rangeLock) try(r *lockedRange) *lockedRange {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, other := range l.held {
		if (r.exclusive || other.exclusive) && r.start < other.end && other.start < r.end {
			return other
		}
	}
	l.held = append(l.held, r)
	return nil
}
