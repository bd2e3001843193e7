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
	aql.StoreFence()
	if word == nil {
		word = ffi.At[uint32](uintptr(g.HDPMemFlush))
		aql.Store32(word, 1)
	} else {
		aql.Store32(word, 1)
		aql.Fence() // Unlike a register, the word could be read from the CPU's buffer.
	}
	atomic.LoadUint32(word)
}
