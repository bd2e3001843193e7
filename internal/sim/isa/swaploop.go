package isa

import (
	"slices"
	"sync"

	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// A compiler builds an atomic operation that the chip lacks from a plain load and a loop of compare-and-swap.
// The load is only a first guess, which the swap verifies, so it is part of the atomic and conflicts
// with no other. Such a load is known by where its value goes: into the compared operand of a swap that
// either has the load's own address, or hands its result on to be compared in turn.

// loopPart says what a load or a swap has to do with such a loop.
type loopPart struct {
	isGuess bool
	// mayBeNarrow is set if the loop may stand for an atomic of 8 or 16 bits.
	mayBeNarrow bool
}

// loopParts remembers that of each load and swap that has been looked at.
type loopParts struct {
	mu    sync.Mutex
	known map[blockKey]loopPart
}

// loopPart returns that of the load or swap at pc. It looks at all that can follow it too.
func (w *wave) loopPart(pc uint64) loopPart {
	parts, key := &w.code.loopParts, func(pc uint64) blockKey { return blockKey{pc: pc, lanes: w.lanes} }
	parts.mu.Lock()
	defer parts.mu.Unlock()
	if part, known := parts.known[key(pc)]; known {
		return part
	}
	if parts.known == nil {
		parts.known = make(map[blockKey]loopPart)
	}
	f := valueFlow{wave: w, nodes: make(map[uint64]*flowNode), before: make(map[uint64]uint64)}
	loads, swaps := f.survey(pc)
	for _, swap := range swaps {
		parts.known[key(swap)] = loopPart{mayBeNarrow: !f.replacesWord(f.node(swap))}
	}
	for _, load := range loads {
		var part loopPart
		if len(swaps) > 0 { // Most kernels have none.
			if swap := f.swapFedBy(f.node(load)); swap != nil {
				part = loopPart{isGuess: true, mayBeNarrow: parts.known[key(swap.pc)].mayBeNarrow}
			}
		}
		parts.known[key(load)] = part
	}
	return parts.known[key(pc)]
}

// swapFedBy returns the swap for which a load is the first guess, or nil.
func (f *valueFlow) swapFedBy(load *flowNode) *flowNode {
	if load.isSpill() {
		return nil
	}
	return f.findSwap(load, func(swap *flowNode, addressKept bool) bool {
		return addressKept && swap.hasAddressOf(load) || f.findSwap(swap, func(*flowNode, bool) bool { return true }) != nil
	})
}

// findSwap returns a swap that suits, and whose compared operand is the result of from, or nil.
// addressKept says that the registers of from's address have not changed on the way.
func (f *valueFlow) findSwap(from *flowNode, suits func(swap *flowNode, addressKept bool) bool) *flowNode {
	type state struct {
		pc          uint64
		in          holder
		addressKept bool
	}
	const maxStates = 4096
	var pending []state
	seen := make(map[state]bool)
	advance := func(n *flowNode, in holder, addressKept bool) {
		for _, pc := range n.next {
			if s := (state{pc, in, addressKept && !n.overwritesAddressOf(from)}); !seen[s] && len(seen) < maxStates {
				seen[s], pending = true, append(pending, s)
			}
		}
	}
	if from.writes(from.Dst) {
		advance(from, holder{register: from.Dst}, true)
	}
	for ; len(pending) > 0; pending = pending[1:] {
		s := pending[0]
		n := f.node(s.pc)
		if n == nil {
			continue
		}
		if n.Op.Name == "cmpswap" && n.size() == from.size() && s.in == (holder{register: n.compared()}) && suits(n, s.addressKept) {
			return n
		}
		for _, in := range n.holdersAfter(s.in) {
			advance(n, in, s.addressKept)
		}
	}
	return nil
}

// wordArithmetic holds operations that leave no byte of a word as it was on purpose.
var wordArithmetic = []string{
	"v_add_f32", "v_sub_f32", "v_subrev_f32", "v_mul_f32", "v_fma_f32", "v_min_f32", "v_max_f32", "v_min_num_f32", "v_max_num_f32",
	"v_add_u32", "v_sub_u32", "v_subrev_u32", "v_mul_lo_u32", "v_min_i32", "v_max_i32", "v_min_u32", "v_max_u32",
}

// replacesWord reports whether a swap's new value is surely a whole word: the result of such arithmetic,
// or one for all lanes. A narrower value would have been merged with the old word.
func (f *valueFlow) replacesWord(swap *flowNode) bool {
	const window = 32
	value := swap.Src[bit(swap.Format == decode.DS && swap.Op.Has(optable.CompareFirst))]
	for n, i := f.node(f.before[swap.pc]), 0; n != nil && i < window; n, i = f.node(f.before[n.pc]), i+1 {
		if !n.writes(value) {
			continue
		}
		writer := choose(n.Second != nil && n.Second.Dst == value, n.Second, &n.Inst)
		if writer.Op.Name != "v_mov_b32" || writer.Op.Has(optable.Packed) || writer.SDWA != nil {
			return writer.SDWA == nil && slices.Contains(wordArithmetic, writer.Op.Name)
		}
		if value = writer.Src[0]; !value.IsVector() {
			return true
		}
	}
	return false
}

// compared returns the first register of the value that a swap expects.
func (n *flowNode) compared() decode.Operand {
	if n.Format == decode.DS {
		return n.Src[1-bit(n.Op.Has(optable.CompareFirst))]
	}
	return n.Src[0] + decode.Operand(n.size()/4)
}

func (n *flowNode) overwritesAddressOf(load *flowNode) bool {
	return slices.ContainsFunc(load.uses, func(u decode.Use) bool { return u.Role == decode.ReadsAddress && n.writes(u.First) })
}

// hasAddressOf reports whether a swap names the address of a load. After a scalar load it adds a register of zeros.
func (n *flowNode) hasAddressOf(load *flowNode) bool {
	return n.Imm == load.Imm && n.SBase == load.SBase && (n.VAddr == load.VAddr || load.Format == decode.SMEM)
}
