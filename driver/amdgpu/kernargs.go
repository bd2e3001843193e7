package amdgpu

import "slices"

const (
	// kernargBytes holds the largest program's arguments, and those of thousands of dispatches.
	kernargBytes = 2 << 20
	// kernargGuard follows memory for arguments, so that an overread does not fault.
	kernargGuard = 4 << 10
	// cacheLine is that of the GPU's L2. Arguments that are written at different times never
	// share one, or a kernel would find its own as they were when its neighbour's were read.
	cacheLine = 128
	// overread is how far a scalar load may go past a kernel's arguments.
	overread = 64
)

// kernargRing hands out memory for kernel arguments. A packet's slot is free once
// the packet has been read, but its arguments only when it has completed. So
// they are reclaimed by the queue's signal, not by its read index.
type kernargRing struct {
	memory kernargMemory
	bytes  *[kernargBytes]byte
	// address is the GPU's for bytes.
	address uint64
	// head and tail count all bytes that were ever handed out and reclaimed.
	head, tail uint64
	// invalidated is what tail was when the GPU was last made to drop its cached copies.
	invalidated uint64
	// limit is how far head may go without wrapping or passing what was invalidated.
	limit uint64
	// marks says how far head had come when each signal was asked for, oldest first.
	marks []kernargMark
}

type kernargMark struct{ signal, head uint64 }

// takeKernargs returns size bytes of the ring and their address, or false if there is no
// room until more work completes.
func (q *queue) takeKernargs(size, align uint32) ([]byte, uint64, bool) {
	if !q.kernargs.fits(size, align) && !q.makeKernargRoom(size, align) {
		return nil, 0, false
	}
	offset := q.takeFitting(size)
	return q.kernargs.bytes[offset:][:size], q.kernargs.address + offset, true
}

// fits reports whether a block can start at head, which is always at the start of a line.
func (r *kernargRing) fits(size, align uint32) bool {
	return align <= cacheLine && r.head+uint64(size) <= r.limit
}

// makeKernargRoom moves head to where a block can start, and reports whether there is such a place.
func (q *queue) makeKernargRoom(size, align uint32) bool {
	r := &q.kernargs
	start := r.next(uint64(size), uint64(max(align, cacheLine)))
	if end := start + uint64(size); end-r.invalidated > kernargBytes {
		if r.reclaim(q.epoch.count()); r.tail == r.head {
			r.tail = start
		} else if end-r.tail > kernargBytes {
			return false
		}
		// The GPU may still have the previous lap's arguments in its caches.
		r.invalidated, q.stale = r.tail, true
	}
	r.head, r.limit = start, min(start-start%kernargBytes, r.invalidated)+kernargBytes
	return true
}

// takeFitting takes size bytes at head, and returns their offset in the ring.
func (q *queue) takeFitting(size uint32) (offset uint64) {
	r := &q.kernargs
	offset = r.head % kernargBytes
	r.head += uint64(size+overread+cacheLine-1) &^ (cacheLine - 1)
	q.unflushed |= r.memory.flush
	return offset
}

// next returns where a block would start, which must not wrap.
func (r *kernargRing) next(size, align uint64) uint64 {
	start := (r.head + align - 1) &^ (align - 1)
	if start%kernargBytes+size > kernargBytes {
		start += kernargBytes - start%kernargBytes
	}
	return start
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
