package local

import (
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/addrmap"
	"github.com/gohal/gohal/internal/base/raw"
)

// memory is a device's address space. Its addresses are the host's, but work
// reaches only what is listed here, and only as slices.
type memory struct {
	heap *heap

	mu sync.RWMutex
	// A pinned range may lie inside an allocation, so each kind has its map.
	allocated, pinned addrmap.Map[[]byte]
}

func (m *memory) FreeMemory(int) (int64, error) { return m.heap.free(), nil }

func (m *memory) Allocate(a hal.Allocation) (hal.Buffer, error) {
	data, err := m.heap.allocate(a.Size)
	if err != nil {
		return nil, err
	}
	b, err := m.add(&m.allocated, data)
	if err != nil {
		m.heap.release(a.Size)
		return nil, err
	}
	if a.Type == hal.DeviceLocal {
		b.view = nil
	}
	return b, nil
}

func (m *memory) PinHost(host []byte, _ hal.MemoryFlags) (hal.Buffer, error) {
	b, err := m.add(&m.pinned, host)
	if err != nil {
		return nil, err
	}
	return b, nil
}

func (m *memory) add(list *addrmap.Map[[]byte], data []byte) (*buffer, error) {
	b := &buffer{memory: m, list: list, address: raw.Address(data), size: int64(len(data)), view: data}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !list.Insert(b.address, b.size, data) {
		return nil, fmt.Errorf("%w: the %d bytes at %#x overlap another buffer", hal.ErrInvalidArgument, b.size, b.address)
	}
	return b, nil
}

// rest returns the bytes from address to the end of the buffer that holds it.
func (m *memory) rest(address uint64) (rest []byte, err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	data, ok := m.allocated.Find(address)
	if !ok {
		data, ok = m.pinned.Find(address)
	}
	if !ok {
		return nil, fmt.Errorf("address %#x %w in this device's buffers", address, hal.ErrNotFound)
	}
	return data[address-raw.Address(data) : len(data) : len(data)], nil
}

// bytes returns exactly the memory of r, or of its part of table.
func (m *memory) bytes(r hal.Range, table []hal.Range) ([]byte, error) {
	r = r.In(table)
	if r.Length == 0 {
		return []byte{}, nil
	}
	rest, err := m.rest(r.Address)
	if err != nil {
		return nil, err
	}
	if r.Length > int64(len(rest)) {
		return nil, fmt.Errorf("%w: %d bytes at %#x, where the buffer has %d left", hal.ErrOutOfRange, r.Length, r.Address, len(rest))
	}
	return rest[:r.Length:r.Length], nil
}

type buffer struct {
	memory  *memory
	list    *addrmap.Map[[]byte]
	address uint64
	size    int64
	view    []byte // nil for device-local memory, as on a GPU
}

func (b *buffer) Address() uint64 { return b.address }
func (b *buffer) Size() int64     { return b.size }
func (b *buffer) Bytes() []byte   { return b.view }

// Close leaves the memory to the collector, which keeps it for as long as an
// abandoned kernel runs.
func (b *buffer) Close() error {
	m := b.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	if b.list == nil {
		return nil
	}
	b.list.Delete(b.address)
	if b.list == &m.allocated {
		m.heap.release(b.size)
	}
	b.list, b.view = nil, nil
	return nil
}
