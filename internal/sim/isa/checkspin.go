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
	w       *wave
	start   uint64 // of the access
	access  *decode.Inst
	address registerSet // that it takes its address from
	// peeled is set if the access may also be a copy of the loop's first round, which a compiler has put before it.
	peeled bool
}

// spins reports whether the instruction at pc reads memory in such a loop.
func (w *wave) spins(pc uint64, in *decode.Inst) bool {
	return accessesMemory(in) && (&spin{w: w, start: pc, access: in, peeled: true}).search()
}

func (s *spin) search() bool {
	var result registerSet
	for _, use := range s.w.decoder.Operands(s.access, s.w.lanes) {
		switch use.Role {
		case decode.ReadsAddress:
			s.address.addUse(use)
		case decode.Writes:
			result.addUse(use)
		case decode.ReadsData:
		}
	}
	return result != registerSet{} && s.returns(s.start+4*uint64(s.access.Words), maxSpin, result, false)
}

// returns reports whether a path from pc leads back to the access in so many instructions, and leaves memory and
// the address alone. It must take a decision on a register that depends on the result, unless one has been taken.
func (s *spin) returns(pc uint64, length int, dependent registerSet, decided bool) bool {
	if pc == s.start {
		return decided
	}
	in, ok := s.w.decodeAt(pc)
	if !ok || length == 0 {
		return false
	} else if accessesMemory(&in) {
		alike := in.Op == s.access.Op && in.Imm == s.access.Imm
		return s.peeled && decided && alike && (&spin{w: s.w, start: pc, access: &in}).search()
	}
	var read, written registerSet
	for _, use := range s.w.decoder.Operands(&in, s.w.lanes) {
		choose(use.Role == decode.Writes, &written, &read).addUse(use)
	}
	depends := read.meets(&dependent)
	if written.meets(&s.address) && read != (registerSet{}) { // a constant address may be made anew in each round
		return false
	}
	for r := range written.all {
		dependent.set(r, depends)
	}
	next := appendSuccessors(nil, pc, &in)
	decided = decided || depends && len(next) > 1
	return !slices.Contains(endsSpin, in.Op.Name) &&
		slices.ContainsFunc(next, func(pc uint64) bool { return s.returns(pc, length-1, dependent, decided) })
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
