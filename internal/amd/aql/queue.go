package aql

import (
	"structs"
	"sync/atomic"
	"unsafe"
)

// The bits of [Queue.Properties], amd_queue_properties_t.
const (
	PropertyTrapHandler = 1 << 0
	PropertyPointer64   = 1 << 1
	PropertyProfiling   = 1 << 3
	PropertyScratchOnce = 1 << 4
)

// Queue is amd_queue_t, which starts with hsa_queue_t.
type Queue struct {
	_              structs.HostLayout
	Type           uint32
	Features       uint32
	BaseAddress    uint64
	DoorbellSignal uint64
	Size           uint32
	_              uint32
	ID             uint64

	Caps uint32
	_    [3]uint32
	// WriteIndex counts the packets that were ever reserved.
	WriteIndex                   uint64
	GroupSegmentApertureBaseHi   uint32
	PrivateSegmentApertureBaseHi uint32
	MaxCUID                      uint32
	MaxWaveID                    uint32
	MaxLegacyDoorbellIndexPlus1  uint64
	LegacyDoorbellLock           uint32
	_                            [9]uint32
	// ReadIndex counts the packets whose slots are free again.
	ReadIndex                    atomic.Uint64
	ReadIndexFieldOffset         uint32
	ComputeTmpringSize           uint32
	ScratchResourceDescriptor    [4]uint32
	ScratchBackingMemoryLocation uint64
	ScratchBackingMemoryByteSize uint64
	ScratchWave64LaneByteSize    uint32
	Properties                   atomic.Uint32
	ScratchLastUsedIndex         uint64
	InactiveSignal               uint64
	_                            [7]uint64
}

// SetWriteIndex moves the write index of a queue that has one producer.
func (q *Queue) SetWriteIndex(index uint64) { Store64(&q.WriteIndex, index) }

// Claim takes n slots of a ring that has several writers, and returns the index of the first.
// It reports false if there is no room for them yet.
func (q *Queue) Claim(n uint64) (first uint64, ok bool) {
	for {
		read := q.ReadIndex.Load()
		first = atomic.LoadUint64(&q.WriteIndex)
		if first+n-read > uint64(q.Size) {
			return 0, false
		}
		if atomic.CompareAndSwapUint64(&q.WriteIndex, first, first+n) {
			return first, true
		}
	}
}

// Submit gives the GPU the packets from first up to index end, of which only first lacks its
// header. It sets the write index, publishes that header, and stores to the doorbell.
func (q *Queue) Submit(first *Packet, h Header, end uint64, doorbell *uint64) {
	RaceEdge()
	storeThree(&q.WriteIndex, end, (*uint32)(&first.Header), uint32(h), doorbell, end-1)
}

// Address returns where a GPU finds the descriptor.
func (q *Queue) Address() uint64 { return uint64(uintptr(unsafe.Pointer(q))) }
