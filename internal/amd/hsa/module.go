package hsa

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
)

// ModuleAt returns the module of a code object whose image has been put at base. Closing it calls free.
func ModuleAt(base uint64, info *codeobject.Info, free func() error) Module {
	m := &placedModule{base: base, info: info, free: free, kernels: make(map[string]uint64, len(info.Kernels))}
	for i := range info.Kernels {
		m.kernels[info.Kernels[i].Symbol] = info.Kernels[i].DescriptorOffset
	}
	return m
}

type placedModule struct {
	base uint64
	info *codeobject.Info
	free func() error
	// kernels holds the offsets of descriptors, by symbol.
	kernels map[string]uint64
}

func (m *placedModule) Kernel(symbol string) (uint64, error) {
	offset, ok := m.kernels[symbol]
	if !ok {
		return 0, fmt.Errorf("%w: kernel %q", hal.ErrNotFound, symbol)
	}
	return m.base + offset, nil
}

func (m *placedModule) Variable(symbol string) (address uint64, size int64, err error) {
	global := m.info.Global(symbol)
	if global == nil {
		return 0, 0, fmt.Errorf("%w: variable %q", hal.ErrNotFound, symbol)
	}
	return m.base + global.Offset, int64(global.Size), nil
}

func (m *placedModule) Close() error { return m.free() }
