package amdgpu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hostcall"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/lazy"
)

const (
	// defaultHeapBytes is generous, since waves that need a slab at the same time may each take one.
	defaultHeapBytes = 1 << 30
	// The heap grows by heapChunkBytes, or by one block that is larger.
	heapChunkBytes = 32 << 20
)

// heap is the memory behind malloc on one GPU, for all queues and executables. It implements
// [hostcall.Allocator].
type heap struct {
	device *device
	gpu    int
	// state holds malloc's own records, from when the first code that can call it is loaded.
	state lazy.Map[struct{}, *heapState]

	mu     sync.Mutex // guards what follows
	chunks []*heapChunk
	// size is that of all chunks.
	size uint64
	// shrinkErr is a failure to free a chunk, for which no call was waiting.
	shrinkErr error
}

type heapChunk struct {
	*hostcall.Heap
	size     uint64
	holdings holdings
}

type heapState struct {
	variable
	holdings holdings
}

// prepare makes the heap's state, unless it is there.
func (h *heap) prepare(ctx context.Context) error {
	_, err := h.state.Get(ctx, struct{}{}, func() (*heapState, error) {
		s := new(heapState)
		if err := h.initialize(ctx, s); err != nil {
			return nil, errors.Join(fmt.Errorf("preparing the heap: %w", err), s.holdings.release())
		}
		return s, nil
	})
	return err
}

func (h *heap) initialize(ctx context.Context, s *heapState) error {
	contents := hostcall.HeapState()
	memory, err := h.allocateMemory(&s.holdings, int64(len(contents)))
	if err != nil {
		return err
	}
	s.variable = variable{memory.Address(), int64(len(contents))}
	var updates []hal.Command
	for data := range slices.Chunk(contents, hal.MaxUpdateBytes) {
		part := variable{s.address + uint64(len(updates)*hal.MaxUpdateBytes), int64(len(data))}
		updates = append(updates, hal.Command{Op: hal.OpUpdate, Target: part.whole(), Data: data})
	}
	return h.device.runAlone(ctx, h.gpu, updates...)
}

func (h *heap) allocateMemory(owner *holdings, size int64) (hsa.Memory, error) {
	g := &h.device.gpus[h.gpu]
	return h.device.allocateLent(owner, hsa.Request{Pool: hsa.CoarseDevice, GPU: g.index, Size: size}, g.reachers, true)
}

// stateAddress is called once the heap is prepared.
func (h *heap) stateAddress() uint64 {
	s, _ := h.state.Loaded(struct{}{})
	return s.address
}

// Allocate implements [hostcall.Allocator]. If the GPU has no room for more of the heap, that is full.
func (h *heap) Allocate(size uint64) uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.chunks {
		if address := c.Allocate(size); address != 0 {
			return address
		}
	}
	if c := h.grow(size); c != nil {
		return c.Allocate(size)
	}
	return 0
}

// grow adds a chunk with room for a block, or returns nil. mu is held.
func (h *heap) grow(block uint64) *heapChunk {
	const align = hostcall.SlabBytes
	limit := h.device.options.heapBytes
	if block == 0 || block > limit {
		return nil
	}
	if h.shrink(); block > limit-h.size {
		return nil
	}
	c := &heapChunk{size: min(max((block+align-1)&^(align-1), heapChunkBytes), limit-h.size)}
	memory, err := h.allocateMemory(&c.holdings, int64(c.size+align))
	if reclaim := h.device.reclaim; errors.Is(err, hal.ErrOutOfMemory) && reclaim != nil {
		reclaim()
		memory, err = h.allocateMemory(&c.holdings, int64(c.size+align))
	}
	if err != nil {
		return nil
	}
	c.Heap = hostcall.NewHeap((memory.Address()+align-1)&^(align-1), c.size)
	h.chunks, h.size = append(h.chunks, c), h.size+c.size
	return c
}

// shrink frees the chunks that have no block. mu is held.
func (h *heap) shrink() {
	h.chunks = slices.DeleteFunc(h.chunks, func(c *heapChunk) bool {
		if !c.IsEmpty() {
			return false
		}
		h.size, h.shrinkErr = h.size-c.size, errors.Join(h.shrinkErr, c.holdings.release())
		return true
	})
}

// Free implements [hostcall.Allocator].
func (h *heap) Free(address uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.chunks, func(c *heapChunk) bool { return c.Free(address) })
}

func (h *heap) close() error {
	errs := []error{h.shrinkErr}
	for _, c := range h.chunks {
		errs = append(errs, c.holdings.release())
	}
	for _, s := range h.state.Values() {
		errs = append(errs, s.holdings.release())
	}
	return errors.Join(errs...)
}
