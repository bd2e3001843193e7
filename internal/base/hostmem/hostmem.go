// Package hostmem turns a lack of host memory, address space or mappings into an error.
// Go's runtime ends the process when it cannot get any of them, so they are asked about first.
package hostmem

import (
	"fmt"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/gohal/gohal/hal"
)

const (
	// batch is how much may be taken between two questions to the system.
	batch = 32 << 20
	// small is the size up to which a request is like any other object of Go's, and is not counted.
	small = 64 << 10
	// spareMemory is left for the rest of the program.
	spareMemory = 64 << 20
	// arena is the unit in which Go's runtime takes address space.
	arena = 64 << 20
	// spareAddresses lets the heap round a request up to an arena, and then grow once more.
	spareAddresses = 2 * arena
	// assumedTotal stands in where the system does not tell its memory.
	assumedTotal = 2 << 30
)

var (
	// credit is what is left of the last batch.
	credit atomic.Int64
	// pending is the size of the requests that the system is being asked about. It cannot see them yet.
	pending atomic.Int64
	// growing is held for reading while the heap may grow, and for writing while a request counts on a hole in it.
	growing sync.RWMutex
)

// The first batch is taken on trust, which keeps the questions out of a small program's start.
func init() { credit.Store(batch) }

// Total returns the bytes of the host's memory, or the limit of the process's control group if that is less.
func Total() int64 { return total() }

var total = sync.OnceValue(func() int64 { return int64(min(totalMemory(), math.MaxInt)) })

// Make is make([]T, n), or an error that matches [hal.ErrOutOfMemory].
func Make[T any, N int | int64 | uint64](n N) (values []T, err error) {
	each := uint64(unsafe.Sizeof(*new(T)))
	if uint64(n) > math.MaxInt/2/max(each, 1) {
		return nil, fmt.Errorf("%w: %d values of %d bytes are more than the host can address", hal.ErrOutOfMemory, n, each)
	}
	size := int64(uint64(n) * each)
	if size <= small || takeCredit(size) {
		return make([]T, n), nil
	}
	err = grow(size, func() { values = make([]T, n) })
	return values, err
}

// Clone returns a copy of data, or an error that matches [hal.ErrOutOfMemory].
func Clone(data []byte) ([]byte, error) {
	clone, err := Make[byte](len(data))
	copy(clone, data)
	return clone, err
}

// Check returns an error that matches [hal.ErrOutOfMemory] unless the host has memory for size
// more bytes. It is for pages outside Go's heap that are about to be written.
func Check(size int64) error {
	if takeCredit(size) {
		return nil
	}
	defer pending.Add(-size)
	err := checkMemory(size, pending.Add(size))
	if err == nil {
		credit.Store(batch)
	}
	return err
}

func takeCredit(size int64) bool {
	for left := credit.Load(); size <= left; left = credit.Load() {
		if credit.CompareAndSwap(left, left-size) {
			return true
		}
	}
	return false
}

// grow calls allocate, which takes size bytes of Go's heap, if that is safe.
func grow(size int64, allocate func()) error {
	defer pending.Add(-size)
	all := pending.Add(size)
	if err := checkMemory(size, all); err != nil {
		return err
	}
	// Limits on address space or commitment can be far below the host's memory.
	growing.RLock()
	refusal := probe(uintptr(all + batch + spareAddresses))
	if refusal == nil {
		credit.Store(batch)
		allocate()
	}
	growing.RUnlock()
	if refusal == nil {
		return nil
	}
	// The heap never gives addresses back, so what the system refuses may be lying idle there.
	growing.Lock()
	defer growing.Unlock()
	if !heapHasHole(size) {
		return fmt.Errorf("%w: the system refuses this process %d more bytes (see ulimit -v and -d): %w", hal.ErrOutOfMemory, size, refusal)
	}
	allocate()
	return nil
}

// checkMemory checks a request of size bytes, which with those of other goroutines makes all.
func checkMemory(size, all int64) error {
	room := func() int64 { return int64(min(availableMemory(), math.MaxInt64)) - spareMemory - batch - (all - size) }
	free := room()
	if size > free && size <= free+readHeap().held() {
		debug.FreeOSMemory() // Garbage may be all that is in the way.
		free = room()
	}
	if size > free {
		return fmt.Errorf("%w: asked for %d bytes of the host's memory, which has %d to spare", hal.ErrOutOfMemory, size, max(free, 0))
	}
	return nil
}
