package hsa

import (
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/base/ffi"
)

// FlushHostWrites brings the host's writes to the GPU's memory all the way there. They can
// linger in the CPU's write-combining buffers and in the GPU's host data path (HDP), and no
// fence of a packet reaches either.
//
// It writes to the HDP's flush register, or else to word, which lies in the GPU's memory, and
// reads that back. A read cannot pass earlier writes, and costs a round trip across the bus.
func (g *GPU) FlushHostWrites(word *uint32) {
	if word == nil {
		word = ffi.At[uint32](uintptr(g.HDPMemFlush))
	}
	aql.Fence()
	aql.Store32(word, 1)
	aql.Fence()
	atomic.LoadUint32(word)
}
