package local

import (
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// assumedMemory stands in where the system does not tell its memory.
const assumedMemory = 2 << 30

// capacity leaves an eighth of memory to the rest of the program.
var capacity = sync.OnceValue(func() int64 {
	return int64(min(physicalMemory(), math.MaxInt) / 8 * 7)
})

// heap rations Go's heap, whose exhaustion would end the process.
type heap struct {
	mu sync.Mutex
	// garbage has been released, but perhaps not yet collected.
	used, garbage int64
}

func (h *heap) free() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return capacity() - h.used
}

func (h *heap) allocate(size int64) ([]byte, error) {
	h.mu.Lock()
	free := capacity() - h.used
	if size > free {
		h.mu.Unlock()
		return nil, fmt.Errorf("%w: asked for %d bytes of the host's memory, with %d of %d free",
			hal.ErrOutOfMemory, size, free, capacity())
	}
	h.used += size
	collect := size > free-h.garbage
	if collect {
		h.garbage = 0
	}
	h.mu.Unlock()

	if collect {
		runtime.GC()
	}
	// Limits on address space or commitment can be far below physical memory.
	// The runtime takes its memory in arenas, so it may need one more.
	const arena = 64 << 20
	if err := probe(uintptr(size) + arena); err != nil {
		h.mu.Lock()
		h.used -= size
		h.mu.Unlock()
		return nil, fmt.Errorf("%w: the system refuses this process %d more bytes: %w", hal.ErrOutOfMemory, size, err)
	}
	return alignedBytes(int(size)), nil
}

func (h *heap) release(size int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.used -= size
	h.garbage += size
}

// alignedBytes returns new memory that is aligned to [hal.Alignment].
func alignedBytes(size int) []byte {
	data := make([]byte, size+hal.Alignment-1)
	return data[-raw.Address(data)%hal.Alignment:][:size:size]
}
