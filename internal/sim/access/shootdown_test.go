package access

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoWindowOutlivesAFlush(t *testing.T) {
	var s Shootdown
	var mapped, flushed, stale atomic.Int64
	var holders sync.WaitGroup
	const last = 200
	for range 3 {
		s.Enter()
		holders.Go(func() {
			defer s.Leave()
			for window := mapped.Load(); window != last; runtime.Gosched() {
				if window < flushed.Load() {
					stale.Add(1)
				}
				if s.Yield() {
					window = mapped.Load()
				}
			}
		})
	}
	for range last {
		next := mapped.Add(1)
		s.Flush()
		flushed.Store(next)
	}
	holders.Wait()
	assert.Zero(t, stale.Load())
}
