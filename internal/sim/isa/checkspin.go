package isa

import (
	"slices"

	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// maxSpin is the most instructions of a loop that only waits.
const maxSpin = 20

// spin is the search for a short loop that repeats one access until its result changes.
// A compiler would hoist a plain load out of such a loop, so this one is atomic or volatile.
type spin struct {
	code    *valueFlow
	access  *flowNode
	address registerSet // that it takes its address from
	// peeled is set if the access may also be a copy of the loop's first round, which a compiler has put before it.
	peeled bool
}

// spins reports whether the instruction at pc, which is in, reads memory in such a loop.
func (w *wave) spins(pc uint64, in *decode.Inst) bool {
	if !accessesMemory(in) {
		return false
	}
	code := &valueFlow{wave: w, nodes: make(map[uint64]*flowNode)}
	access := code.node(pc)
	return access != nil && (&spin{code: code, access: access, peeled: true}).search()
}

func (s *spin) search() bool {
	for _, use := range s.access.uses {
		if use.Role == decode.ReadsAddress {
			s.address.addUse(use)
		}
	}
	_, result := registersOf(s.access.uses, 0)
	return result != registerSet{} && s.returns(s.access.next[0], maxSpin, result, false)
}

// returns reports whether a path from pc leads back to the access in so many instructions, and leaves memory and
// the address alone. It must take a decision on a register that depends on the result, unless one has been taken.
func (s *spin) returns(pc uint64, length int, dependent registerSet, decided bool) bool {
	if pc == s.access.pc {
		return decided
	}
	n := s.code.node(pc)
	if n == nil || length == 0 {
		return false
	} else if accessesMemory(&n.Inst) {
		alike := n.Op == s.access.Op && n.Imm == s.access.Imm
		return s.peeled && decided && alike && (&spin{code: s.code, access: n}).search()
	}
	read, written := registersOf(n.uses, 0)
	depends := read.meets(&dependent)
	if written.meets(&s.address) && read != (registerSet{}) { // a constant address may be made anew in each round
		return false
	}
	for r := range written.all {
		dependent.set(r, depends)
	}
	decided = decided || depends && len(n.next) > 1
	return !slices.Contains(endsSpin, n.Op.Name) &&
		slices.ContainsFunc(n.next, func(pc uint64) bool { return s.returns(pc, length-1, dependent, decided) })
}

// endsSpin holds the operations during which a wave does more than wait for one word.
var endsSpin = []string{"s_barrier", "s_barrier_wait", "s_call_b64", "s_swappc_b64"}

// accessesMemory reports whether an instruction loads, stores or updates memory.
func accessesMemory(in *decode.Inst) bool {
	if in.Format != decode.SMEM && in.Format < decode.DS {
		return false
	}
	switch in.Op.Name {
	case "nop", "hint", "writeback", "invalidate", "writeback_invalidate", "s_memtime", "s_memrealtime",
		"ds_swizzle_b32", "ds_permute_b32", "ds_bpermute_b32", "ds_gws_init", "ds_gws_barrier":
		return false
	}
	return true
}
