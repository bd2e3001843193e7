package isa

import (
	"math/bits"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

const (
	rowLanes = 16
	noLane   = -1
)

// laneMap says from which lane each lane takes a value.
type laneMap struct {
	from          [maxLanes]int8 // or noLane
	writable      uint64         // the lanes that DPP's row and bank masks allow
	zeroInvalid   bool           // a lane with no valid source gets 0; otherwise it is not written
	fetchInactive bool           // an inactive lane is a valid source
}

func (m *laneMap) valid(lane int, exec uint64) bool {
	from := int(m.from[lane])
	return from != noLane && (m.fetchInactive || has(exec, from))
}

// enabled returns the lanes that are written.
func (m *laneMap) enabled(exec uint64) uint64 {
	enabled := exec & m.writable
	if !m.zeroInvalid {
		for i := range lanesOf(enabled) {
			enabled &^= bit(!m.valid(i, exec)) << i
		}
	}
	return enabled
}

func (m *laneMap) gather(to, from *register, exec uint64) {
	for i := range lanesOf(exec) {
		to[i] = 0
		if m.valid(i, exec) {
			to[i] = from[m.from[i]]
		}
	}
}

// move sets each enabled lane of dst from its source lane in src.
func (m *laneMap) move(w *wave, dst, src decode.Operand) {
	exec, moved, to := w.exec(), &w.sources[0].low, w.reg(dst)
	m.gather(moved, w.reg(src), exec)
	for i := range lanesOf(m.enabled(exec)) {
		to[i] = moved[i]
	}
}

func newLaneMap(from func(lane int) int) laneMap {
	m := laneMap{writable: lowLanes(maxLanes), zeroInvalid: true}
	for i := range m.from {
		m.from[i] = int8(from(i))
	}
	return m
}

// crossLane compiles the vector instructions that move data between lanes or
// registers, instead of computing each lane from its own operands.
func (c *compiler) crossLane(name string, in *decode.Inst) step {
	if in.Op.Has(optable.OneLane) {
		return c.oneLane(name, in)
	}
	dst, src := in.Dst, in.Src[0]
	switch name {
	case "v_readfirstlane_b32":
		dst, src = scalarDestination(dst), c.register(src)
		return func(w *wave) { w.s[dst] = w.reg(src)[w.firstLane()] }
	case "v_readlane_b32":
		dst, src = scalarDestination(dst), c.register(src)
		lane := c.scalarSource(in.Src[1], alu.Int32, in.Literal)
		return func(w *wave) { w.s[dst] = w.reg(src)[lane.read(w)%uint64(w.lanes)] }
	case "v_writelane_b32":
		x, lane := c.scalarSource(src, alu.Int32, in.Literal), c.scalarSource(in.Src[1], alu.Int32, in.Literal)
		return func(w *wave) { w.reg(dst)[lane.read(w)%uint64(w.lanes)] = uint32(x.read(w)) }
	case "v_swap_b16", "v_swap_b32":
		back, move := *in, choose(name == "v_swap_b16", "v_mov_b16", "v_mov_b32")
		back.Dst, back.Src[0] = src, dst
		return simultaneously(c.vectorOp(move, in), c.vectorOp(move, &back))
	case "v_permlane16_b32":
		return c.permuteRows(in, c.uniformColumns(in))
	case "v_permlane16_var_b32":
		columns := c.register(in.Src[1])
		return c.permuteRows(in, func(w *wave, lane int) uint32 { return w.reg(columns)[lane] })
	case "v_permlane16_swap_b32":
		return c.swapLanes(in, rowLanes)
	case "v_permlane32_swap_b32":
		return c.swapLanes(in, 2*rowLanes)
	case "v_permlane64_b32":
		c.register(src)
		m := newLaneMap(func(lane int) int { return lane ^ 32 })
		m.fetchInactive = true
		return choose[step](c.lanes == maxLanes, func(w *wave) { m.move(w, dst, src) }, nothing)
	case "v_movrel_b32":
		return c.vectorRelativeMove(in)
	case "v_swaprel_b32":
		return c.relativeSwap(in)
	}
	return nil
}

// permuteRows compiles the forms of v_permlane16, in which each lane picks a column of a row of lanes.
func (c *compiler) permuteRows(in *decode.Inst, column func(w *wave, lane int) uint32) step {
	dst, src, otherRow := in.Dst, c.register(in.Src[0]), choose(in.Op.Has(optable.OtherRow), rowLanes, 0)
	controls := laneMap{writable: lowLanes(maxLanes), fetchInactive: in.OpSel&1 != 0, zeroInvalid: in.OpSel&2 != 0}
	return func(w *wave) {
		m := controls
		for lane := range w.lanes {
			m.from[lane] = int8(lane&^(rowLanes-1)^otherRow) | int8(column(w, lane)%rowLanes)
		}
		m.move(w, dst, src)
	}
}

// uniformColumns reads the columns that all rows pick, four bits for each, from two scalar sources.
func (c *compiler) uniformColumns(in *decode.Inst) func(*wave, int) uint32 {
	halves := [2]scalarSource{c.scalarSource(in.Src[1], alu.Int32, in.Literal), c.scalarSource(in.Src[2], alu.Int32, in.Literal)}
	return func(w *wave, lane int) uint32 { return uint32(halves[lane/8%2].read(w)) >> (lane % 8 * 4) }
}

// swapLanes compiles gfx950's lane swaps. The lanes form groups of the given size, and
// each odd group of the destination changes places with the even group before it in the source.
func (c *compiler) swapLanes(in *decode.Inst, group int) step {
	dst, src := in.Dst, c.register(in.Src[0])
	var odd uint64
	for lane := range maxLanes {
		odd |= bit(lane&group != 0) << lane
	}
	m := newLaneMap(func(lane int) int { return lane ^ group })
	m.fetchInactive, m.zeroInvalid = in.OpSel&1 != 0, in.OpSel&2 != 0
	return func(w *wave) {
		exec, fromSrc, fromDst := w.exec(), &w.sources[0].low, &w.sources[0].high
		m.gather(fromSrc, w.reg(src), exec)
		m.gather(fromDst, w.reg(dst), exec)
		enabled := m.enabled(exec)
		for lane := range lanesOf(enabled & odd) {
			w.reg(dst)[lane] = fromSrc[lane]
		}
		for lane := range lanesOf(enabled &^ odd) {
			w.reg(src)[lane] = fromDst[lane]
		}
	}
}

func (c *compiler) swizzle(in *decode.Inst) step {
	const quadMode, rotateMode, fftMode = 0x8000, 0xc000, 0xe000
	control, dst, src := uint32(in.Imm), in.Dst, in.VAddr
	and, or, xor := int(field(control, 0, 5)), int(field(control, 5, 5)), int(field(control, 10, 5))
	m := newLaneMap(func(lane int) int {
		switch {
		case control >= fftMode:
			reversed := int(bits.Reverse8(uint8(lane&31)) >> 3)
			return lane&(and|32) | reversed>>bits.OnesCount(uint(and))
		case control >= rotateMode:
			fixed := and | 32
			return lane&fixed | (lane+choose(xor&1 != 0, -or, or))&^fixed&31
		case control >= quadMode:
			return quadSource(control, lane)
		}
		return lane&32 | (lane&and | or) ^ xor
	})
	return func(w *wave) { m.move(w, dst, src) }
}

// permute compiles ds_bpermute, which pulls from the addressed lane, and
// ds_permute, which pushes to it.
func (c *compiler) permute(in *decode.Inst, pull bool) step {
	reach, fetchInactive := min(c.isa.PermuteLanes, c.lanes)-1, in.Op.Has(optable.FetchInactive)
	dst, src, address, offset := in.Dst, in.Src[0], in.VAddr, uint32(in.Imm)
	return func(w *wave) {
		m, addresses := newLaneMap(func(int) int { return noLane }), w.reg(address)
		m.fetchInactive = fetchInactive
		for i := range lanesOf(w.exec()) {
			other := i&^reach | int((addresses[i]+offset)/4)&reach
			if pull {
				m.from[i] = int8(other)
			} else {
				m.from[other] = int8(i)
			}
		}
		m.move(w, dst, src)
	}
}
