package isa

import (
	"math"
	"math/bits"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// A plain load or store is one where each lane's address is one base plus a 32-bit offset, and all are valid.

// locate adds the op that takes the offsets from vaddr.
func (p *plain) locate(vaddr decode.Operand, offset uint32, pairs bool) {
	if !vaddr.IsVector() {
		p.refuse()
	}
	*p = append(*p, avx2.Locate(execPair, int(vaddr-decode.V0), offset, pairs))
}

// move adds the ops of t that follow the choice of its memory.
func (c *compiler) move(p *plain, t *transfer) {
	const staging = int(vectorStaging - decode.V0)
	switch {
	case t.kind == access.Write && t.part == decode.Word1:
		p.vector("v_lshrrev_b32", execPair, vectorStaging, constantSource(16), vectorSource(t.data))
		*p = append(*p, avx2.Store(execPair, staging, t.size))
	case t.kind == access.Write:
		*p = append(*p, avx2.Store(execPair, int(t.data-decode.V0), t.size))
	case t.kind != access.Read:
		p.refuse()
	case t.part == decode.Dword:
		*p = append(*p, avx2.Load(execPair, int(t.dst-decode.V0), t.size, t.signed))
	default:
		*p = append(*p, avx2.Load(execPair, staging, t.size, t.signed))
		p.insert(execPair, t.dst, vectorStaging, t.part, !c.chip.D16ClearsOtherHalf())
	}
}

// plainLDS gives one or two accesses to LDS their ops, and returns their step. Checks need
// to come between the ops, so then those run inside the step.
func (c *compiler) plainLDS(vaddr decode.Operand, accesses []ldsAccess, general step) step {
	var locate, move plain
	first, last := accesses[0], accesses[len(accesses)-1]
	distance := int32(last.offset - first.offset)
	extent := max(distance, 0) + int32(first.size)
	locate.locate(vaddr, first.offset, false)
	locate = append(locate, avx2.WithinLDS(min(distance, 0), extent))
	for _, a := range accesses {
		move = append(move, avx2.InLDS(int32(a.offset-first.offset)))
		c.move(&move, a.transfer)
	}
	if !c.checks.Has(watchingChecks | access.CheckBounds) {
		c.plain = slices.Concat(locate, move)
		return general
	} else if !avx2.Runnable(locate...) || !avx2.Runnable(move...) {
		return general
	}
	var locating, moving avx2.Program
	locating.Add(locate...)
	moving.Add(move...)
	return func(w *wave) {
		if !locating.Try(w.State) || w.Highest+uint32(extent) > w.launch.GroupSegmentSize {
			general(w)
			return
		}
		for _, a := range accesses {
			w.watchLocated(a.transfer, uint64(int32(a.offset-first.offset)))
			w.checkLDS(a.transfer)
		}
		moving.Try(w.State)
	}
}

// plainGlobal is an access to global memory. Go finds that memory, between its two programs.
type plainGlobal struct {
	*transfer
	locate, move avx2.Program
	// base gives the address that the located offsets count from, or false if there is no such.
	base func(*wave) (uint64, bool)
}

// plainGlobal returns a step that tries the plain form of t, and else runs the general step.
func (c *compiler) plainGlobal(t *transfer, locate plain, base func(*wave) (uint64, bool), general step) step {
	move := plain{avx2.InWindow()}
	c.move(&move, t)
	coherent := t.kind == access.Read && t.scope != access.ScopeCached // such a load must be atomic on the host
	if coherent || c.stepsOnly || !avx2.Runnable(locate...) || !avx2.Runnable(move...) {
		return general
	}
	g := &plainGlobal{transfer: t, base: base}
	g.locate.Add(append(locate, avx2.Split(execPair, t.size))...)
	g.move.Add(move...)
	return func(w *wave) {
		if !g.execute(w) {
			general(w)
		}
	}
}

// atOffsets is plainGlobal for addresses that are base plus a register.
func (c *compiler) atOffsets(t *transfer, vaddr decode.Operand, offset uint32, base func(*wave) (uint64, bool), general step) step {
	var p plain
	p.locate(vaddr, offset, false)
	return c.plainGlobal(t, p, base, general)
}

// atPairs is plainGlobal for addresses that are a pair of registers plus offset.
func (c *compiler) atPairs(t *transfer, vaddr decode.Operand, offset uint64, general step) step {
	var p plain
	p.locate(vaddr, 0, true)
	return c.plainGlobal(t, p, func(w *wave) (uint64, bool) {
		base := uint64(w.reg(vaddr + 1)[w.firstLane()]) << 32
		return base + offset, base != w.launch.LDSAperture && base != w.launch.ScratchAperture
	}, general)
}

// execute reports whether it did the transfer, which needs one window and no fault.
func (g *plainGlobal) execute(w *wave) bool {
	if !g.locate.Try(w.State) {
		return false
	}
	base, ok := g.base(w)
	if !ok {
		return false
	}
	// With less than 2 GiB between them, the offsets of a range cannot wrap around.
	data, _ := w.bytesAt(base+uint64(w.Lowest), g.kind)
	if uint64(w.Highest-w.Lowest)+g.size > min(uint64(len(data)), math.MaxInt32) || w.launch.Check != nil && !g.check(w, base) {
		return false
	}
	if w.launch.Footprint != nil {
		g.record(w, base)
	}
	w.Window, w.changed = data, w.changed || g.kind == access.Write
	if !w.watched() {
		return g.move.Try(w.State)
	}
	var done bool
	w.watchLocated(g.transfer, base)
	w.checkGlobal(g.transfer, func() { done = g.move.Try(w.State) })
	return done
}

func (g *plainGlobal) check(w *wave, base uint64) bool {
	// Most often one buffer holds all the lanes, and what lies between them.
	whole := access.Access{Addr: base + uint64(w.Lowest), Size: uint64(w.Highest-w.Lowest) + g.size, Kind: g.kind, Scope: g.scope}
	if w.launch.Check(whole) == nil {
		return true
	}
	for first, last := range w.groupsFrom(w.Ranges).all {
		addr, size := g.covered(w, base, first, last)
		if w.launch.Check(access.Access{Addr: addr, Size: size, Kind: g.kind, Scope: g.scope}) != nil {
			return false
		}
	}
	return true
}

func (g *plainGlobal) record(w *wave, base uint64) {
	set, ranges, stride := w.recordsFor(g.kind, g.scope), bits.OnesCount64(w.Ranges), w.Offsets[1]-w.Offsets[0]
	if ranges > avx2.FewRanges && stride <= math.MaxInt32 && bits.OnesCount64(w.Stripes) <= ranges/avx2.FewRanges {
		for first, last := range w.groupsFrom(w.Stripes).all {
			set.addStrided(base+uint64(w.Offsets[first]), g.size, stride, uint32(last-first+1))
		}
		return
	}
	for first, last := range w.groupsFrom(w.Ranges).all {
		set.add(g.covered(w, base, first, last))
	}
}

// covered returns the range from one lane's value to another's.
func (g *plainGlobal) covered(w *wave, base uint64, first, last int) (addr, size uint64) {
	low, high := w.Offsets[first], w.Offsets[last]
	return base + uint64(low), uint64(high-low) + g.size
}

// laneGroups divides the located lanes. It has masks of those that start a group, and of those that end one.
type laneGroups struct{ firsts, lasts uint64 }

func (w *wave) groupsFrom(firsts uint64) laneGroups {
	return laneGroups{firsts, firsts>>1 | choose[uint64](w.exec() > math.MaxUint32, 1<<63, 1<<31)}
}

func (g laneGroups) all(yield func(first, last int) bool) {
	for g.firsts != 0 && yield(firstOf(g.firsts), firstOf(g.lasts)) {
		g.firsts, g.lasts = g.firsts&(g.firsts-1), g.lasts&(g.lasts-1)
	}
}
