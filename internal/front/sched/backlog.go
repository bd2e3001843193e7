package sched

import (
	"context"
	"sync"
	"sync/atomic"
)

// backlog holds the parked operations of a queue that have been woken. One goroutine
// works through them. It stays until the queue stops, since a chain of operations empties
// the backlog after each, and a new goroutine would have to grow its stack every time.
type backlog struct {
	busy atomic.Bool

	mu    sync.Mutex
	woken []*parked
	// more wakes the goroutine. It is nil if there is none.
	more chan struct{}
	// emptied, unless it is nil, is closed when busy is next cleared.
	emptied chan struct{}
}

// add adds an operation to the backlog of a queue, whose stopping closes stopped.
func (b *backlog) add(p *parked, stopped <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.woken = append(b.woken, p)
	if b.busy.Load() {
		return
	}
	b.busy.Store(true)
	if b.more == nil {
		b.more = make(chan struct{}, 1)
		go b.work(b.more, stopped)
	}
	b.more <- struct{}{}
}

func (b *backlog) work(more, stopped <-chan struct{}) {
	for {
		select {
		case <-more:
		case <-stopped:
			if left := b.leave(); left {
				return
			}
			<-more
		}
		for taken := b.take(); taken != nil; taken = b.take() {
			for i, p := range taken {
				p.issue()
				taken[i] = nil
			}
		}
	}
}

// leave gives up the goroutine's place, unless more has been added.
func (b *backlog) leave() (left bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.busy.Load() {
		return false
	}
	b.more = nil
	return true
}

func (b *backlog) take() []*parked {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.woken
	b.woken = nil
	if taken == nil {
		b.busy.Store(false)
		if b.emptied != nil {
			close(b.emptied)
			b.emptied = nil
		}
	}
	return taken
}

// wait blocks until the backlog has been empty, or ctx is done.
func (b *backlog) wait(ctx context.Context) {
	b.mu.Lock()
	if b.emptied == nil && b.busy.Load() {
		b.emptied = make(chan struct{})
	}
	emptied := b.emptied
	b.mu.Unlock()
	if emptied == nil {
		return
	}
	select {
	case <-emptied:
	case <-ctx.Done():
	}
}
