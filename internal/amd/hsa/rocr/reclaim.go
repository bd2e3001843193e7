package rocr

import (
	"errors"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// runtimeReclaims is AMD_QUEUE_CAPS_SW_ASYNC_RECLAIM, a bit of a descriptor's Caps.
const runtimeReclaims = 1 << 1

// reclaimable reports whether ROCr takes the queue's scratch back when the kernel refuses it memory.
// ROCr 7 does with the newer firmware of an MI300, and so lets each queue keep gigabytes.
func (q *queue) reclaimable() bool { return q.descriptor.Caps&runtimeReclaims != 0 }

// trim has ROCr free its caches, by asking for more than the kernel has. It does nothing if ROCr
// would visit a destroyed queue, or wait for a kernel, which may never end. It needs the ledger's lock.
func (s *session) trim(g *gpu) error {
	if g.lostQueue.Load() {
		return nil
	}
	thaw := g.ledger.Freeze()
	defer thaw()
	free := s.withoutCaches(g)
	cached := s.withCaches(g) != free
	for _, q := range g.queues {
		if q.reclaimable() && !q.account.Idle() {
			return nil
		}
		cached = cached || q.reclaimable() && q.account.Held() > 0
	}
	if !cached {
		return nil
	}
	address, err := s.allocate(g.coarse, min(max(free, 0)+2*blockSize, g.Memory), s.executableFlag())
	if errors.Is(err, hal.ErrOutOfMemory) {
		return nil
	} else if err != nil {
		return err
	}
	return s.api.free.do(ffi.Int(address))
}
