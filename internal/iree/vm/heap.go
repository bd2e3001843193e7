package vm

import (
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

const (
	maxHeapSize = 1 << 30
	// objectSize is about what an empty list or buffer takes.
	objectSize = 128
)

// heap counts the bytes in the lists and buffers that an instance's code has made and
// not yet released. Go cannot survive running out of memory, so they have a limit.
// A nil heap counts nothing.
type heap struct {
	limit uint64
	used  atomic.Uint64
}

func (h *heap) reserve(size uint64) error {
	if h == nil {
		return nil
	}
	if size <= h.limit {
		if h.used.Add(size) <= h.limit {
			return nil
		}
		h.free(size)
	}
	return fmt.Errorf("%w: the program asks for %d more bytes of lists and buffers, and has %d of at most %d",
		hal.ErrOutOfMemory, size, h.used.Load(), h.limit)
}

func (h *heap) free(size uint64) {
	if h != nil {
		h.used.Add(-size)
	}
}
