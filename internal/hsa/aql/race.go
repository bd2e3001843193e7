//go:build race

package aql

import "sync/atomic"

var raceToken atomic.Uint32

// raceEdge shows the race detector an ordering that it cannot see, because it
// ignores atomics on memory outside the Go heap.
func raceEdge() { raceToken.Add(1) }
