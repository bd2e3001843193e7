package isa

import (
	"math"
	"math/bits"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// wholeTransfer is a load or a store that moves all lanes at once, with the routines of package
// avx2. It serves the usual case, where each lane's address is one base plus a 32-bit offset, and
// all are valid. In any other it does nothing, and the general step runs.
type wholeTransfer struct {
	*transfer
	locate, split, move call
	// These move the half of a register that a d16 instruction uses. They may have no routine.
	before, after call
}

// wholeTransfer returns nil unless t is such a transfer. Its offsets are those in vaddr, plus offset.
func (c *compiler) wholeTransfer(t *transfer, vaddr decode.Operand, offset uint32) *wholeTransfer {
	routines, ok := avx2.Store(t.size)
	value := t.data
	if t.kind == access.Read {
		routines, ok = avx2.Load(t.size, t.signed)
		value = t.dst
	}
	if !ok || c.generalOnly || t.kind == access.Atomic || !vaddr.IsVector() || !value.IsVector() {
		return nil
	}
	p := &wholeTransfer{transfer: t}
	switch {
	case t.part == decode.Dword:
	case t.kind == access.Read:
		p.after, value = insertPart(value, vectorStaging, t.part, !c.chip.D16ClearsOtherHalf()), vectorStaging
	case t.part == decode.Word1:
		p.before, value = newCall("v_lshrrev_b32", vectorStaging, constantSource(16), vectorSource(value)), vectorStaging
	}
	p.locate = call{routines.Locate, avx2.NewOperands(0, vectorSource(vaddr), constantSource(uint64(offset)))}
	p.split = call{routines.Split, avx2.NewOperands(0, constantSource(t.size))}
	p.move = call{routines.Move, avx2.NewOperands(int(value - decode.V0))}
	return p
}

// reach is the number of bytes from the lowest located offset to the end of the highest one's value.
func (p *wholeTransfer) reach(w *wave) uint64 { return uint64(w.simd.Highest-w.simd.Lowest) + p.size }

// moveAt does the transfer. The caller has checked that data, which starts at the lowest offset, is long enough.
func (p *wholeTransfer) moveAt(w *wave, data []byte, exec uint64) {
	w.simd.Data = &data[0]
	if p.before.routine != nil {
		p.before.run(w, exec)
	}
	p.move.run(w, exec)
	if p.after.routine != nil {
		p.after.run(w, exec)
	}
}

// inLDS returns a step for one access to LDS.
func (p *wholeTransfer) inLDS(general step) step {
	if p == nil {
		return general
	}
	return func(w *wave) {
		exec := w.exec()
		if exec == 0 {
			return
		}
		p.locate.run(w, exec)
		if uint64(w.simd.Highest)+p.size > uint64(len(w.lds)) {
			general(w)
			return
		}
		p.moveAt(w, w.lds[w.simd.Lowest:], exec)
	}
}

// twiceInLDS returns a step for p and then second, whose addresses lie distance bytes further on.
func (p *wholeTransfer) twiceInLDS(second *wholeTransfer, distance int64, general step) step {
	if p == nil || second == nil {
		return general
	}
	return func(w *wave) {
		exec := w.exec()
		if exec == 0 {
			return
		}
		p.locate.run(w, exec)
		lowest, end := int64(w.simd.Lowest), int64(w.simd.Highest)+int64(p.size)
		if lowest+distance < 0 || end+max(distance, 0) > int64(len(w.lds)) {
			general(w)
			return
		}
		p.moveAt(w, w.lds[lowest:], exec)
		second.moveAt(w, w.lds[lowest+distance:], exec)
	}
}

// inMemory returns a step for an access to global memory. The function base gives
// the address that the located offsets count from, or false if there is no such.
func (p *wholeTransfer) inMemory(general step, base func(w *wave, exec uint64) (uint64, bool)) step {
	if p == nil || p.kind == access.Read && p.scope != access.ScopeCached { // such a load must be atomic on the host
		return general
	}
	return func(w *wave) {
		exec := w.exec()
		if exec == 0 {
			return
		}
		p.locate.run(w, exec)
		if addr, ok := base(w, exec); !ok || !p.global(w, addr, exec) {
			general(w)
		}
	}
}

// pairBase is a base for inMemory, where the addresses are a pair of registers plus offset.
func pairBase(vaddr decode.Operand, offset uint64) func(*wave, uint64) (uint64, bool) {
	compare := newCall("v_cmp_eq_u32", vectorStaging, vectorSource(vaddr+1), avx2.Scalar(int(scalarSink), 0))
	return func(w *wave, exec uint64) (uint64, bool) {
		high := w.reg(vaddr + 1)[firstOf(exec)]
		w.s[scalarSink] = high
		compare.run(w, exec)
		base := uint64(high) << 32
		return base + offset, exec&^w.simd.Mask == 0 && base != w.launch.LDSAperture && base != w.launch.ScratchAperture
	}
}

// global reports whether it did the transfer, which needs one window and no fault.
func (p *wholeTransfer) global(w *wave, base, exec uint64) bool {
	data, _ := w.bytesAt(base+uint64(w.simd.Lowest), p.kind)
	// With less than 2 GiB between them, the offsets of a range cannot wrap around.
	if p.reach(w) > min(uint64(len(data)), math.MaxInt32) || w.observed() && !p.observe(w, base, exec) {
		return false
	}
	w.changed = w.changed || p.kind == access.Write
	p.moveAt(w, data, exec)
	return true
}

// observe checks and records the ranges that the lanes cover. It records none if the check refuses one.
func (p *wholeTransfer) observe(w *wave, base, exec uint64) bool {
	p.split.run(w, exec)
	starts, offsets, size := w.simd.Mask, &w.simd.Offsets, p.size
	ends := starts>>1 | choose[uint64](exec > math.MaxUint32, 1<<63, 1<<31)
	next := func(starts, ends uint64) (addr, bytes uint64) {
		first, last := offsets[bits.TrailingZeros64(starts)%maxLanes], offsets[bits.TrailingZeros64(ends)%maxLanes]
		return base + uint64(first), uint64(last-first) + size
	}
	if check := w.launch.Check; check != nil {
		for s, e := starts, ends; s != 0; s, e = s&(s-1), e&(e-1) {
			if addr, bytes := next(s, e); check(access.Access{Addr: addr, Size: bytes, Kind: p.kind, Scope: p.scope}) != nil {
				return false
			}
		}
	}
	if w.launch.Footprint != nil {
		set := w.recordsFor(p.kind, p.scope)
		for s, e := starts, ends; s != 0; s, e = s&(s-1), e&(e-1) {
			set.add(next(s, e))
		}
	}
	return true
}
