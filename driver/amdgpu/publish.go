package amdgpu

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/internal/amd/aql"
)

// A packet whose arguments lie in VRAM can be published only after a flush, which keeps the
// host waiting for a microsecond or more. A GPU with a backlog does not need the packet yet, so
// the queue holds it, and one flush serves many. The GPU stops at an invalid header, so only
// the first held packet's is kept back.
const (
	// minBacklog is the fewest packets that the GPU must have yet to start.
	minBacklog = 4
	// The queue holds at most holdFactor times the backlog, and at most maxHeld packets.
	holdFactor, maxHeld = 4, 256
	// maxHoldTime bounds how long the watcher polls for one hold.
	maxHoldTime = time.Millisecond
	// A nap takes up to napTime, with Linux's slack. No GPU gets through napBacklog packets in
	// that time. With fewer, the watcher spins for as long before it naps.
	napTime, napBacklog = 80 * time.Microsecond, 48
)

// hold is the state of a queue's unpublished packets.
type hold struct {
	// published counts the packets that the GPU was given, and header belongs to the next one.
	published uint64
	header    aql.Header
	// limit is the count of written packets that ends the hold, or zero if there is no hold.
	limit uint64
	// from is published during a hold, and otherwise zero. It may be read without the lock.
	from atomic.Uint64
	// watching is set while the watcher runs.
	watching bool
	watcher  sync.WaitGroup
}

// commit ends the latest slot. The GPU may take a packet the moment its header is valid,
// doorbell or not, so the header goes last, and the first one waits for publish.
func (q *queue) commit(slot *aql.Packet, header aql.Header) {
	if q.written-1 == q.hold.published {
		q.hold.header = header
	} else {
		slot.Publish(header)
	}
}

// publishOrHold ends a submission that has written packets. mu is held.
func (q *queue) publishOrHold() {
	h := &q.hold
	if q.unflushed != 0 && h.limit == 0 {
		q.startHold()
	}
	if q.written >= h.limit {
		q.publish()
	}
}

// startHold starts one if the GPU is behind. mu is held.
func (q *queue) startHold() {
	h := &q.hold
	if h.published-q.read < minBacklog {
		return
	}
	q.read = q.descriptor.ReadIndex.Load()
	backlog := h.published - q.read
	limit := h.published + min(holdFactor*backlog, maxHeld)
	if backlog < minBacklog || q.written >= limit {
		return
	}
	h.limit = limit
	h.from.Store(h.published)
	if !h.watching {
		h.watching = true
		h.watcher.Go(q.watchHolds)
	}
}

// publish gives the GPU all that has been written. mu is held.
func (q *queue) publish() {
	h := &q.hold
	if q.unflushed != 0 {
		q.device.flushHostWrites(q.unflushed)
		q.unflushed = 0
	}
	if first := &q.ring[h.published%ringPackets]; q.doorbell != nil {
		q.descriptor.Submit(first, h.header, q.written, q.doorbell)
	} else {
		q.descriptor.SetWriteIndex(q.written)
		first.Publish(h.header)
		q.hardware.Doorbell(q.written - 1)
	}
	h.published = q.written
	if h.limit != 0 {
		h.end()
	}
}

func (h *hold) end() {
	h.limit = 0
	h.from.Store(0)
}

// publishHeld ends a hold, if there is one. Any goroutine may call it.
func (q *queue) publishHeld() {
	if q.hold.from.Load() == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.hold.limit != 0 {
		q.publish()
	}
}

// dropHeld ends a hold without publishing, and waits for the watcher.
func (q *queue) dropHeld() {
	q.mu.Lock()
	q.hold.end()
	q.mu.Unlock()
	q.hold.watcher.Wait()
}

// watchHolds publishes held packets when the GPU is about to need them, since the next
// submission may never come. It returns when nothing has been held for a while.
//
// The read index can lag, so a backlog may seem longer than it is. That is why a nap is
// always short.
func (q *queue) watchHolds() {
	var watched uint64
	since := time.Now()
	for {
		from := q.hold.from.Load()
		if from != watched {
			watched, since = from, time.Now()
		}
		age, backlog := time.Since(since), int64(from-q.descriptor.ReadIndex.Load())
		switch {
		case from == 0 && age > napTime:
			if stopped := q.stopWatching(); stopped {
				return
			}
		case from != 0 && (backlog < minBacklog || age > maxHoldTime):
			q.publishHeld()
		case backlog < napBacklog && age <= napTime:
			runtime.Gosched()
		default:
			nap()
		}
	}
}

func (q *queue) stopWatching() (stopped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hold.watching = q.hold.limit != 0
	return !q.hold.watching
}
