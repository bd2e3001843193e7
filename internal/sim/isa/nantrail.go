package isa

import (
	"math"
	"slices"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// Correct code makes NaNs and drops them: a compiler computes both sides of a condition, and its division, its
// square root and the device library put special cases right at the end. So a new NaN is followed through
// whatever depends on it. It is forgiven if a selection passes it over, and a finding once it leaves its
// work-item, or the program asks whether it is one.

// nanTrail is where a wave holds values that depend on a NaN that it made.
type nanTrail struct {
	held []heldNaN
	// born is those of the current instruction, and carried what that passes on. operands is scratch memory.
	born, carried []heldNaN
	operands      *[3]buffer
}

// heldNaN is some bytes of some lanes. A scalar register counts as every lane, and a pair as its upper register.
type heldNaN struct {
	holder
	bytes decode.Bytes
	lanes uint64
	birth *nanBirth
}

// endsTrail holds the operations of the vector unit that hand a lane's value to others, or test it for a NaN.
var endsTrail = []string{
	"mfma", "wmma", "v_readlane_b32", "v_permlane16_b32", "v_permlane16_var_b32", "v_permlane64_b32",
	"v_permlane16_swap_b32", "v_permlane32_swap_b32",
	"v_cmp_u_f16", "v_cmp_u_f32", "v_cmp_u_f64", "v_cmp_o_f16", "v_cmp_o_f32", "v_cmp_o_f64",
}

// followingNaNs returns a step that also keeps the wave's trail.
func (w *wave) followingNaNs(in decode.Inst, run step) step {
	n := &flowNode{Inst: in, uses: w.decoder.Operands(&in, w.lanes)}
	return func(w *wave) {
		t, exec := &w.nans, w.exec()
		t.born, t.carried = t.born[:0], t.carried[:0]
		for _, h := range t.held {
			n.carry(w, h)
		}
		if run(w); len(t.held)+len(t.born) == 0 {
			return
		}
		n.overwrite(t, exec)
		for _, h := range t.born {
			if n.Op.Has(optable.OneLane) { // It ran in lane 0 of a spare register.
				h.register, h.lanes = n.Dst, math.MaxUint64
			}
			t.add(h)
		}
		for _, h := range t.carried {
			if n.Op.Has(optable.Packed) {
				n.splitPacked(w, h)
			} else {
				t.add(h)
			}
		}
	}
}

// add leaves to an earlier birth the lanes that it has there.
func (t *nanTrail) add(h heldNaN) {
	for _, other := range t.held {
		if other.holder == h.holder && other.bytes == h.bytes {
			h.lanes &^= other.lanes
		}
	}
	if h.lanes != 0 {
		t.held = append(t.held, h)
	}
}

// carry notes the results of n that will depend on h, before n runs.
func (n *flowNode) carry(w *wave, h heldNaN) {
	if !n.Format.IsScalar() && !n.Op.Has(optable.OneLane) {
		h.lanes &= choose(n.Op.Name == "v_readfirstlane_b32", 1<<w.firstLane(), w.exec())
	}
	if n.Op.Name == "load" && n.spillCovers(h.holder) {
		h.holder = holder{register: n.Dst + decode.Operand((h.offset-n.Imm)/4)}
		w.nans.carried = append(w.nans.carried, h)
		return
	}
	for _, u := range n.uses {
		if u.Role == decode.Writes || u.Place == decode.Kept || u.Bytes&h.bytes == 0 || !covers(u, h.register) {
			continue
		}
		half := choose(u.Second, n.Second, &n.Inst)
		passed := h
		switch passed.lanes &= w.lanesTaking(half, u); {
		case passed.lanes == 0:
		case n.isSpill() && u.Role == decode.ReadsData:
			passed.holder = holder{decode.None, n.Imm + 4*int32(h.register-u.First)}
			w.nans.carried = append(w.nans.carried, passed)
		case n.Format == decode.SMEM, n.Format >= decode.DS, n.DPP != nil && u.Place == decode.InSrc0, slices.Contains(endsTrail, n.Op.Name):
			h.birth.stop(w, passed.lanes&w.exec())
		default:
			n.carryToResult(w, passed, u.Second)
		}
	}
}

// lanesTaking returns the lanes in which an instruction's result depends on a source.
func (w *wave) lanesTaking(in *decode.Inst, u decode.Use) uint64 {
	switch in.Op.Name {
	case "v_cndmask_b32", "v_cndmask_b16":
		mask := w.mask(choose(in.Src[2].IsScalar(), in.Src[2], scalarZero))
		return choose(u.Place == decode.InSrc0, ^mask, mask)
	case "s_cselect_b32", "s_cselect_b64":
		return choose[uint64](w.SCC == (u.Place == decode.InSrc0), math.MaxUint64, 0)
	case "v_div_fixup_f16", "v_div_fixup_f32", "v_div_fixup_f64":
		return choose[uint64](u.Place == decode.InSrc0, 0, math.MaxUint64)
	case "v_writelane_b32": // It spills a scalar register, beside others.
		return 0
	}
	return math.MaxUint64
}

// carryToResult passes h on to the result of one half of n. A comparison has none.
func (n *flowNode) carryToResult(w *wave, h heldNaN, second bool) {
	for _, u := range n.uses {
		if u.Role == decode.Writes && u.Place == decode.InDst && u.Second == second {
			h.register, h.bytes = u.First+decode.Operand(u.Count-1), u.Bytes
			h.lanes = choose(h.register.IsVector(), h.lanes, math.MaxUint64)
			w.nans.carried = append(w.nans.carried, h)
		}
	}
}

// splitPacked adds h for each of the two results, in the lanes where that one is a NaN.
func (n *flowNode) splitPacked(w *wave, h heldNaN) {
	op, _ := alu.Lookup(n.Op.Name)
	pack := choose(op.Dst.Is16(), packOf(alu.F16), packOf(alu.F32))
	for half := range 2 {
		part := h
		part.register, part.bytes = n.Dst+decode.Operand(half), decode.AllBytes
		if op.Dst.Is16() {
			part.register, part.bytes = n.Dst, 0b11<<(2*half)
		}
		for lane := range lanesOf(h.lanes) {
			part.lanes &^= bit(pack.nans(uint64(w.reg(part.register)[lane])>>(8*firstOf(uint64(part.bytes)))) == 0) << lane
		}
		w.nans.add(part)
	}
}

// overwrite drops what n has written over, in the lanes of exec.
func (n *flowNode) overwrite(t *nanTrail, exec uint64) {
	for i := range t.held {
		h := &t.held[i]
		index := h.offset - n.Imm
		if h.register == decode.None && n.isSpill() && n.Op.Name == "store" && index >= 0 && uint64(index) < n.size() ||
			slices.ContainsFunc(n.uses, func(u decode.Use) bool {
				return u.Role == decode.Writes && u.Bytes&h.bytes != 0 && covers(u, h.register)
			}) {
			h.lanes &^= choose(h.register.IsScalar(), math.MaxUint64, exec)
		}
	}
	t.held = slices.DeleteFunc(t.held, func(h heldNaN) bool { return h.lanes == 0 })
}

// spillCovers reports whether h is in the scratch that n moves.
func (n *flowNode) spillCovers(h holder) bool {
	return h.register == decode.None && n.isSpill() && uint64(uint32(h.offset-n.Imm)) < n.size()
}
