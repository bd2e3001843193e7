//go:build linux

package native

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/amd/target"
)

// prefetchPadding follows all code, as a GPU fetches instructions well ahead of a wave.
const prefetchPadding = kfd.PageSize

type module struct {
	code *block
	info *codeobject.Info
	// kernels holds the offsets of descriptors, by symbol.
	kernels map[string]uint64
}

func (s *session) Load(gpu int, image []byte) (hsa.Module, error) {
	d, err := s.device(gpu)
	if err != nil {
		return nil, err
	}
	object, err := codeobject.Parse(image)
	if err != nil {
		return nil, err
	}
	if id, err := target.Parse(s.gpus[gpu].Target); err != nil || !object.Target.RunsOn(id) {
		return nil, fmt.Errorf("%w: the code is for %v, and the GPU is %s", hal.ErrIncompatible, object.Target, s.gpus[gpu].Target)
	}
	addresses, err := reserve(object.ImageSize+prefetchPadding, max(object.ImageAlign, kfd.PageSize))
	if err != nil {
		return nil, err
	}
	code, err := s.allocateAt(addresses, d, deviceMemory)
	if err == nil {
		if err = s.fill(gpu, code, object); err != nil {
			err = errors.Join(err, code.free())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("load %d bytes of code: %w", object.ImageSize, err)
	}
	m := &module{code: code, info: object.Info, kernels: make(map[string]uint64, len(object.Kernels))}
	for i := range object.Kernels {
		m.kernels[object.Kernels[i].Symbol] = object.Kernels[i].DescriptorOffset
	}
	return m, nil
}

// fill puts object's image into code.
func (s *session) fill(gpu int, code *block, object *codeobject.Object) (err error) {
	if err := code.grant(s.devices[gpu]); err != nil {
		return err
	}
	staging, err := s.allocateFor(uploadHeaderSize+alignUp(object.ImageSize, copyUnit), uncachedMemory, s.devices[gpu])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staging.free()) }()
	if err := object.Layout(staging.bytes()[uploadHeaderSize:], code.address()); err != nil {
		return err
	}
	return s.loaders[gpu].upload(s, gpu, code.address(), staging, object.ImageSize)
}

func (m *module) Kernel(symbol string) (uint64, error) {
	offset, ok := m.kernels[symbol]
	if !ok {
		return 0, fmt.Errorf("%w: kernel %q", hal.ErrNotFound, symbol)
	}
	return m.code.address() + offset, nil
}

func (m *module) Variable(symbol string) (address uint64, size int64, err error) {
	global := m.info.Global(symbol)
	if global == nil {
		return 0, 0, fmt.Errorf("%w: variable %q", hal.ErrNotFound, symbol)
	}
	return m.code.address() + global.Offset, int64(global.Size), nil
}

func (m *module) Close() error { return m.code.free() }
