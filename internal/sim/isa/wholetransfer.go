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
	routines     avx2.Memory
	locate, move call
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
	p := &wholeTransfer{transfer: t, routines: routines}
	switch {
	case t.part == decode.Dword:
	case t.kind == access.Read:
		p.after, value = insertPart(value, vectorStaging, t.part, !c.chip.D16ClearsOtherHalf()), vectorStaging
	case t.part == decode.Word1:
		p.before, value = newCall("v_lshrrev_b32", vectorStaging, constantSource(16), vectorSource(value)), vectorStaging
	}
	p.locate = call{routines.Locate, avx2.NewOperands(0, vectorSource(vaddr), constantSource(uint64(offset)))}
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
	if nearby := p.routines.MoveNearby; nearby != nil && w.simd.Nearby && p.reach(w)+avx2.Overshoot <= uint64(len(data)) {
		nearby(&w.simd, &p.move.operands, exec)
	} else {
		p.move.run(w, exec)
	}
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
func (p *wholeTransfer) inMemory(general step, base func(*wave) (uint64, bool)) step {
	if p == nil || p.kind == access.Read && p.scope != access.ScopeCached { // such a load must be atomic on the host
		return general
	}
	return func(w *wave) {
		exec := w.exec()
		if exec == 0 {
			return
		}
		located := p.locate.run(w, exec)
		if addr, ok := base(w); !located || !ok || !p.global(w, addr, exec) {
			general(w)
		}
	}
}

// atPairs is inMemory for addresses that are the pair of registers at vaddr, plus offset.
func (p *wholeTransfer) atPairs(general step, vaddr decode.Operand, offset uint64) step {
	if p != nil {
		p.locate.routine = p.routines.LocatePairs
	}
	return p.inMemory(general, func(w *wave) (uint64, bool) {
		base := uint64(w.reg(vaddr + 1)[w.firstLane()]) << 32
		return base + offset, base != w.launch.LDSAperture && base != w.launch.ScratchAperture
	})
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

// observe checks and records the memory that the lanes cover. It records none if the check refuses any.
func (p *wholeTransfer) observe(w *wave, base, exec uint64) bool {
	const fewRanges = 4
	ranges := p.splitLanes(w, exec, 0, p.size)
	if check := w.launch.Check; check != nil {
		for first, last := range ranges.all {
			if addr, size := p.covered(w, base, first, last); check(access.Access{Addr: addr, Size: size, Kind: p.kind, Scope: p.scope}) != nil {
				return false
			}
		}
	}
	if w.launch.Footprint == nil {
		return true
	}
	set, offsets := w.recordsFor(p.kind, p.scope), &w.simd.Offsets
	if stride := offsets[1] - offsets[0]; ranges.count() > fewRanges && stride <= math.MaxInt32 {
		if stripes := p.splitLanes(w, exec, stride, 0); stripes.count() <= ranges.count()/fewRanges {
			for first, last := range stripes.all {
				set.addStrided(base+uint64(offsets[first]), p.size, stride, uint32(last-first+1))
			}
			return true
		}
	}
	for first, last := range ranges.all {
		set.add(p.covered(w, base, first, last))
	}
	return true
}

// covered returns the range from one lane's value to another's.
func (p *wholeTransfer) covered(w *wave, base uint64, first, last int) (addr, size uint64) {
	low, high := w.simd.Offsets[first], w.simd.Offsets[last]
	return base + uint64(low), uint64(high-low) + p.size
}

// splitLanes returns the groups of lanes in which each offset is from step to step+slack above the one before.
func (p *wholeTransfer) splitLanes(w *wave, exec uint64, step uint32, slack uint64) laneGroups {
	w.simd.Step, w.simd.Slack = step, uint32(slack)
	p.routines.Split(&w.simd, nil, exec)
	return laneGroups{w.simd.Mask, w.simd.Mask>>1 | choose[uint64](exec > math.MaxUint32, 1<<63, 1<<31)}
}

// laneGroups divides the lanes. It has masks of those that start a group, and of those that end one.
type laneGroups struct{ firsts, lasts uint64 }

func (g laneGroups) count() int { return bits.OnesCount64(g.firsts) }

func (g laneGroups) all(yield func(first, last int) bool) {
	for g.firsts != 0 && yield(firstOf(g.firsts), firstOf(g.lasts)) {
		g.firsts, g.lasts = g.firsts&(g.firsts-1), g.lasts&(g.lasts-1)
	}
}
