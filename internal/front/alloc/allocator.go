// Package alloc gives a device's buffers their memory: pooled, dedicated, in
// queue order, imported or reserved. It counts that memory and finds it by address.
package alloc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/addrmap"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/pool"
)

// MaxSize bounds every buffer, so that no sum of sizes overflows. It is the
// size of a process's address space.
const MaxSize = 1 << 47

// Allocator is the memory of one device. It is safe for concurrent use.
type Allocator struct {
	device *core.Device
	// heaps holds kindsPerGPU heaps for each GPU.
	heaps []heap
	// accounts holds one for each GPU, and then the host's.
	accounts []account

	// mu guards byAddress, which indexes the memory outside of pools, and pins, the
	// ranges of host memory that imports have claimed. A range maps to nil until it is pinned.
	mu        sync.RWMutex
	byAddress addrmap.Multi[*core.Memory]
	pins      addrmap.Map[*core.Memory]
	// pinsChanged is broadcast after each change to pins.
	pinsChanged sync.Cond

	shared sharedImports
}

// The kinds of heap are the memory types, and uncached host memory.
const (
	uncachedKind = int(hal.HostVisible) + 1
	kindsPerGPU  = uncachedKind + 1
)

// heap is one kind of memory on one GPU.
type heap struct {
	allocator *Allocator
	account   *account
	pool      *pool.Pool[core.Memory]

	// mu guards reusable, and the ExtraRefs of blocks.
	mu       sync.Mutex
	reusable []*Transient
}

// New returns an allocator that holds no memory yet.
func New(device *core.Device) *Allocator {
	gpus := len(device.Info.GPUs)
	a := &Allocator{device: device, heaps: make([]heap, gpus*kindsPerGPU), accounts: make([]account, gpus+1)}
	a.pinsChanged.L = &a.mu
	for i := range a.heaps {
		kind := hal.Allocation{GPU: i / kindsPerGPU, Type: hal.MemoryType(i % kindsPerGPU)}
		if i%kindsPerGPU == uncachedKind {
			kind.Type, kind.Flags = hal.HostPinned, hal.Uncached
		}
		h := &a.heaps[i]
		h.allocator, h.account = a, &a.accounts[kind.GPU]
		if kind.Type == hal.HostPinned {
			h.account = &a.accounts[gpus]
		}
		h.pool = pool.New[core.Memory](func(size int64) (hal.Buffer, error) {
			slab := kind
			slab.Size = size
			return a.fromDriver(slab)
		})
	}
	return a
}

func (a *Allocator) heapOf(request hal.Allocation) *heap {
	kind := int(request.Type)
	if request.Flags&hal.Uncached != 0 {
		kind = uncachedKind
	}
	return &a.heaps[request.GPU*kindsPerGPU+kind]
}

func (a *Allocator) fromDriver(request hal.Allocation) (hal.Buffer, error) {
	if log := &a.device.Log; log.On(debuglog.Memory) {
		log.Print(debuglog.Memory, "driver allocation",
			slog.Int64("bytes", request.Size), slog.String("type", request.Type.String()), slog.Int("gpu", request.GPU))
	}
	return a.device.HAL.Allocate(request)
}

// Check returns an error unless the device has such memory.
func (a *Allocator) Check(request hal.Allocation) error {
	if request == (hal.Allocation{Size: request.Size}) && request.Size >= 0 {
		return nil // Every device has the default kind.
	}
	var needs hal.Capability
	var allowed hal.MemoryFlags
	switch request.Type {
	case hal.DeviceLocal:
		allowed = hal.Shareable
	case hal.HostPinned:
		allowed = hal.Uncached
	case hal.HostVisible:
		needs = hal.CapHostVisible
	default:
		return fmt.Errorf("%w: %v", hal.ErrMemoryType, request.Type)
	}
	if err := checkFlags(request.Flags, allowed, request.Type); err != nil {
		return err
	}
	if request.Flags&hal.Uncached != 0 {
		needs |= hal.CapUncached
	}
	if request.Size < 0 {
		return fmt.Errorf("%w: a size of %d bytes", hal.ErrInvalidArgument, request.Size)
	}
	if err := a.device.CheckGPU(request.GPU); err != nil {
		return err
	}
	return a.device.Info.Require(needs)
}

func checkFlags(flags, allowed hal.MemoryFlags, t hal.MemoryType) error {
	const known = hal.Shareable | hal.Uncached | hal.IOMemory
	switch {
	case flags&^known != 0:
		return fmt.Errorf("%w: %#x", hal.ErrFlags, uint32(flags&^known))
	case flags&^allowed != 0:
		return fmt.Errorf("%w: the flags %#x do not apply to this %v memory", hal.ErrMemoryType, uint32(flags&^allowed), t)
	}
	return nil
}

// fits refuses at once what could never be allocated.
func (a *Allocator) fits(request hal.Allocation) error {
	if request.Size > MaxSize || request.Type != hal.HostPinned && request.Size > a.device.Info.GPUs[request.GPU].Memory {
		return a.outOfMemory(request)
	}
	return nil
}

// retry takes the error of a first try. If that is out of memory, it empties the
// caches and tries again, and then waits for pending frees and tries once more.
func (a *Allocator) retry(ctx context.Context, request hal.Allocation, err error, try func() error) error {
	for round := 0; errors.Is(err, hal.ErrOutOfMemory); round++ {
		if round == 2 {
			return a.outOfMemory(request)
		}
		if round == 1 && a.device.HasPendingFrees() {
			if err := a.device.Drain(ctx); err != nil {
				return fmt.Errorf("%w; while waiting for more: %w", a.outOfMemory(request), err)
			}
		}
		if err := a.device.Trim(); err != nil {
			return err
		}
		err = try()
	}
	return err
}

func (a *Allocator) outOfMemory(request hal.Allocation) error {
	err := &hal.OutOfMemoryError{Type: request.Type, GPU: request.GPU, Requested: request.Size, InUse: a.heapOf(request).account.inUse.Load()}
	if request.Type == hal.HostPinned {
		return err
	}
	if closed := a.device.Acquire(); closed != nil {
		return err
	}
	defer a.device.Release()
	err.Total = a.device.Info.GPUs[request.GPU].Memory
	err.Free, _ = a.Free(request.GPU) // If the driver cannot say, zero is the best guess.
	return err
}

// Trim gives idle slabs back to the driver.
func (a *Allocator) Trim() error {
	var errs []error
	for i := range a.heaps {
		errs = append(errs, a.heaps[i].pool.Trim())
	}
	return errors.Join(errs...)
}
