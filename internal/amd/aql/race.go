//go:build race

package aql

import "sync/atomic"

var raceToken atomic.Uint32

// RaceEdge shows the race detector an ordering that it cannot see, because it
// ignores atomics on memory outside the Go heap.
func RaceEdge() { raceToken.Add(1) }
