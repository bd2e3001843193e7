//go:build !unix && !windows

package hostmem

// probe has no system to ask here.
func probe(uintptr) error { return nil }
