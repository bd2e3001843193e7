package hostmem

import (
	"runtime"
	"runtime/metrics"
	"unsafe"
)

// heapState is the size in bytes of the parts of Go's heap.
type heapState struct {
	objects  int64 // live, or garbage
	free     int64 // idle, and still backed by memory
	released int64 // idle addresses
}

func readHeap() heapState {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heapState{objects: value(0), free: value(1), released: value(2)}
}

// held is the most memory that a collection could give back.
func (h heapState) held() int64 { return h.objects + h.free }

func (h heapState) idle() int64 { return h.free + h.released }

// heapHasHole reports whether the heap has size idle bytes in one piece, so that it need not grow
// for them. The runtime tells only the sum of its holes. So this fills them with small pieces,
// which it hands out in the order of their addresses, until enough of those lie side by side.
func heapHasHole(size int64) bool {
	const piece = 1 << 20
	size += 4 * piece // Other goroutines go on allocating.
	if heap := readHeap(); size > heap.objects+heap.idle() {
		return false
	}
	runtime.GC()
	var pieces []*[piece]byte
	var run int64
	var end uintptr
	for idle := readHeap().idle(); run < size && run+idle >= size; idle -= piece {
		// What is left may all be in smaller holes, and then the heap grows.
		if idle < arena && probe(arena) != nil {
			break
		}
		p := new([piece]byte)
		pieces = append(pieces, p)
		start := uintptr(unsafe.Pointer(p))
		if start != end {
			run = 0
		}
		run, end = run+piece, start+piece
	}
	runtime.KeepAlive(pieces)
	if run > 0 {
		runtime.GC()
	}
	return run >= size
}
