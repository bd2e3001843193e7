package isa

import (
	"math/bits"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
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

// readable returns the lanes that are valid sources.
func (m *laneMap) readable(exec uint64) uint64 {
	return choose(m.fetchInactive, lowLanes(maxLanes), exec)
}

// isIn returns 1 if a mask has the lane, and otherwise 0. No mask has noLane.
func isIn(mask uint64, lane int8) uint64 { return mask >> uint8(lane) & 1 }

// enabled returns the lanes that are written.
func (m *laneMap) enabled(exec uint64) uint64 {
	if m.zeroInvalid {
		return exec & m.writable
	}
	readable, valid := m.readable(exec), uint64(0)
	for i, lane := range m.from[:bits.Len64(exec)] {
		valid |= isIn(readable, lane) << (i % maxLanes)
	}
	return exec & m.writable & valid
}

// gather fills to, up to the last active lane. A lane with no valid source gets 0.
func (m *laneMap) gather(to, from *register, exec uint64) {
	readable := m.readable(exec)
	for i, lane := range m.from[:bits.Len64(exec)] {
		to[i] = from[uint8(lane)%maxLanes] & -uint32(isIn(readable, lane))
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
		c.plain = plainLaneRead(name, dst, src, constant(0))
		return func(w *wave) { w.S[dst] = w.reg(src)[w.firstLane()] }
	case "v_readlane_b32":
		dst, src = scalarDestination(dst), c.register(src)
		lane := c.scalarSource(in.Src[1], alu.Int32, in.Literal)
		c.plain = plainLaneRead(name, dst, src, lane)
		return func(w *wave) { w.S[dst] = w.reg(src)[lane.read(w)%uint64(w.lanes)] }
	case "v_writelane_b32":
		x, lane := c.scalarSource(src, alu.Int32, in.Literal), c.scalarSource(in.Src[1], alu.Int32, in.Literal)
		return func(w *wave) { w.reg(dst)[lane.read(w)%uint64(w.lanes)] = uint32(x.read(w)) }
	case "v_swap_b16", "v_swap_b32":
		back, move := *in, choose(name == "v_swap_b16", "v_mov_b16", "v_mov_b32")
		back.Dst, back.Src[0] = src, dst
		return c.simultaneously(c.vectorOp(move, in), c.vectorOp(move, &back))
	case "v_permlane16_b32":
		return c.permuteRowsAlike(in)
	case "v_permlane16_var_b32":
		columns, src := c.register(in.Src[1]), c.register(src)
		return func(w *wave) {
			m := rowMap(in, w.reg(columns))
			m.move(w, dst, src)
		}
	case "v_permlane16_swap_b32":
		return c.swapLanes(in, rowLanes)
	case "v_permlane32_swap_b32":
		return c.swapLanes(in, 2*rowLanes)
	case "v_permlane64_b32":
		c.register(src)
		m := newLaneMap(func(lane int) int { return lane ^ 32 })
		m.fetchInactive = true
		if c.lanes != maxLanes {
			return nothing
		}
		return c.moveLanes(&m, dst, src)
	case "v_movrel_b32":
		return c.vectorRelativeMove(in)
	case "v_swaprel_b32":
		return c.relativeSwap(in)
	}
	return nil
}

// moveLanes compiles a move by a map that is known beforehand.
func (c *compiler) moveLanes(m *laneMap, dst, src decode.Operand) step {
	c.plain = plainMove(c.program, m, c.lanes, dst, src)
	return func(w *wave) { m.move(w, dst, src) }
}

// rowMap is the map of a form of v_permlane16, in which each lane picks a column of a row of lanes.
func rowMap(in *decode.Inst, columns *register) laneMap {
	m := laneMap{writable: lowLanes(maxLanes), fetchInactive: in.OpSel&1 != 0, zeroInvalid: in.OpSel&2 != 0}
	otherRow := choose(in.Op.Has(optable.OtherRow), rowLanes, 0)
	for lane, column := range columns {
		m.from[lane] = int8(lane&^(rowLanes-1)^otherRow) | int8(column%rowLanes)
	}
	return m
}

// permuteRowsAlike compiles the form in which all rows pick the same columns, four bits for each, from two scalar sources.
// Those are nearly always constants in registers, so the map for their first values is kept.
func (c *compiler) permuteRowsAlike(in *decode.Inst) step {
	type known struct {
		packed  uint64
		program avx2.Program
	}
	var first atomic.Pointer[known]
	dst, src, stepsOnly := in.Dst, c.register(in.Src[0]), c.stepsOnly
	low, high := c.scalarSource(in.Src[1], alu.Int32, in.Literal), c.scalarSource(in.Src[2], alu.Int32, in.Literal)
	return func(w *wave) {
		packed, k := uint64(uint32(low.read(w)))|high.read(w)<<32, first.Load()
		if k != nil && k.packed == packed && k.program.Try(w.State) {
			return
		}
		var columns register
		for lane := range columns {
			columns[lane] = uint32(packed >> (lane % rowLanes * 4))
		}
		m := rowMap(in, &columns)
		if k == nil && !stepsOnly {
			k = &known{packed: packed}
			k.program.Add(plainMove(&k.program, &m, w.lanes, dst, src)...)
			first.Store(k)
		}
		m.move(w, dst, src)
	}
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
	return c.moveLanes(&m, dst, src)
}

// permute compiles ds_bpermute, which pulls from the addressed lane, and
// ds_permute, which pushes to it.
func (c *compiler) permute(in *decode.Inst, pull bool) step {
	reach := min(c.isa.PermuteLanes, c.lanes) - 1
	dst, src, address, offset := in.Dst, in.Src[0], in.VAddr, uint32(in.Imm)
	empty := newLaneMap(func(int) int { return noLane })
	empty.fetchInactive = in.Op.Has(optable.FetchInactive)
	return func(w *wave) {
		m, addresses := empty, w.reg(address)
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
