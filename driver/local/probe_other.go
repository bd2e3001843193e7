//go:build !unix && !windows

package local

// probe has no system to ask here, so only the accounting bounds the heap.
func probe(uintptr) error { return nil }
