package amdgpu

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

// aperture is the window through which the host writes to one GPU's memory.
type aperture struct {
	// hostVisible counts the application's allocations that lie in it.
	hostVisible atomic.Int64

	mu sync.Mutex // guards the making of page
	// page holds word, which a flush reads back where the GPU has no register for that.
	page hsa.Memory
	word *uint32
}

// allocateMapped returns memory of g that the host can write, and makes sure that its writes can be flushed.
func (d *device) allocateMapped(g *gpu, request hsa.Request, gpus []int) (hsa.Memory, error) {
	a := &g.aperture
	a.mu.Lock()
	defer a.mu.Unlock()
	if hasRegister := g.HDPMemFlush != 0 && d.chip.HDPFlush; !hasRegister && a.page == nil {
		page, err := d.runtime.Allocate(hsa.Request{Pool: hsa.KernargDevice, GPU: g.index, Size: kfd.PageSize})
		if err != nil {
			return nil, err
		}
		a.page, a.word = page, ffi.At[uint32](uintptr(page.Address()))
	}
	return d.allocate(request, gpus)
}

func (a *aperture) close() error {
	if a.page == nil {
		return nil
	}
	return a.page.Close()
}

// withHostVisible returns those of a set of GPUs that have host-visible memory which reader can access.
func (d *device) withHostVisible(gpus uint64, reader int) (found uint64) {
	for i := range d.gpus {
		if g := &d.gpus[i]; gpus&(1<<i) != 0 && (i == reader || g.Peers&(1<<reader) != 0) && g.aperture.hostVisible.Load() != 0 {
			found |= 1 << i
		}
	}
	return found
}

// flushHostWrites flushes a set of GPUs, each of which has memory from allocateMapped.
func (d *device) flushHostWrites(gpus uint64) {
	for ; gpus != 0; gpus &= gpus - 1 {
		g := &d.gpus[bits.TrailingZeros64(gpus)]
		d.runtime.FlushHostWrites(g.index, g.aperture.word)
		d.busReads.Add(1)
	}
}

// BusReads counts the times that the driver has read from a GPU across the bus.
func (d *device) BusReads() uint64 { return d.busReads.Load() }
