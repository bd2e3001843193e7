package amdgpu

import (
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/codeobject/debuginfo"
)

// source is what a module's file says of its kernels' source. Few programs ever ask, so
// nothing is kept from loading: the code object is read again.
type source struct {
	entry *container.Entry

	mu   sync.Mutex
	file *debuginfo.File // nil until it is needed
}

// read returns the debugging information, which is empty if the file can no longer be read. mu is held.
func (s *source) read() *debuginfo.File {
	if s.file == nil {
		s.file = new(debuginfo.File)
		if object, err := s.entry.Load(); err == nil {
			s.file = debuginfo.Read(object.ELF)
		}
	}
	return s.file
}

// Frames implements [hsa.Function].
func (k *kernel) Frames(offset int64) []hal.SourceFrame {
	k.source.mu.Lock()
	defer k.source.mu.Unlock()
	return k.source.read().Frames(k.metadata.EntryOffset + uint64(offset))
}
