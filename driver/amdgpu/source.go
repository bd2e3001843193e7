package amdgpu

import (
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/codeobject/debuginfo"
)

// source is what a module's file says of its kernels' source. Few programs ever ask, so
// nothing is kept from loading: the code object is read again.
type source struct {
	entry    *container.Entry
	hasDWARF bool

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

// DeclaredParams implements [hsa.Function].
func (k *kernel) DeclaredParams() []debuginfo.Param {
	params := make([]debuginfo.Param, len(k.info.Params))
	for i, p := range k.info.Params {
		params[i] = debuginfo.Param{Name: p.Name, Type: p.Type, Class: debuginfo.ClassOf(p.Type)}
	}
	for _, declared := range [][]debuginfo.Param{k.source.params(k.metadata), debuginfo.MangledParams(k.metadata.Name)} {
		// A compiler may leave out a parameter that is empty, and then the lists cannot be matched.
		for i := 0; i < len(params) && len(declared) == len(params); i++ {
			if params[i].Class == debuginfo.Other && declared[i].Class != debuginfo.Other {
				params[i] = declared[i]
			}
		}
	}
	return params
}

func (s *source) params(kernel *codeobject.Kernel) []debuginfo.Param {
	if !s.hasDWARF {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.read().Params(kernel.EntryOffset)
}
