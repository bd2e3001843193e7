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
	"github.com/gohal/gohal/internal/base/hostmem"
)

// prefetchPadding follows all code, as a GPU fetches instructions well ahead of a wave.
const prefetchPadding = kfd.PageSize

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
	return hsa.ModuleAt(code.address(), object.Info, code.free), nil
}

// fill puts object's image into code.
func (s *session) fill(gpu int, code *block, object *codeobject.Object) (err error) {
	s.loaders[gpu].enter()
	defer func() { err = errors.Join(err, s.loaders[gpu].leave()) }()
	if err := code.grant(s.devices[gpu]); err != nil {
		return err
	}
	extents := []codeobject.Extent{object.Whole()}
	if object.Sparse() {
		switch err := s.clear(s.devices[gpu], code); {
		case err == nil:
			extents = object.Stored()
		case !errors.Is(err, errNoDMA):
			return err
		}
	}
	for _, e := range extents {
		if err := s.fillExtent(gpu, code, object, e); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) fillExtent(gpu int, code *block, object *codeobject.Object, e codeobject.Extent) (err error) {
	if err := hostmem.Check(int64(e.Size)); err != nil {
		return err
	}
	staging, err := s.allocateFor(uploadHeaderSize+alignUp(e.Size, copyUnit), uncachedMemory, s.devices[gpu])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staging.free()) }()
	if err := object.LayoutExtent(staging.bytes()[uploadHeaderSize:], e, code.address()); err != nil {
		return err
	}
	return s.loaders[gpu].upload(s, gpu, code.address()+e.Offset, staging, e.Size)
}
