package local

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

// Waking a thread takes tens of microseconds, which is longer than many kernels
// run. So a goroutine that runs out of work spins for a while, in case more comes.
const (
	lingerTime    = 100 * time.Microsecond
	pollsPerYield = 4096
	// maxYields ends the spinning where the clock stands still, as in testing/synctest.
	maxYields = 128
)

// helpers is a queue's goroutines that have no work. One at a time is called for.
type helpers struct {
	start func() // a new goroutine's body, bound once so that starting it allocates nothing

	_      cpu.CacheLinePad
	called atomic.Bool
	idle   atomic.Int32 // goroutines in await
	_      cpu.CacheLinePad
	yields atomic.Uint32 // since the last call
}

// call makes one call of await return true. It adds nothing to a call that is unanswered.
func (h *helpers) call() {
	h.yields.Store(0)
	if h.called.CompareAndSwap(false, true) && h.idle.Load() == 0 {
		go h.start()
	}
}

// yield offers the caller's thread to the goroutine that was called for. If that
// does not come, the system may have paused its thread, so another is started.
func (h *helpers) yield() {
	const patience = 16
	if h.yields.Add(1) == patience {
		go h.start()
	}
	runtime.Gosched()
}

// await reports whether the goroutine was called for in time.
func (h *helpers) await() bool {
	for start := time.Now(); ; {
		h.idle.Add(1)
		seen := h.spin(start)
		// It answers only once it is no longer counted, so that no call counts on it in vain.
		h.idle.Add(-1)
		if h.called.CompareAndSwap(true, false) {
			return true
		}
		if !seen || time.Since(start) > lingerTime {
			return false
		}
	}
}

// spin reports whether it saw a call, which another goroutine may be first to answer.
func (h *helpers) spin(start time.Time) bool {
	for range maxYields {
		// It yields first, since whoever waits for the last work may have lent it this thread.
		if !h.called.Load() {
			runtime.Gosched()
		}
		for range pollsPerYield {
			if h.called.Load() {
				return true
			}
		}
		if time.Since(start) > lingerTime {
			break
		}
	}
	return false
}
