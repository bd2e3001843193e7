package rocr

import (
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/aql"
)

// With the newer firmware of an MI300, ROCr 7 lets each queue keep gigabytes of scratch. It does not
// count that as available, but takes it back when the kernel refuses it memory.

// runtimeReclaims is AMD_QUEUE_CAPS_SW_ASYNC_RECLAIM, the bit of a descriptor's Caps that says so.
const runtimeReclaims = 1 << 1

// canReclaimScratch reports whether a request that does not fit should still go to ROCr. That must
// have scratch to take back, no destroyed queue to visit, and no kernel to wait for, since one
// may never end. It needs g.allocating.
func (g *gpu) canReclaimScratch() (can bool) {
	for _, q := range g.queues {
		if q.descriptor.Caps&runtimeReclaims == 0 || atomic.LoadUint32(&q.descriptor.ScratchWave64LaneByteSize) == 0 {
			continue
		}
		if q.mayBeUsingScratch() {
			return false
		}
		can = true
	}
	return can
}

// mayBeUsingScratch relies on the read index, which passes a kernel with scratch only when that has ended.
func (q *queue) mayBeUsingScratch() bool {
	ring := q.Ring()
	for i, end := q.descriptor.ReadIndex.Load(), atomic.LoadUint64(&q.descriptor.WriteIndex); i < end; i++ {
		// An indirect dispatch has no valid header yet. Other packets have other fields there.
		packet := &ring[i%uint64(len(ring))]
		if kind := packet.LoadHeader().Type(); (kind == aql.TypeDispatch || kind == aql.TypeInvalid) && packet.Dispatch().PrivateSegmentSize != 0 {
			return true
		}
	}
	return false
}
