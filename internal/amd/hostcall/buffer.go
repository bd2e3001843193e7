package hostcall

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/internal/base/raw"
)

// A buffer starts with these words. Its packets' headers follow, and then their payloads.
const (
	headersAddress = iota
	payloadsAddress
	doorbellHandle
	freeList  // of packets that a wave may take
	readyList // of packets that wait for the host, newest first
	indexMask // takes a packet's index from a link, whose other bits count the packet's uses
	rootWords
)

// The words of a packet's header.
const (
	nextLink = iota
	activeLanes
	serviceAndControl // 32 bits each
	headerWords
)

const (
	wordBytes = 8
	lanes     = 64
	// awaitsAnswer is the bit of a packet's control word on which its wave spins.
	awaitsAnswer = 1
)

// slot is one lane's part of a payload: its request, and then its answer.
type slot [8]uint64

const payloadWords = lanes * len(slot{})

// Buffer is the memory through which the waves of one queue call the host.
type Buffer struct {
	root, headers, payloads []uint64
	// halves is headers again, for their 32-bit fields.
	halves  []uint32
	packets int
	mask    uint64
	// ready is scratch memory for the indices of the packets on the ready list.
	ready []int
}

// BufferSize returns the bytes of a [Buffer] for so many waves. A wave never checks that a
// packet is free, so they must be at least as many as can run at once.
func BufferSize(waves int) int64 {
	return int64(rootWords+waves*(headerWords+payloadWords)) * wordBytes
}

// NewBuffer lays out a buffer in aligned memory of [BufferSize] bytes, which kernels find
// at address. They add one to the signal whose handle is doorbell when they call.
func NewBuffer(memory []byte, address, doorbell uint64) *Buffer {
	words, _ := raw.Slice[uint64](memory)
	packets := (len(words) - rootWords) / (headerWords + payloadWords)
	firstPayload := rootWords + packets*headerWords
	b := &Buffer{
		root: words[:rootWords], headers: words[rootWords:firstPayload], payloads: words[firstPayload:],
		packets: packets, mask: 1<<bits.Len(uint(packets-1)) - 1,
	}
	b.halves, _ = raw.Slice[uint32](raw.Bytes(b.headers))
	clear(b.headers)
	var top uint64
	for i := range packets {
		// A link of zero ends a list, so the count of uses starts at one.
		b.headers[i*headerWords+nextLink], top = top, b.mask+1+uint64(i)
	}
	copy(b.root, []uint64{
		headersAddress: address + rootWords*wordBytes, payloadsAddress: address + uint64(firstPayload)*wordBytes,
		doorbellHandle: doorbell, freeList: top, readyList: 0, indexMask: b.mask,
	})
	return b
}

var errCycle = errors.New("the list of calls is a cycle: a kernel has overwritten it")

// serve has answer fill in each active lane's slot, for every packet that is ready, and lets
// the waves go on. After an error the waves that are left wait for good.
func (b *Buffer) serve(answer func(service uint32, s *slot) error) error {
	if err := b.takeReady(); err != nil {
		return err
	}
	for _, index := range slices.Backward(b.ready) {
		fields := b.halves[2*(index*headerWords+serviceAndControl):]
		service, control := fields[0], &fields[1]
		for active := b.headers[index*headerWords+activeLanes]; active != 0; active &= active - 1 {
			shared := (*slot)(b.payloads[index*payloadWords+bits.TrailingZeros64(active)*len(slot{}):])
			own := *shared
			if err := answer(service, &own); err != nil {
				return err
			}
			shared[0], shared[1] = own[0], own[1]
		}
		atomic.AndUint32(control, ^uint32(awaitsAnswer))
	}
	return nil
}

// takeReady empties the ready list into b.ready. It must read all of the links before any packet
// is answered, since its wave then reuses it.
func (b *Buffer) takeReady() error {
	b.ready = b.ready[:0]
	for link := atomic.SwapUint64(&b.root[readyList], 0); link != 0; {
		index := int(link & b.mask)
		switch {
		case index >= b.packets:
			return fmt.Errorf("the list of calls has packet %d, of %d: a kernel has overwritten it", index, b.packets)
		case len(b.ready) == b.packets:
			return errCycle
		}
		b.ready, link = append(b.ready, index), b.headers[index*headerWords+nextLink]
	}
	return nil
}
