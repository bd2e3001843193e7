//go:build !unix

package cts

import "os"

// mapReadOnly returns a file's first size bytes, as a copy for want of mmap.
func (c *env) mapReadOnly(f *os.File, size int) []byte {
	c.note("the file was read into memory, not mapped")
	data := make([]byte, size)
	must(f.ReadAt(data, 0))
	return data
}
