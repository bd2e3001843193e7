package cuda

import (
	"errors"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// leastMappedBytes is the size of the pages that CUDA maps. Anything smaller would waste most of one.
const leastMappedBytes = 2 << 20

// mapping is memory from CUDA's virtual memory management. Unlike other memory, it
// can be freed while unrelated kernels run. Its methods need the context to be current.
type mapping struct {
	api           *api
	address, size uint64
}

func (g *gpu) newMapping(a hal.Allocation) (*mapping, error) {
	m := &mapping{api: g.api}
	properties, users, err := g.place(a.Type)
	if err != nil {
		return nil, err
	}
	var page uint64
	if err := m.api.memGetAllocationGranularity.call(ffi.Ref(&page), ffi.Ref(&properties), ffi.Int(granularityLeast)); err != nil {
		return nil, err
	}
	m.size = (uint64(a.Size) + page - 1) / page * page
	if err := m.api.memAddressReserve.call(ffi.Ref(&m.address), ffi.Int(m.size), ffi.Int(0), ffi.Int(0), ffi.Int(0)); err != nil {
		return nil, err
	}
	if err := m.mapPages(&properties); err != nil {
		return nil, errors.Join(err, m.freeAddresses())
	}
	if err := m.api.memSetAccess.call(ffi.Int(m.address), ffi.Int(m.size), ffi.Slice(users), ffi.Int(len(users))); err != nil {
		return nil, errors.Join(err, m.free())
	}
	return m, nil
}

// place says where memory of a type lies, and who may use it. Every GPU may use pinned memory.
func (g *gpu) place(memory hal.MemoryType) (properties allocationProperties, users []accessDescriptor, err error) {
	properties.Type = allocationPinned
	if memory != hal.HostPinned {
		properties.Location = location{Type: locationDevice, ID: int32(g.info.Ordinal)}
		return properties, []accessDescriptor{{Location: properties.Location, Flags: accessReadWrite}}, nil
	}
	properties.Location = location{Type: locationHostNUMA, ID: int32(g.hardware.NUMANode)}
	users = []accessDescriptor{{Location: properties.Location, Flags: accessReadWrite}}
	var count int32
	err = g.api.deviceGetCount.call(ffi.Ref(&count))
	for ordinal := range count {
		users = append(users, accessDescriptor{Location: location{Type: locationDevice, ID: ordinal}, Flags: accessReadWrite})
	}
	return properties, users, err
}

// mapPages puts new pages at the addresses. They last until they are unmapped.
func (m *mapping) mapPages(properties *allocationProperties) error {
	var handle uint64
	if err := m.api.memCreate.call(ffi.Ref(&handle), ffi.Int(m.size), ffi.Ref(properties), ffi.Int(0)); err != nil {
		return err
	}
	err := m.api.memMap.call(ffi.Int(m.address), ffi.Int(m.size), ffi.Int(0), ffi.Int(handle), ffi.Int(0))
	return errors.Join(err, m.api.memRelease.call(ffi.Int(handle)))
}

func (m *mapping) free() error {
	return errors.Join(m.api.memUnmap.call(ffi.Int(m.address), ffi.Int(m.size)), m.freeAddresses())
}

func (m *mapping) freeAddresses() error {
	return m.api.memAddressFree.call(ffi.Int(m.address), ffi.Int(m.size))
}
