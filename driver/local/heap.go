package local

import (
	"fmt"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/base/raw"
)

// capacity leaves an eighth of memory to the rest of the program.
func capacity() int64 { return hostmem.Total() / 8 * 7 }

// heap rations Go's heap, whose exhaustion would end the process.
type heap struct {
	mu   sync.Mutex
	used int64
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
	h.mu.Unlock()

	data, err := hostmem.Make[byte](size + hal.Alignment - 1)
	if err != nil {
		h.release(size)
		return nil, err
	}
	return aligned(data, int(size)), nil
}

func (h *heap) release(size int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.used -= size
}

// alignedBytes returns new memory that is aligned to [hal.Alignment].
func alignedBytes(size int) []byte { return aligned(make([]byte, size+hal.Alignment-1), size) }

func aligned(data []byte, size int) []byte {
	return data[-raw.Address(data)%hal.Alignment:][:size:size]
}
