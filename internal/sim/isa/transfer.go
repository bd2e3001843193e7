package isa

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// transfer is the load, store or atomic of a vector memory instruction, apart from its
// addressing. Its methods take each lane's address from the wave's addresses.
type transfer struct {
	kind   access.Kind
	size   uint64
	signed bool
	part   decode.Select // the half of the register that a d16 instruction uses
	scope  access.Scope
	role   raceRole

	update   atomicOp
	replaces bool           // the atomic's new value does not depend on the old one
	dst      decode.Operand // decode.None if an atomic returns nothing
	data     decode.Operand
	compared decode.Operand // an atomic's second operand
	inLDS    *transfer      // what a flat atomic does in LDS, if that differs

	loopPart
	sums    floatPack   // what the atomic adds, if NaNs are checked
	changes changeMask  // nil unless the atomic may stand for a narrower one
	reach   atomicReach // anyMemory unless it is checked
}

// A stride is the distance in bytes between the dwords of one lane's value. It is
// packedDwords, except in scratch and swizzled buffers, which interleave the lanes.
const packedDwords = 4

// extent is the number of bytes that one lane's value spans, gaps included.
func (t *transfer) extent(stride uint64) uint64 { return (t.size-1)/4*stride + (t.size-1)%4 + 1 }

// bounds returns the lowest and highest of the lanes' addresses, and the bitwise OR of them all.
func (w *wave) bounds(lanes uint64) (lowest, highest, union uint64) {
	lowest = math.MaxUint64
	for first, end := range runsOf(lanes) {
		for _, a := range w.addresses[first:end] {
			lowest, highest, union = min(lowest, a), max(highest, a), union|a
		}
	}
	return lowest, highest, union
}

// global accesses memory that other workgroups can see.
func (t *transfer) global(w *wave, lanes, stride uint64) {
	if t.kind != access.Write && t.scope != access.ScopeCached && lanes != 0 {
		w.notePoll(access.Access{Addr: w.addresses[firstOf(lanes)], Size: t.size, Kind: t.kind, Scope: t.scope})
	}
	w.changed = w.changed || t.kind == access.Write && lanes != 0
	switch {
	case !w.observed():
	case t.mayBeWidened():
		t.observeWidened(w, lanes)
	case stride == packedDwords:
		w.observeLanes(lanes, access.Access{Size: t.size, Kind: t.kind, Scope: t.scope})
	default:
		for i := range lanesOf(lanes) {
			t.pieces(w.addresses[i], stride, func(addr, _, size uint64) {
				w.observe(i, access.Access{Addr: addr, Size: size, Kind: t.kind, Scope: t.scope})
			})
		}
	}
	if t.reach != anyMemory {
		t.checkReach(w, lanes)
	}
	t.checkMapped(w, lanes, stride)
}

// mapped accesses memory through the page table. Usually one window serves all lanes.
func (t *transfer) mapped(w *wave, lanes, stride uint64) {
	if lanes == 0 {
		return
	}
	lowest, highest, union := w.bounds(lanes)
	aligned := union%min(t.size, 4) == 0
	data, _ := w.bytesAt(lowest, t.kind)
	switch room := uint64(len(data)); {
	case highest-lowest < room && t.extent(stride) <= room-(highest-lowest) && (aligned || stride == packedDwords):
		t.move(w, lanes, data, lowest, stride)
	case lanes&(lanes-1) != 0:
		for i := range lanesOf(lanes) {
			t.mapped(w, 1<<i, stride)
		}
	default:
		t.piecewise(w, lanes, lowest, stride)
	}
}

// pieces visits each contiguous part of the value at addr, with its offset in the value.
func (t *transfer) pieces(addr, stride uint64, visit func(addr, offset, size uint64)) {
	for offset := uint64(0); offset < t.size; {
		size := t.size - offset
		if stride != packedDwords {
			size = min(size, 4-addr%4)
		}
		visit(addr, offset, size)
		offset, addr = offset+size, addr&^3+stride
	}
}

// piecewise handles a lane whose value does not lie in one accessible window, or is
// interleaved and unaligned. It copies through the bounce buffer, and raises any fault.
func (t *transfer) piecewise(w *wave, lane, addr, stride uint64) {
	value := bytesOf(w.bounce[:])
	if t.kind == access.Write {
		t.move(w, lane, value, addr, packedDwords)
	}
	t.pieces(addr, stride, func(addr, offset, size uint64) {
		if fault := w.copyMemory(value[offset:offset+size], addr, t.kind); fault != nil {
			w.fail(firstOf(lane), fault)
		}
	})
	if t.kind == access.Atomic { // an aligned atomic would have been in one window
		t.failMisaligned(w, firstOf(lane))
	}
	if t.kind == access.Read {
		t.move(w, lane, value, addr, packedDwords)
	}
}

func (t *transfer) failMisaligned(w *wave, lane int) {
	w.fail(lane, &Fault{Kind: FaultMisaligned, Access: access.Access{Addr: w.addresses[lane], Size: t.size, Kind: t.kind, Scope: t.scope}})
}

// local accesses LDS. Past its end, hardware reads zeros and drops writes. Compiled code
// does read there, so that is never a fault. A write is one if bounds are checked.
func (t *transfer) local(w *wave, lanes uint64) {
	var outside uint64
	room := int64(len(w.lds)) - int64(t.size)
	for i, a := range w.addresses[:bits.Len64(lanes)] {
		if int64(a) > room {
			outside |= 1 << i & lanes
		}
	}
	if t.kind != access.Read && w.launch.Checks.Has(access.CheckBounds) {
		t.checkLDSBounds(w, lanes)
	}
	if w.watched() && lanes != outside {
		w.watchAddresses(t, lanes&^outside)
		w.checkLDS(t)
	}
	t.followPastLDS(w, outside)
	t.move(w, lanes&^outside, w.lds, 0, packedDwords)
	t.outOfRange(w, outside)
}

// private accesses scratch. Each address is an offset in the work-item's private memory.
// Hardware interleaves that: the first dword of every lane, then the second, and so on.
func (t *transfer) private(w *wave, lanes, base uint64) {
	stride := 4 * uint64(w.lanes)
	for i := range lanesOf(lanes) {
		offset := w.addresses[i]
		w.addresses[i] = base + offset/4*stride + 4*uint64(i) + offset%4
	}
	t.withinSlot(w, lanes, stride)
}

// withinSlot accesses scratch, and faults outside the wave's own slot. Hardware has no
// such check: there a stack overflow silently corrupts the next wave.
func (t *transfer) withinSlot(w *wave, lanes, stride uint64) {
	for i := range lanesOf(lanes) {
		if offset := w.addresses[i] - w.slot; offset >= w.slotSize || offset+t.extent(stride) > w.slotSize {
			w.fail(i, &Fault{
				Kind: FaultUnmapped, Access: access.Access{Addr: w.addresses[i], Size: t.size, Kind: t.kind},
				Err: fmt.Errorf("outside the work-item's %d bytes of scratch", w.slotSize/uint64(w.lanes)),
			})
		}
	}
	if w.followsTaints() {
		t.followScratch(w, lanes, stride)
	}
	t.mapped(w, lanes, stride)
}

// outOfRange completes lanes whose address is out of range: a result is zero, and a store is dropped.
func (t *transfer) outOfRange(w *wave, lanes uint64) {
	if lanes == 0 || t.kind == access.Write || t.dst == decode.None {
		return
	}
	w.bounce = [2]uint64{}
	for i := range lanesOf(lanes) {
		w.addresses[i] = 0
	}
	t.copyLanes(w, lanes, bytesOf(w.bounce[:]), 0, packedDwords)
}
