package amdgpu

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// kernargPools holds the values of the option kernargs, other than its default.
var kernargPools = map[string]hsa.Pool{"device": hsa.KernargDevice, "host": hsa.CoarseHost, "uncached": hsa.KernargHost}

// placement says where a GPU's kernel arguments lie: those of single launches, and those of programs.
type placement struct{ launches, programs hsa.Pool }

// placeKernargs chooses as HIP does. Every wave reads its arguments before it can start, and
// VRAM answers microseconds sooner than host memory. But the host must then flush its writes, which
// a program needs only once.
func (d *device) placeKernargs(g *gpu) (placement, error) {
	pool, chosen := kernargPools[d.options.kernargs]
	switch {
	case chosen && pool == hsa.KernargDevice && !g.CoarseHostAccess:
		return placement{}, &hal.UnsupportedError{Feature: fmt.Sprintf("kernargs=device on the GPU at %s", g.PCI), Need: "a large (resizable) BAR"}
	case chosen:
		return placement{pool, pool}, nil
	case g.CoarseHostAccess && d.chip.DeviceKernargs:
		return placement{hsa.KernargDevice, hsa.KernargDevice}, nil
	case g.CoarseHostAccess && d.chip.HDPFlush && !g.Unified:
		return placement{hsa.CoarseHost, hsa.KernargDevice}, nil
	}
	return placement{hsa.CoarseHost, hsa.CoarseHost}, nil
}

// kernargMemory is memory for kernel arguments. The host only writes it: a read could cross the bus.
type kernargMemory struct {
	hsa.Memory
	// flush has the bit of the GPU that must be flushed after a write, if any.
	flush uint64
}

func (d *device) allocateKernargs(gpu int, pool hsa.Pool, size int64) (m kernargMemory, err error) {
	g := &d.gpus[gpu]
	request, own := hsa.Request{Pool: pool, GPU: g.index, Size: size}, []int{g.index}
	if pool == hsa.KernargDevice {
		m.flush = 1 << gpu
		m.Memory, err = d.allocateMapped(g, request, own)
	} else {
		m.Memory, err = d.allocate(request, own)
	}
	return m, err
}
