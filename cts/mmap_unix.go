//go:build unix

package cts

import (
	"os"

	"golang.org/x/sys/unix"
)

// mapReadOnly returns a file's first size bytes, in memory that faults if it is written.
func (c *env) mapReadOnly(f *os.File, size int) []byte {
	mapping := must(unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED))
	c.cleanup(func() error { return unix.Munmap(mapping) })
	return mapping
}
