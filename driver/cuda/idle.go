package cuda

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/gohal/gohal/internal/base/ffi"
)

// Some of CUDA's calls wait for every kernel of the context, and most of those hold
// up all other calls meanwhile. This file times them, so that a long kernel does not
// stop the whole process.

// streams lists the queues of a context, until their streams are destroyed.
type streams struct {
	mu     sync.Mutex
	queues map[*queue]struct{}
}

func (s *streams) add(q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues == nil {
		s.queues = make(map[*queue]struct{})
	}
	s.queues[q] = struct{}{}
}

func (s *streams) remove(q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.queues, q)
}

// busyQueues returns the queues with unfinished work, each with the signal that will
// follow that work. A lost context has none.
func (p *primary) busyQueues() map[*queue]signal {
	busy := make(map[*queue]signal)
	p.streams.mu.Lock()
	defer p.streams.mu.Unlock()
	_ = p.do(func() error {
		for q := range p.streams.queues {
			if isRunning(&p.api.streamQuery, q.stream) {
				busy[q] = q.semaphore.next()
			}
		}
		return nil
	})
	return busy
}

// isRunning asks a stream or an event whether it has yet to end.
func isRunning(query *entry, handle uintptr) bool {
	return status(query.address.Call(ffi.Int(handle))) == statusNotReady
}

// awaitEarlierWork waits, outside CUDA, for the work that the queues have now. A call
// that waits for the whole GPU then has only later work left to wait for.
func (p *primary) awaitEarlierWork(ctx context.Context) error {
	earlier := p.busyQueues()
	return pollUntil(ctx, func() bool {
		if len(earlier) > 0 {
			busy := p.busyQueues()
			maps.DeleteFunc(earlier, func(q *queue, end signal) bool {
				_, isBusy := busy[q]
				return !isBusy || end.reached()
			})
		}
		return len(earlier) == 0
	})
}

// pollUntil asks less and less often, since sleeping in CUDA cannot be interrupted.
func pollUntil(ctx context.Context, done func() bool) error {
	const shortest, longest = 50 * time.Microsecond, 20 * time.Millisecond
	for pause := shortest; !done(); pause = min(2*pause, longest) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}

// releaseWhenIdle is [primary.release] for calls that wait for the whole GPU. If that is
// busy, a goroutine makes them once it is not.
func (p *primary) releaseWhenIdle(calls func() error) error {
	if p.isIdle() {
		return p.release(calls)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.awaitingIdle = append(p.awaitingIdle, calls); !p.polling {
		p.polling = true
		go p.pollForIdle()
	}
	return nil
}

func (p *primary) isIdle() bool { return len(p.busyQueues()) == 0 }

func (p *primary) pollForIdle() {
	_ = pollUntil(context.Background(), func() bool {
		p.releaseWhile(p.isIdle)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.polling = len(p.awaitingIdle) > 0
		return !p.polling
	})
}

// releaseWhile makes the releases that await an idle GPU, for as long as allowed holds.
func (p *primary) releaseWhile(allowed func() bool) {
	for allowed() {
		p.mu.Lock()
		if len(p.awaitingIdle) == 0 {
			p.mu.Unlock()
			return
		}
		calls := p.awaitingIdle[0]
		p.awaitingIdle[0], p.awaitingIdle = nil, p.awaitingIdle[1:]
		p.mu.Unlock()
		_ = p.release(calls) // Its owner was closed earlier: nobody is left to tell.
	}
}
