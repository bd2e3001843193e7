package amdgpu

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/target"
)

// Inflating the code of all chips would add a quarter to the time from Open to a first kernel.
//go:generate go run ../../internal/devtools/kernelgen -targets all -bundle -compress=false -o kernels/blit.hipfb kernels/blit.cl
//go:generate go run ../../internal/devtools/kernelgen -targets gfx9-4-generic,gfx10-3-generic,gfx11-generic,gfx12-generic -bundle -compress=false -o kernels/blit.generic.hipfb kernels/blit.cl -mcode-object-version=6 -w

var (
	//go:embed kernels/blit.hipfb
	blitBundle []byte
	// genericBlitBundle is for the chips that are newer than our compilers.
	//go:embed kernels/blit.generic.hipfb
	genericBlitBundle []byte
)

func blitsFor(id target.ID) []byte {
	if id.Processor.Chip().LLVM == 0 {
		return genericBlitBundle
	}
	return blitBundle
}

// blits loads the driver's own kernels with the application's first executable, or when they are first needed.
type blits struct {
	mu     sync.Mutex
	loaded atomic.Pointer[blitKernels]
}

type blitKernels struct {
	executable                                *executable
	fill, copy, copyRect, indirect, startGrid *kernel
}

func (b *blits) load(d *device) (*blitKernels, error) {
	if loaded := b.loaded.Load(); loaded != nil {
		return loaded, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if loaded := b.loaded.Load(); loaded != nil {
		return loaded, nil
	}
	bundle := blitsFor(d.target)
	e, err := d.load(context.Background(), hal.Source{Data: bytes.NewReader(bundle), Size: int64(len(bundle))})
	if err != nil {
		return nil, fmt.Errorf("loading the driver's own kernels: %w", err)
	}
	k := &blitKernels{executable: e}
	for name, into := range map[string]**kernel{
		"fill": &k.fill, "copy": &k.copy, "copy_rect": &k.copyRect, "launch_indirect": &k.indirect, "start_grid": &k.startGrid,
	} {
		if *into, err = e.kernel(name); err != nil {
			return nil, errors.Join(err, e.Close())
		}
	}
	b.loaded.Store(k)
	return k, nil
}

func (b *blits) close() error {
	if loaded := b.loaded.Load(); loaded != nil {
		return loaded.executable.Close()
	}
	return nil
}

const (
	// wordBytes is the size of each of the kernels' arguments, and
	// vectorBytes what a thread moves at a time.
	wordBytes   = 8
	vectorBytes = 16
	// A workgroup is one wavefront for a small job, and four otherwise.
	smallGroup, largeGroup = 64, 256
	// groupsPerComputeUnit is enough to hide memory latency. Threads loop for the rest.
	groupsPerComputeUnit = 8
)

func (p *program) addTransfer(c *hal.Command, header aql.Header) error {
	kernels, err := p.device.blits.load(p.device)
	if err != nil {
		return err
	}
	length := uint64(c.Target.Length)
	size, threads := p.blitShape(length / vectorBytes)
	var at uint32
	switch c.Op {
	case hal.OpFill:
		at = p.addBlit(kernels.fill, size, threads, header)
		p.putWords(at, 1, uint64(c.Pattern), length, size, threads)
	case hal.OpCopy:
		at = p.addBlit(kernels.copy, size, threads, header)
		p.putRange(at+wordBytes, &c.Source)
		p.putWords(at, 2, length, size, threads)
	case hal.OpUpdate:
		// The data travels with the arguments.
		data := p.reserveArgs(uint32(length), vectorBytes)
		copy(p.args[data:], c.Data)
		at = p.addBlit(kernels.copy, size, threads, header)
		p.links = append(p.links, link{at: at + wordBytes, kind: linkArgs, value: data})
		p.putWords(at, 2, length, size, threads)
	case hal.OpCopyRect:
		r := &c.Rect
		perRow := ceilPowerOfTwo(uint64(r.Width+vectorBytes-1) / vectorBytes)
		size, threads = p.blitShape(perRow * uint64(r.Rows))
		threads = ceilPowerOfTwo(threads)
		at = p.addBlit(kernels.copyRect, size, threads, header)
		p.putRange(at+wordBytes, &c.Source)
		p.putWords(at, 2, uint64(r.Width), uint64(r.Rows), uint64(r.TargetPitch), uint64(r.SourcePitch),
			uint64(bits.TrailingZeros64(min(perRow, threads))), size, threads)
	default:
		return &hal.UnsupportedError{Feature: fmt.Sprintf("the command %v", c.Op)}
	}
	p.putRange(at, &c.Target)
	return nil
}

func ceilPowerOfTwo(n uint64) uint64 { return 1 << bits.Len64(n-1) }

// blitShape returns the workgroup size and the number of threads for moving so many vectors.
func (p *program) blitShape(vectors uint64) (size, threads uint64) {
	if vectors <= smallGroup {
		return smallGroup, smallGroup
	}
	most := uint64(p.device.gpus[p.gpu].ComputeUnits) * groupsPerComputeUnit
	return largeGroup, min((vectors+largeGroup-1)/largeGroup, most) * largeGroup
}

// addBlit appends a dispatch of one of the driver's kernels, and returns the
// offset of its arguments.
func (p *program) addBlit(k *kernel, size, threads uint64, header aql.Header) uint32 {
	at := p.reserveArgs(k.argumentBytes, k.argumentAlign)
	launch := hal.Launch{Groups: [3]uint32{uint32(threads / size), 1, 1}, Size: [3]uint32{uint32(size), 1, 1}, Dimensions: 1}
	p.addDispatch(k, &launch, at, header)
	return at
}

// putWords sets a kernel's arguments from number first on.
func (p *program) putWords(at, first uint32, words ...uint64) {
	for i, word := range words {
		p.put(at+(first+uint32(i))*wordBytes, word)
	}
}
