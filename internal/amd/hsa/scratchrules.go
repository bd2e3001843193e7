package hsa

import (
	"cmp"
	"os"
	"strconv"
)

// ROCr's limits on scratch, from its flag.h and amd_gpu_agent.h.
const (
	// ScratchPerXCC is the range of addresses that an XCC has for scratch.
	ScratchPerXCC = 4 << 30
	// SmallScratch is what a queue may keep where that cannot be taken back from a running queue.
	SmallScratch = 140 << 20
	// reclaimableScratchPerXCC is what it may keep where firmware allows that.
	reclaimableScratchPerXCC = 3 << 30
)

// ScratchRules are what ROCr's variables say of scratch. A queue keeps scratch up to a limit, and
// more is lent to it for one dispatch.
type ScratchRules struct {
	// Kept is the limit, unless firmware lets scratch be reclaimed.
	Kept uint64
	// Lends says that scratch may be lent, and LimitsWaves that fewer waves may run at once.
	Lends, LimitsWaves bool

	// reclaims allows the use of such firmware. If keptReclaimable is not zero, it is the limit there.
	reclaims        bool
	keptReclaimable uint64
}

// ReadScratchRules reads the variables.
func ReadScratchRules() ScratchRules {
	size := func(name string, otherwise uint64) uint64 {
		if n, err := strconv.ParseUint(os.Getenv(name), 10, 63); err == nil {
			return n
		}
		return otherwise
	}
	lends := os.Getenv("HSA_NO_SCRATCH_RECLAIM") != "1"
	return ScratchRules{
		Kept:            size("HSA_SCRATCH_SINGLE_LIMIT", SmallScratch),
		Lends:           lends,
		LimitsWaves:     lends && os.Getenv("HSA_NO_SCRATCH_THREAD_LIMITER") != "1",
		reclaims:        os.Getenv("HSA_ENABLE_SCRATCH_ASYNC_RECLAIM") != "0",
		keptReclaimable: size("HSA_SCRATCH_SINGLE_LIMIT_ASYNC", 0),
	}
}

// Limit returns the most scratch that a queue keeps on a GPU of so many XCCs.
func (r ScratchRules) Limit(xccs uint64, firmwareReclaims bool) uint64 {
	limit := r.Kept
	switch {
	case !r.Lends:
		limit = xccs * ScratchPerXCC
	case firmwareReclaims && r.reclaims:
		limit = cmp.Or(r.keptReclaimable, xccs*reclaimableScratchPerXCC)
	}
	return min(limit, xccs*ScratchPerXCC-1) // An XCC's share must fit in 32 bits.
}
