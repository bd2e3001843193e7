package cp

import (
	"slices"
	"sync/atomic"
	"time"
)

// quietTime is how long a stalled machine is given for work that the host has yet to submit,
// and of which nothing can be known: a copy to the word that a kernel polls, for one.
const quietTime = 2 * time.Second

// activity is what the watchdogs of other queues need to know of a queue.
type activity struct {
	working atomic.Bool // on a kernel or a copy
	stalled atomic.Bool // that kernel waits, and only work on a GPU can end the wait
}

// watchdog implements [isa.Watchdog] for one dispatch.
type watchdog struct {
	queue    *Queue
	dispatch *dispatch

	quietSince time.Time // or zero
	batches    uint64    // the system's count at that time
}

// Stalled reports whether only GPUs can write the memory, and all their queues have long been idle or stalled too.
func (w *watchdog) Stalled(addresses []uint64) bool {
	if slices.ContainsFunc(addresses, w.hostMayWrite) {
		w.Resumed()
		return false
	}
	w.queue.activity.stalled.Store(true)
	system := w.queue.gpu.system
	busy := slices.ContainsFunc(*system.queues.Load(), func(q *Queue) bool {
		return q.activity.working.Load() && !q.activity.stalled.Load()
	})
	if batches := system.batches.Load(); busy || batches != w.batches || w.quietSince.IsZero() {
		w.quietSince, w.batches = time.Now(), batches
	}
	return time.Since(w.quietSince) >= quietTime
}

// Resumed implements [isa.Watchdog].
func (w *watchdog) Resumed() {
	w.queue.activity.stalled.Store(false)
	w.quietSince = time.Time{}
}

// hostMayWrite reports whether a CPU or another process can reach addr. The arguments and the packet must not change.
func (w *watchdog) hostMayWrite(addr uint64) bool {
	l := &w.dispatch.launch
	if addr-l.Kernarg < uint64(len(w.dispatch.args)) || addr-l.Packet < packetSize {
		return false
	}
	m := w.queue.gpu.Space.Find(addr)
	return m == nil || m.Memory.Shared()
}
