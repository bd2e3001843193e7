package amdgpu

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/hostmem"
)

// deviceMemory is an allocation that counts against its GPU.
type deviceMemory struct {
	hsa.Memory
	gpu *gpu
}

// count adds the memory to its GPU's counts, or takes it off if sign is -1.
func (m *deviceMemory) count(sign int64) {
	m.gpu.allocated.Add(sign * m.Size())
	if m.Bytes() != nil {
		m.gpu.aperture.hostVisible.Add(sign)
	}
}

func (m *deviceMemory) Close() error {
	m.count(-1)
	return m.Memory.Close()
}

// Allocate implements [hal.Device].
func (d *device) Allocate(a hal.Allocation) (hal.Buffer, error) {
	if err := hostmem.CheckMapping(uint64(a.Size)); err != nil {
		return nil, err
	}
	g := &d.gpus[a.GPU]
	request := hsa.Request{Pool: hsa.CoarseDevice, GPU: g.index, Size: a.Size, Exclusive: a.Flags&hal.Shareable != 0}
	switch {
	case a.Type == hal.HostPinned && a.Flags&hal.Uncached != 0:
		request.Pool = hsa.KernargHost
		return d.allocate(request, d.all)
	case a.Type == hal.HostPinned:
		request.Pool = hsa.FineHost
		return d.allocate(request, d.all)
	case a.Type == hal.HostVisible:
		request.Pool = hsa.FineDevice
		return g.counted(d.allocateMapped(g, request, g.reachers))
	case a.Flags&hal.Uncached != 0:
		request.Pool = hsa.UncachedDevice
	}
	return g.counted(d.allocate(request, g.reachers))
}

func (g *gpu) counted(memory hsa.Memory, err error) (hal.Buffer, error) {
	if err != nil {
		return nil, err
	}
	counted := &deviceMemory{Memory: memory, gpu: g}
	counted.count(1)
	return counted, nil
}

// allocate returns memory that gpus may access. Sharing an address space with
// it is not enough: without the grant, an access faults.
func (d *device) allocate(request hsa.Request, gpus []int) (hsa.Memory, error) {
	if err := hostmem.CheckRuntimeMapping(uint64(request.Size)); err != nil {
		return nil, err
	}
	memory, err := d.runtime.Allocate(request)
	if err != nil {
		return nil, err
	}
	if err := memory.Grant(gpus); err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	return memory, nil
}

// FreeMemory implements [hal.Device]. A runtime may offer more of an integrated
// GPU's memory than the machine has.
func (d *device) FreeMemory(gpu int) (int64, error) {
	g := &d.gpus[gpu]
	free, err := d.runtime.Available(g.index)
	return max(0, min(free, g.Memory-g.allocated.Load())), err
}

// PinHost implements [hal.HostImporter].
func (d *device) PinHost(host []byte, flags hal.MemoryFlags) (hal.Buffer, error) {
	if err := hostmem.CheckMapping(uint64(len(host))); err != nil {
		return nil, err
	}
	return d.runtime.Pin(host, flags, d.all)
}

// AdoptPointer implements [hal.PointerImporter].
func (d *device) AdoptPointer(address uint64, size int64) (hal.Imported, error) {
	memory, err := d.runtime.Adopt(address, size)
	adopted, err := d.imported(memory, err)
	if err != nil {
		return hal.Imported{}, err
	}
	// Its owner may have granted it to fewer GPUs than the front takes to reach it.
	if err := memory.Grant(d.reachersOf(adopted)); err != nil {
		return hal.Imported{}, errors.Join(err, memory.Close())
	}
	return adopted, nil
}

// ImportDMABuf implements [hal.DMABufSharer].
func (d *device) ImportDMABuf(fd int) (hal.Imported, error) {
	return d.importShared(func(gpus []int) (hsa.Memory, error) { return d.runtime.ImportDMABuf(fd, gpus) })
}

// ImportIPC implements [hal.IPCSharer].
func (d *device) ImportIPC(token []byte) (hal.Imported, error) {
	return d.importShared(func(gpus []int) (hsa.Memory, error) { return d.runtime.ImportIPC(token, gpus) })
}

// importShared maps shared memory on the GPUs that can reach it. Only a mapping
// tells where it lies, so each group of peers is tried in turn.
func (d *device) importShared(mapOn func(gpus []int) (hsa.Memory, error)) (hal.Imported, error) {
	if err := hostmem.CheckMapping(0); err != nil {
		return hal.Imported{}, err
	}
	var tried []int
	var firstErr error
	for i := range d.gpus {
		gpus := d.gpus[i].reachers
		if i > 0 && containsAll(tried, gpus) && containsAll(gpus, tried) {
			continue
		}
		tried = gpus
		imported, err := d.imported(mapOn(gpus))
		if err != nil {
			firstErr = cmp.Or(firstErr, err)
			continue
		}
		if containsAll(gpus, d.reachersOf(imported)) {
			return imported, nil
		}
		if err := imported.Buffer.Close(); err != nil {
			return hal.Imported{}, err
		}
		return d.imported(mapOn(d.reachersOf(imported)))
	}
	return hal.Imported{}, firstErr
}

func containsAll(set, wanted []int) bool {
	return !slices.ContainsFunc(wanted, func(gpu int) bool { return !slices.Contains(set, gpu) })
}

// reachersOf returns the GPUs on which the front takes an import to be usable.
func (d *device) reachersOf(imported hal.Imported) []int {
	if imported.Type == hal.HostPinned {
		return d.all
	}
	return d.gpus[imported.GPU].reachers
}

func (d *device) imported(memory hsa.Memory, err error) (hal.Imported, error) {
	if err != nil {
		return hal.Imported{}, err
	}
	if memory.GPU() < 0 && memory.Bytes() != nil {
		return hal.Imported{Buffer: memory, Type: hal.HostPinned}, nil
	}
	gpu, ours := d.gpuOf(memory.GPU())
	if !ours && memory.GPU() >= 0 {
		err := fmt.Errorf("%w: the memory is on GPU %d, which is not one of this device's", hal.ErrMemoryType, memory.GPU())
		return hal.Imported{}, errors.Join(err, memory.Close())
	}
	return hal.Imported{Buffer: memory, Type: hal.DeviceLocal, GPU: gpu}, nil
}

// ExportDMABuf implements [hal.DMABufSharer].
func (d *device) ExportDMABuf(b hal.Buffer) (fd int, offset int64, err error) {
	memory, err := own[hsa.Memory](b)
	if err != nil {
		return -1, 0, err
	}
	return memory.ExportDMABuf()
}

// ExportIPC implements [hal.IPCSharer].
func (d *device) ExportIPC(b hal.Buffer) ([]byte, error) {
	memory, err := own[hsa.Memory](b)
	if err != nil {
		return nil, err
	}
	return memory.ExportIPC()
}

var errForeign = fmt.Errorf("%w: the object was not made by the %s driver", hal.ErrInvalidArgument, name)

// own returns this driver's object, from under any wrappers.
func own[T, V any](object V) (T, error) {
	found, ok := hal.Extension[T](object)
	if !ok {
		return found, errForeign
	}
	return found, nil
}

// PageSize implements [hal.Reserver].
func (d *device) PageSize() int64 { return d.runtime.Info().PageSize }

// Reserve implements [hal.Reserver].
func (d *device) Reserve(gpu int, size int64) (hal.Reservation, error) {
	if err := hostmem.CheckMapping(uint64(size)); err != nil {
		return nil, err
	}
	g := &d.gpus[gpu]
	return d.runtime.Reserve(g.index, size, g.reachers)
}
