package alloc

import (
	"context"
	"log/slog"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/pool"
)

// allocation is memory that the device allocated.
type allocation struct {
	core.Memory
	heap *heap
	// block is the memory, if it is pooled.
	block *pool.Block[core.Memory]
}

// Allocate returns new, open memory.
func (a *Allocator) Allocate(ctx context.Context, request hal.Allocation, name string, lifetime core.Lifetime) (*core.Memory, error) {
	m := new(allocation)
	if err := a.describe(m, request, name); err != nil {
		return nil, err
	}
	if err := a.device.Register(&m.Resource, m, lifetime); err != nil {
		return nil, err
	}
	if request.Size > 0 {
		err := m.tryAllocate()
		if err != nil {
			err = a.retry(ctx, request, err, m.tryAllocate)
		}
		if err != nil {
			return nil, m.Abandon(err)
		}
	}
	m.Release()
	return &m.Memory, nil
}

// describe checks a request, and fills in all of m except where it lies.
func (a *Allocator) describe(m *allocation, request hal.Allocation, name string) error {
	if err := a.Check(request); err != nil {
		return err
	}
	if err := a.fits(request); err != nil {
		return err
	}
	m.Describe(a.device, request)
	m.Name, m.heap = name, a.heapOf(request)
	return nil
}

func (m *allocation) request() hal.Allocation {
	return hal.Allocation{Size: m.Whole.Length, Type: m.Type, Flags: m.Flags, GPU: m.GPU}
}

// pooled reports whether m may be cut from a slab. Shareable memory may not: another
// process would see its neighbours, and could keep it mapped after it is reused.
func (m *allocation) pooled() bool { return m.Flags&hal.Shareable == 0 && !m.Device().Info.Unpooled }

func (m *allocation) tryAllocate() error {
	h := m.heap
	if m.pooled() {
		block, err := h.pool.Allocate(m.Whole.Length, nil)
		if err == nil {
			m.take(block)
			h.count(&m.Memory)
		}
		return err
	}
	buffer, err := h.allocator.fromDriver(m.request())
	if err != nil {
		return err
	}
	m.SetBase(buffer, 0)
	h.account.dedicated.Add(buffer.Size())
	h.count(&m.Memory)
	h.allocator.index(&m.Memory)
	return nil
}

func (m *allocation) take(block *pool.Block[core.Memory]) {
	m.block = block
	m.SetBase(block.Buffer(), block.Offset())
	block.SetOwner(&m.Memory)
}

// count adds m to the statistics, unless it is the front's own, such as staging memory.
func (h *heap) count(m *core.Memory) {
	if m.Lifetime() != core.Internal {
		h.account.add(m.Whole.Length)
	}
	logMemory("allocate", m)
}

func (h *heap) uncount(m *core.Memory) {
	if m.Lifetime() != core.Internal {
		h.account.remove(m.Whole.Length)
	}
	logMemory("free", m)
}

func logMemory(message string, m *core.Memory) {
	if log := &m.Device().Log; log.On(debuglog.Memory) {
		log.Print(debuglog.Memory, message, slog.String("buffer", m.String()), slog.Uint64("address", m.Base.Address))
	}
}

// Destroy implements [core.Object].
func (m *allocation) Destroy() error {
	h := m.heap
	switch {
	case m.block != nil:
		h.uncount(m.block.Owner())
		h.pool.Free(m.block)
	case m.Base.Buffer != nil:
		h.uncount(&m.Memory)
		h.allocator.unindex(&m.Memory)
		h.account.dedicated.Add(-m.Base.Buffer.Size())
		return m.Base.Buffer.Close()
	}
	return nil
}
