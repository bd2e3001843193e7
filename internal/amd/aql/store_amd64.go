package aql

// Store64 is a release store that suits device registers such as doorbells.
// On amd64 sync/atomic stores with XCHG, which also reads, and locks the bus.
//
//go:noescape
func Store64(p *uint64, v uint64)

// Store32 is [Store64] for 32 bits.
//
//go:noescape
func Store32(p *uint32, v uint32)

// StoreFence completes all earlier stores before any later one, even those to write-combined
// memory, which ordinary stores can overtake.
func StoreFence()

// Fence is [StoreFence] for later loads too. It is slower.
func Fence()

// storeThree makes three such stores in order, for the price of one call.
//
//go:noescape
func storeThree(p *uint64, v uint64, q *uint32, w uint32, r *uint64, x uint64)
