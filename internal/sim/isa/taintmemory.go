package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/unwritten"
)

// localTaints are those of a workgroup's LDS or scratch. A byte that holds a tainted value counts as unwritten.
type localTaints struct {
	unwritten.Local
	stored map[uint64]byteTaint // of such bytes, by offset
}

type byteTaint struct {
	bits uint8
	cause
}

func (l *localTaints) reset(size uint64) {
	l.Reset(size)
	l.stored = nil
}

// taintByte gives the nth byte of what a lane loads a taint.
func (t *transfer) taintByte(w *wave, lane int, n uint64, b byteTaint) {
	if t.dst == decode.None {
		return
	}
	r, shift := t.place(t.dst, n)
	bits := uint32(b.bits) << shift
	if low, width := span(t.part); t.signed && n == t.size-1 && b.bits >= 0x80 {
		bits |= uint32(lowLanes(int(low+width))) &^ uint32(lowLanes(int(shift)+8))
	}
	own, lane := w.taintOf(r), choose(r.IsVector(), lane, 0)
	own.bits[lane], own.causes[lane] = own.bits[lane]|bits, b.cause
}

// storedTaint returns the taint of the nth byte that a lane stores.
func (t *transfer) storedTaint(w *wave, lane int, n uint64) byteTaint {
	r, shift := t.place(t.data, n)
	if own := w.taints.of(r); own != nil {
		return byteTaint{uint8(own.bits[lane] >> shift), own.causes[lane]}
	}
	return byteTaint{}
}

// storesTaint reports whether any register that the transfer stores has a taint.
func (t *transfer) storesTaint(w *wave) bool {
	for n := uint64(0); w.taints != nil && n < t.size; n += 4 {
		if w.taints.tainted.has(t.data + decode.Operand(n/4)) {
			return true
		}
	}
	return false
}

// followLocal follows a part of one lane's value to or from LDS or scratch: size bytes from the nth on, at offset.
// describe is called for the first that nobody wrote. An atomic leaves a taint where it is, unless it replaces the value.
func (t *transfer) followLocal(w *wave, l *localTaints, lane int, offset, n, size uint64, describe func(n uint64) *unwrittenRead) {
	var read *unwrittenRead
	if t.kind != access.Write && l.Any(offset, offset+size) {
		for i := range size {
			if !l.Any(offset+i, offset+i+1) || !t.means(w, lane, n+i) {
				continue
			}
			b, known := l.stored[offset+i]
			if !known {
				if read == nil {
					read = describe(n + i)
				}
				b = byteTaint{math.MaxUint8, cause{unwrittenRead: read}}
			}
			t.taintByte(w, lane, n+i, b)
		}
	}
	if t.kind == access.Write || t.replaces {
		l.Write(offset, offset+size)
	}
	if t.kind != access.Write || !t.storesTaint(w) {
		return
	}
	for i := range size {
		if b := t.storedTaint(w, lane, n+i); b.bits != 0 {
			if l.stored == nil {
				l.stored = map[uint64]byteTaint{}
			}
			l.Unwrite(offset + i)
			l.stored[offset+i] = b
		}
	}
}

func (w *wave) followLDS(t *transfer, lanes *access.Lanes) {
	l := &w.checks.lds
	switch {
	case t.kind == access.Write && !t.storesTaint(w):
		for addr, end := range lanes.Ranges() {
			l.Write(addr, end)
		}
		return
	case t.kind != access.Write && !l.AnyOf(lanes):
		return
	}
	for lane := range lanesOf(lanes.Active) {
		addr := lanes.Addr(lane)
		t.followLocal(w, l, lane, addr, 0, t.size, func(n uint64) *unwrittenRead { return w.newRead(lane, inLDS, addr+n) })
	}
}

// farPastLDS is an offset that no slip of an index reaches. Tensile's kernels read beyond it on purpose, to get zeros.
const farPastLDS = 1 << 20

// followPastLDS taints the zeros that lanes read before the workgroup's LDS, or just past it.
func (t *transfer) followPastLDS(w *wave, lanes uint64) {
	if t.kind != access.Read || !w.launch.Checks.Has(access.CheckBounds) || !w.followsTaints() {
		return
	}
	for lane := range lanesOf(lanes) {
		if int32(w.addresses[lane]) >= farPastLDS {
			continue
		}
		read := w.newRead(lane, inLDS, max(w.addresses[lane], uint64(len(w.lds))))
		for n := range t.size {
			t.taintByte(w, lane, n, byteTaint{math.MaxUint8, cause{unwrittenRead: read}})
		}
	}
}

// followScratch follows an access within the wave's slot.
func (t *transfer) followScratch(w *wave, lanes, stride uint64) {
	for lane := range lanesOf(lanes) {
		inSlot := w.addresses[lane] - w.slot
		t.pieces(w.addresses[lane], stride, func(addr, n, size uint64) {
			t.followLocal(w, &w.checks.scratch, lane, addr-w.firstSlot, n, size, func(n uint64) *unwrittenRead {
				return w.newRead(lane, inScratch, inSlot/(4*uint64(w.lanes))*4+inSlot%4+n)
			})
		})
	}
}
