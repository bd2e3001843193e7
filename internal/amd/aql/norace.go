//go:build !race

package aql

// RaceEdge does nothing without the race detector.
func RaceEdge() {}
