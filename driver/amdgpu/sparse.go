package amdgpu

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/hostmem"
)

// zeroPiece is how many zeros one DMA copy moves.
const zeroPiece = 2 << 20

// loadOn loads a code object on one of the device's GPUs.
//
// ROCr builds the whole image in host memory, and keeps it there. So where the runtime
// has DMA, as ROCr does, an image that is mostly zeros is put together on the GPU instead.
func (d *device) loadOn(ctx context.Context, gpu int, object *codeobject.Object) (hsa.Module, error) {
	if err := hostmem.CheckMapping(object.ImageSize); err != nil {
		return nil, err
	}
	if _, noDMA := d.runtime.Info().Missing[hal.CapDMA]; noDMA || !object.Sparse() {
		return d.runtime.Load(d.all[gpu], object.ELF)
	}
	module, err := d.loadSparse(ctx, gpu, object)
	if errors.Is(err, errEngineHeld) { // The host's memory is better spent than its time.
		return d.runtime.Load(d.all[gpu], object.ELF)
	}
	return module, err
}

func (d *device) loadSparse(ctx context.Context, gpu int, object *codeobject.Object) (hsa.Module, error) {
	// The slack aligns the image, and is there when the GPU fetches instructions past its end.
	request := hsa.Request{Pool: hsa.CoarseDevice, GPU: d.all[gpu], Size: int64(object.ImageSize + object.ImageAlign)}
	code, err := d.allocate(request, d.all[gpu:gpu+1])
	if err != nil {
		return nil, fmt.Errorf("loading %d bytes of code and variables: %w", object.ImageSize, err)
	}
	base := (code.Address() + object.ImageAlign - 1) &^ (object.ImageAlign - 1)
	if err = d.copyImage(ctx, gpu, base, object); err == nil {
		err = d.invalidateCode(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, code.Close())
	}
	return hsa.ModuleAt(base, object.Info, code.Close), nil
}

// copyImage clears the image at base, and then writes the parts that the file has.
func (d *device) copyImage(ctx context.Context, gpu int, base uint64, object *codeobject.Object) (err error) {
	stored, size := object.Stored(), uint64(zeroPiece)
	for _, e := range stored {
		size = max(size, e.Size)
	}
	if err := hostmem.Check(int64(size)); err != nil {
		return err
	}
	staging, err := d.allocate(hsa.Request{Pool: hsa.FineHost, GPU: d.all[gpu], Size: int64(size)}, d.all)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staging.Close()) }()
	send := func(offset, size uint64) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return d.CopyDMA(ctx, gpu, hal.Range{Address: base + offset, Length: int64(size)}, hal.Range{Address: staging.Address(), Length: int64(size)})
	}
	clear(staging.Bytes()[:zeroPiece])
	for offset := uint64(0); offset < object.ImageSize; offset += zeroPiece {
		if err := send(offset, min(zeroPiece, object.ImageSize-offset)); err != nil {
			return err
		}
	}
	for _, e := range stored {
		if err := object.LayoutExtent(staging.Bytes(), e, base); err != nil {
			return err
		}
		if err := send(e.Offset, e.Size); err != nil {
			return err
		}
	}
	return nil
}

// invalidateCode empties the instruction caches, which may hold the code that was at an image's
// addresses before. A runtime does that only as part of a load, so this loads the driver's own kernels.
func (d *device) invalidateCode(ctx context.Context) error {
	bundle := blitsFor(d.target)
	e, err := d.load(ctx, hal.Source{Data: bytes.NewReader(bundle), Size: int64(len(bundle))})
	if err != nil {
		return err
	}
	return e.Close()
}
