//go:build !amd64

package aql

import "sync/atomic"

// Store64 is a release store that suits device registers such as doorbells.
func Store64(p *uint64, v uint64) { atomic.StoreUint64(p, v) }

// Store32 is [Store64] for 32 bits.
func Store32(p *uint32, v uint32) { atomic.StoreUint32(p, v) }

// StoreFence completes all earlier stores before any later one.
func StoreFence() { Fence() }

// Fence completes all earlier stores before any later access.
func Fence() { fenced.Add(1) }

var fenced atomic.Uint32

func storeThree(p *uint64, v uint64, q *uint32, w uint32, r *uint64, x uint64) {
	Store64(p, v)
	Store32(q, w)
	Store64(r, x)
}
