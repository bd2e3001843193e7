package isa

import (
	"encoding/binary"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// move does the transfer between the lanes' registers and data. The first byte of data
// has the address base, and every lane's address must lie within it.
func (t *transfer) move(w *wave, lanes uint64, data []byte, base, stride uint64) {
	switch {
	case t.kind == access.Atomic:
		t.atomically(w, lanes, data, base)
	case t.kind == access.Read && t.scope != access.ScopeCached && (t.size == 4 || t.size == 8) && stride == packedDwords:
		t.loadCoherent(w, lanes, data, base)
	default:
		t.copyLanes(w, lanes, data, base, stride)
	}
}

// loadCoherent uses the host's atomic loads, since another worker or the host may be writing the same memory.
func (t *transfer) loadCoherent(w *wave, lanes uint64, data []byte, base uint64) {
	for i := range lanesOf(lanes) {
		if addr := w.addresses[i]; addr%t.size == 0 {
			t.setResult(w, i, loadAtomic(data[addr-base:][:t.size]))
		} else {
			t.copyLanes(w, 1<<i, data, base, packedDwords)
		}
	}
}

// setResult writes one lane's result of 4 or 8 bytes to its registers.
func (t *transfer) setResult(w *wave, lane int, x uint64) {
	w.reg(t.dst)[lane] = uint32(x)
	if t.size == 8 {
		w.reg(t.dst + 1)[lane] = uint32(x >> 32)
	}
}

// copyLanes stores if the transfer is a write, and loads otherwise.
func (t *transfer) copyLanes(w *wave, lanes uint64, data []byte, base, stride uint64) {
	first, one, two, small := t.dst, gather32, gather64, (*transfer).loadSmall
	if t.kind == access.Write {
		first, one, two, small = t.data, scatter32, scatter64, (*transfer).storeSmall
	}
	if t.size < 4 {
		small(t, w, lanes, data, base)
		return
	}
	// Each later dword lies stride bytes further on. Lowering the base by that much
	// reaches it without changing every address.
	last := first + decode.Operand(t.size/4) - 1
	for r, at := first, base; r <= last; r, at = r+1, at-stride {
		if r == last || stride != packedDwords {
			for from, to := range runsOf(lanes) {
				one(w.reg(r)[from:to], w.addresses[from:to], data, at)
			}
			continue
		}
		// Two dwords at once, so that a 64-bit value is not torn.
		for from, to := range runsOf(lanes) {
			two(w.reg(r)[from:to], w.reg(r + 1)[from:to], w.addresses[from:to], data, at)
		}
		r, at = r+1, at-stride
	}
}

func gather32(r []uint32, addresses []uint64, data []byte, base uint64) {
	for i, a := range addresses[:len(r)] {
		r[i] = binary.LittleEndian.Uint32(data[a-base : a-base+4 : a-base+4])
	}
}

func scatter32(r []uint32, addresses []uint64, data []byte, base uint64) {
	for i, a := range addresses[:len(r)] {
		binary.LittleEndian.PutUint32(data[a-base:a-base+4:a-base+4], r[i])
	}
}

func gather64(low, high []uint32, addresses []uint64, data []byte, base uint64) {
	high = high[:len(low)]
	for i, a := range addresses[:len(low)] {
		x := binary.LittleEndian.Uint64(data[a-base : a-base+8 : a-base+8])
		low[i], high[i] = uint32(x), uint32(x>>32)
	}
}

func scatter64(low, high []uint32, addresses []uint64, data []byte, base uint64) {
	high = high[:len(low)]
	for i, a := range addresses[:len(low)] {
		binary.LittleEndian.PutUint64(data[a-base:a-base+8:a-base+8], uint64(low[i])|uint64(high[i])<<32)
	}
}

func (t *transfer) loadSmall(w *wave, lanes uint64, data []byte, base uint64) {
	r := w.reg(t.dst)
	low, width := span(t.part)
	place := uint32(lowLanes(int(width))) << low
	keep := choose(w.processor.chip.D16ClearsOtherHalf(), 0, ^place)
	for i := range lanesOf(lanes) {
		at := data[w.addresses[i]-base:]
		x := uint32(at[0])
		if t.size == 2 {
			x = uint32(binary.LittleEndian.Uint16(at))
		}
		if t.signed {
			x = uint32(signExtend(x, 8*uint(t.size)))
		}
		r[i] = r[i]&keep | x<<low&place
	}
}

func (t *transfer) storeSmall(w *wave, lanes uint64, data []byte, base uint64) {
	r := w.reg(t.data)
	low, _ := span(t.part)
	for i := range lanesOf(lanes) {
		at := data[w.addresses[i]-base:]
		if t.size == 1 {
			at[0] = uint8(r[i] >> low)
		} else {
			binary.LittleEndian.PutUint16(at, uint16(r[i]>>low))
		}
	}
}
