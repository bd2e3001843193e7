//go:build !linux

package hostmem

// checkMapping allows everything: only on Linux does a driver make mappings of its own.
func checkMapping(uint64, claimant) error { return nil }
