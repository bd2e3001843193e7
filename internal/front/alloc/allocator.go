// Package alloc gives a device's buffers their memory: pooled, dedicated, in
// queue order, imported or reserved. It counts that memory and finds it by address.
package alloc

import (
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
	// ranges of host memory that are claimed. A range maps to nil until its import is
	// complete, and for as long as a transfer has it.
	mu        sync.RWMutex
	byAddress addrmap.Multi[*core.Memory]
	pins      addrmap.Map[*core.Memory]
	// pinsChanged is broadcast after each change to pins.
	pinsChanged sync.Cond

	shared sharedImports
	// pagesMu keeps calls of the driver's reservations from overlapping. There is
	// one for all of them, since sharing a page involves two.
	pagesMu sync.Mutex
}

// heapKinds lists the kinds of memory that each GPU has a heap of.
var heapKinds = [...]hal.Allocation{
	{Type: hal.DeviceLocal}, {Type: hal.HostPinned}, {Type: hal.HostVisible},
	uncachedKinds + hal.DeviceLocal: {Type: hal.DeviceLocal, Flags: hal.Uncached},
	uncachedKinds + hal.HostPinned:  {Type: hal.HostPinned, Flags: hal.Uncached},
}

const (
	uncachedKinds = hal.HostVisible + 1
	kindsPerGPU   = len(heapKinds)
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
		kind := heapKinds[i%kindsPerGPU]
		kind.GPU = i / kindsPerGPU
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
	kind := request.Type
	if request.Flags&hal.Uncached != 0 {
		kind += uncachedKinds
	}
	return &a.heaps[request.GPU*kindsPerGPU+int(kind)]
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
	var needs, uncachedNeeds hal.Capability
	var allowed hal.MemoryFlags
	switch request.Type {
	case hal.DeviceLocal:
		allowed, uncachedNeeds = hal.Shareable|hal.Uncached, hal.CapUncachedDevice
	case hal.HostPinned:
		allowed, uncachedNeeds = hal.Uncached, hal.CapUncached
	case hal.HostVisible:
		needs = hal.CapHostVisible
	default:
		return fmt.Errorf("%w: %v", hal.ErrMemoryType, request.Type)
	}
	if err := checkFlags(request.Flags, allowed, request.Type); err != nil {
		return err
	}
	if request.Flags&hal.Uncached != 0 {
		needs |= uncachedNeeds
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

// Trim gives idle slabs back to the driver.
func (a *Allocator) Trim() error {
	var errs []error
	for i := range a.heaps {
		errs = append(errs, a.heaps[i].pool.Trim())
	}
	return errors.Join(errs...)
}
