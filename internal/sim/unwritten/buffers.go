package unwritten

import (
	"math/bits"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Buffers holds the buffers of a machine whose writes can all be seen. Other
// memory counts as written. The zero value is empty. It is safe for concurrent use.
type Buffers struct {
	mu   sync.Mutex
	list Snapshot
	// lent is set if a snapshot shares the list, which must then be copied to change it.
	lent bool
}

// Track adds size bytes at addr, none of them written. They overlap no other buffer.
func (b *Buffers) Track(addr, size uint64) {
	fresh := &buffer{addr: addr, end: addr + size, chunks: make([]atomic.Pointer[chunk], (size+chunkSize-1)/chunkSize)}
	fresh.left.Store(int64(size))
	b.mu.Lock()
	defer b.mu.Unlock()
	b.list = slices.Insert(b.ownList(), b.list.search(addr), fresh)
}

// Forget makes the buffer that holds addr count as written, as when its writes can no longer be seen.
func (b *Buffers) Forget(addr uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.list.search(addr); i < len(b.list) && b.list[i].addr <= addr {
		b.list[i].left.Store(0)
		b.list = slices.Delete(b.ownList(), i, i+1)
	}
}

// ownList returns the list for the caller to change.
func (b *Buffers) ownList() Snapshot {
	if b.lent {
		b.lent = false
		return slices.Clone(b.list)
	}
	return b.list
}

// Snapshot returns the buffers that there are now.
func (b *Buffers) Snapshot() Snapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lent = true
	return b.list
}

// Snapshot is some buffers, in order. Their bytes are live: all snapshots see each write.
type Snapshot []*buffer

// search returns the index of the first buffer that ends above addr.
func (s Snapshot) search(addr uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].end > addr })
}

// Without returns the buffers that another snapshot lacks.
func (s Snapshot) Without(other Snapshot) (rest Snapshot) {
	for _, b := range s {
		if i := other.search(b.addr); i == len(other) || other[i] != b {
			rest = append(rest, b)
		}
	}
	return rest
}

// Within returns the buffers that may have unwritten bytes from addr to end.
func (s Snapshot) Within(addr, end uint64) Snapshot {
	s = s[s.search(addr):]
	count := 0
	for count < len(s) && s[count].addr < end {
		count++
	}
	if count == 1 && s[0].done() {
		return nil
	}
	return s[:count]
}

// Write marks the bytes from addr to end as written.
func (s Snapshot) Write(addr, end uint64) {
	for _, b := range s.Within(addr, end) {
		b.write(max(addr, b.addr)-b.addr, min(end, b.end)-b.addr)
	}
}

// Any reports whether any of the bytes from addr to end is unwritten.
func (s Snapshot) Any(addr, end uint64) bool {
	for _, b := range s.Within(addr, end) {
		if b.any(max(addr, b.addr)-b.addr, min(end, b.end)-b.addr) {
			return true
		}
	}
	return false
}

const chunkSize = 256 << 10

// chunk has a bit for each byte that has been written.
type chunk [chunkSize / 64]atomic.Uint64

// wholeChunk stands for each chunk that was written at once.
var wholeChunk = new(chunk)

type buffer struct {
	addr, end uint64
	left      atomic.Int64            // unwritten bytes
	chunks    []atomic.Pointer[chunk] // nil where nothing is written
}

func (b *buffer) done() bool { return b.left.Load() <= 0 }

func (b *buffer) write(start, end uint64) {
	written := 0
	for next := start; next < end; start = next {
		next = min(end, start&^(chunkSize-1)+chunkSize)
		entry := &b.chunks[start/chunkSize]
		whole := start%chunkSize == 0 && (next%chunkSize == 0 || next == b.end-b.addr)
		if whole && entry.CompareAndSwap(nil, wholeChunk) {
			written += int(next - start)
		} else if entry.Load() == nil {
			entry.CompareAndSwap(nil, new(chunk))
		}
		if c := entry.Load(); c != wholeChunk {
			written += c.write(start%chunkSize, start%chunkSize+next-start)
		}
	}
	if written != 0 {
		b.left.Add(-int64(written))
	}
}

// write returns how many of the bytes were unwritten.
func (c *chunk) write(start, end uint64) (count int) {
	for i, mask := range words(start, end) {
		if mask&^c[i].Load() != 0 {
			count += bits.OnesCount64(mask &^ c[i].Or(mask))
		}
	}
	return count
}

func (b *buffer) any(start, end uint64) bool {
	if b.done() {
		return false
	}
	for i, mask := range words(start, end) {
		c := b.chunks[i/uint64(len(chunk{}))].Load()
		if c == nil || c != wholeChunk && mask&^c[i%uint64(len(c))].Load() != 0 {
			return true
		}
	}
	return false
}
