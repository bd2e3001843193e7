package alloc

import (
	"context"
	"log/slog"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/core"
	"github.com/gohal/gohal/internal/debuglog"
	"github.com/gohal/gohal/internal/pool"
)

// allocation is memory that the device allocated.
type allocation struct {
	core.Memory
	heap *heap
	// The memory is a block of the heap's pool, or else dedicated.
	block     *pool.Block[core.Memory]
	dedicated bool
	// transient is set for memory that is allocated in queue order.
	transient *Transient
}

// Allocate returns new, open memory.
func (a *Allocator) Allocate(ctx context.Context, request hal.Allocation, name string, lifetime core.Lifetime) (*core.Memory, error) {
	m := new(allocation)
	if err := a.start(m, request, name, lifetime); err != nil {
		return nil, err
	}
	if request.Size > 0 {
		if err := m.back(ctx); err != nil {
			return nil, m.Abandon(err)
		}
	}
	m.Release()
	return &m.Memory, nil
}

// start checks a request and adopts m, which has no memory yet.
func (a *Allocator) start(m *allocation, request hal.Allocation, name string, lifetime core.Lifetime) error {
	if err := a.Check(request); err != nil {
		return err
	}
	if err := a.fits(request); err != nil {
		return err
	}
	m.Describe(a.device, request)
	m.Name, m.heap = name, a.heapOf(request)
	return a.device.Adopt(&m.Resource, m, lifetime)
}

func (m *allocation) request() hal.Allocation {
	return hal.Allocation{Size: m.Whole.Length, Type: m.Type, Flags: m.Flags, GPU: m.GPU}
}

// pooled reports whether m may share a slab. What another process could still
// have mapped must never be used again, nor lie beside anything else.
func (m *allocation) pooled() bool { return m.Flags&hal.Shareable == 0 && !m.Device().Info.Unpooled }

// back gives m memory.
func (m *allocation) back(ctx context.Context) error {
	if err := m.tryBack(); err != nil {
		return m.heap.allocator.retry(ctx, m.request(), err, m.tryBack)
	}
	return nil
}

func (m *allocation) tryBack() error {
	h := m.heap
	if m.pooled() {
		block, err := h.pool.Allocate(m.Whole.Length, nil)
		if err == nil {
			m.take(block)
		}
		return err
	}
	buffer, err := h.allocator.fromDriver(m.request())
	if err != nil {
		return err
	}
	m.dedicated = true
	m.SetBase(buffer, 0)
	h.account.dedicated.Add(buffer.Size())
	m.count()
	h.allocator.index(&m.Memory)
	return nil
}

func (m *allocation) take(block *pool.Block[core.Memory]) {
	m.block = block
	m.SetBase(block.Buffer(), block.Offset())
	m.count()
	block.SetOwner(&m.Memory)
}

// count counts the application's buffers. The device's own are a cache.
func (m *allocation) count() {
	if m.Lifetime() != core.Internal {
		m.heap.account.add(m.Whole.Length)
	}
	m.log("allocate")
}

func (m *allocation) uncount() {
	if m.Lifetime() != core.Internal {
		m.heap.account.remove(m.Whole.Length)
	}
	m.log("free")
}

func (m *allocation) log(message string) {
	if log := &m.Device().Log; log.On(debuglog.Memory) {
		log.Print(debuglog.Memory, message, slog.String("buffer", m.String()), slog.Uint64("address", m.Base.Address))
	}
}

// Destroy implements [core.Object].
func (m *allocation) Destroy() error {
	h := m.heap
	if m.transient != nil {
		m.transient.withdraw()
		defer m.transient.finish()
	}
	switch {
	case m.block != nil:
		m.uncount()
		h.pool.Free(m.block)
	case m.dedicated:
		m.uncount()
		h.allocator.unindex(&m.Memory)
		h.account.dedicated.Add(-m.Base.Buffer.Size())
		return m.Base.Buffer.Close()
	}
	return nil
}
