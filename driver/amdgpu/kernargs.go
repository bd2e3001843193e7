package amdgpu

import (
	"slices"

	"github.com/gohal/gohal/internal/amd/hsa"
)

const (
	// kernargBytes holds the largest program's arguments, and those of thousands of dispatches.
	kernargBytes = 2 << 20
	// kernargGuard follows the ring, because scalar loads may read past a kernel's arguments.
	kernargGuard = 4 << 10
	cacheLine    = 64
)

// kernargRing hands out memory for kernel arguments. A packet's slot is free once
// the packet has been read, but its arguments only when it has completed. So
// they are reclaimed by the queue's signal, not by its read index.
type kernargRing struct {
	memory hsa.Memory
	bytes  []byte
	// address is the GPU's for bytes.
	address uint64
	// head and tail count all bytes that were ever handed out and reclaimed.
	head, tail uint64
	// marks says how far head had come when each signal was asked for, oldest first.
	marks []kernargMark
}

type kernargMark struct{ signal, head uint64 }

// take returns size bytes and their address, or false if there is no room until
// more work completes.
func (r *kernargRing) take(size, align uint64, completed *counter) ([]byte, uint64, bool) {
	start := (r.head + align - 1) &^ (align - 1)
	if start%kernargBytes+size > kernargBytes {
		start += kernargBytes - start%kernargBytes
	}
	if start+size-r.tail > kernargBytes {
		if r.reclaim(completed.count()); r.tail == r.head {
			r.tail = start
		} else if start+size-r.tail > kernargBytes {
			return nil, 0, false
		}
	}
	r.head = start + size
	offset := start % kernargBytes
	return r.bytes[offset : offset+size], r.address + offset, true
}

// mark says that all handed out so far is free once the count reaches signal.
func (r *kernargRing) mark(signal uint64) {
	last := r.tail
	if len(r.marks) > 0 {
		last = r.marks[len(r.marks)-1].head
	}
	if r.head != last {
		r.marks = append(r.marks, kernargMark{signal: signal, head: r.head})
	}
}

// makeRoomForMark drops the marks that have been passed, before the list would have to grow.
func (r *kernargRing) makeRoomForMark(completed *counter) {
	if len(r.marks) == cap(r.marks) {
		r.reclaim(completed.count())
		// Reading the count takes its cache line from the GPU, so leave room for many more.
		r.marks = slices.Grow(r.marks, max(len(r.marks), 1024))
	}
}

func (r *kernargRing) reclaim(completed uint64) {
	done := 0
	for ; done < len(r.marks) && r.marks[done].signal <= completed; done++ {
		r.tail = r.marks[done].head
	}
	r.marks = r.marks[:copy(r.marks, r.marks[done:])]
}
