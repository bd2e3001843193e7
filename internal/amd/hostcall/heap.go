package hostcall

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// The device libraries' malloc cuts small blocks from slabs by itself, and asks the host for slabs
// and for large blocks. Its free tells the two kinds of block apart by their alignment.
const (
	// SlabBytes is the size of a slab, and its alignment.
	SlabBytes = 2 << 20
	// pageBytes is the alignment of a large block.
	pageBytes = 4 << 10
)

// HeapState returns the first contents of the memory in which malloc lists its slabs, and
// which kernels find by the argument hidden_heap_v1.
func HeapState() []byte {
	// Each size of block has a line that says how many slabs can be listed. Newer libraries
	// count on that, and older ones would set it to the same.
	const size, firstLine, lineBytes, sizes, slabs = 128 << 10, 4096, 128, 16, 256
	state := make([]byte, size)
	for i := range sizes {
		binary.LittleEndian.PutUint32(state[firstLine+i*lineBytes:], slabs)
	}
	return state
}

// Heap is an [Allocator] over a range of addresses. It is for one goroutine at a time.
type Heap struct {
	// unused is in order, and no two touch.
	unused []span
	// ends holds the end of each allocation, by its start.
	ends map[uint64]uint64
}

type span struct{ start, end uint64 }

// NewHeap returns a heap of size bytes, at an address that is a multiple of [SlabBytes].
func NewHeap(address, size uint64) *Heap {
	return &Heap{unused: []span{{address, address + size&^(pageBytes-1)}}, ends: make(map[uint64]uint64)}
}

// Allocate implements [Allocator], with the lowest address that fits.
func (h *Heap) Allocate(size uint64) uint64 {
	align := uint64(pageBytes)
	if size == SlabBytes {
		align = SlabBytes
	}
	for i, s := range h.unused {
		start := alignUp(s.start, align)
		if size == 0 || start >= s.end || size > s.end-start {
			continue
		}
		end := alignUp(start+size, pageBytes)
		left := slices.DeleteFunc([]span{{s.start, start}, {end, s.end}}, func(s span) bool { return s.start == s.end })
		h.unused, h.ends[start] = slices.Replace(h.unused, i, i+1, left...), end
		return start
	}
	return 0
}

func alignUp(n, unit uint64) uint64 { return (n + unit - 1) &^ (unit - 1) }

// Free implements [Allocator].
func (h *Heap) Free(address uint64) bool {
	end, ok := h.ends[address]
	if !ok {
		return false
	}
	delete(h.ends, address)
	freed := span{address, end}
	first, _ := slices.BinarySearchFunc(h.unused, address, func(s span, start uint64) int { return cmp.Compare(s.start, start) })
	after := first
	if first > 0 && h.unused[first-1].end == freed.start {
		first--
		freed.start = h.unused[first].start
	}
	if after < len(h.unused) && h.unused[after].start == freed.end {
		freed.end = h.unused[after].end
		after++
	}
	h.unused = slices.Replace(h.unused, first, after, freed)
	return true
}

// IsEmpty reports whether nothing is allocated.
func (h *Heap) IsEmpty() bool { return len(h.ends) == 0 }
