//go:build !race

package shim

// skipDestructors has nothing to do: Go ends the process without running those of C.
func skipDestructors() error { return nil }
