package isa

import (
	"slices"

	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// valueFlow follows values through the code of one function.
type valueFlow struct {
	wave  *wave
	nodes map[uint64]*flowNode
	// before holds the address of the instruction that comes before each in memory.
	before map[uint64]uint64
}

type flowNode struct {
	decode.Inst
	pc   uint64
	uses []decode.Use
	next []uint64
}

// decodeAt decodes the instruction at pc, if there is a valid one.
func (w *wave) decodeAt(pc uint64) (decode.Inst, bool) {
	words, _ := w.fetch(pc)
	in, err := w.decoder.Decode(words)
	return in, err == nil && in.Op.Name != ""
}

// appendSuccessors adds the instructions that can follow in. A call comes back.
func appendSuccessors(to []uint64, pc uint64, in *decode.Inst) []uint64 {
	next := pc + 4*uint64(in.Words)
	switch label := next + 4*uint64(in.Imm); in.Op.Name {
	case "s_endpgm", "s_setpc_b64":
		return to
	case "s_branch":
		return append(to, label)
	case "s_cbranch_scc0", "s_cbranch_scc1", "s_cbranch_vccz", "s_cbranch_vccnz", "s_cbranch_execz", "s_cbranch_execnz":
		return append(to, label, next)
	}
	return append(to, next)
}

// survey returns the loads and the swaps that can be reached from start.
func (f *valueFlow) survey(start uint64) (loads, swaps []uint64) {
	for pending := []uint64{start}; len(pending) > 0; {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		in, ok := f.wave.decodeAt(pc)
		next := pc + 4*uint64(in.Words)
		if _, seen := f.before[next]; seen || !ok {
			continue
		}
		f.before[next] = pc
		switch in.Op.Name {
		case "load":
			loads = append(loads, pc)
		case "cmpswap":
			swaps = append(swaps, pc)
		}
		pending = appendSuccessors(pending, pc, &in)
	}
	return loads, swaps
}

// node returns the instruction at pc, or nil.
func (f *valueFlow) node(pc uint64) *flowNode {
	n, known := f.nodes[pc]
	if known {
		return n
	}
	if in, ok := f.wave.decodeAt(pc); ok {
		n = &flowNode{Inst: in, pc: pc, uses: f.wave.decoder.Operands(&in, f.wave.lanes), next: appendSuccessors(nil, pc, &in)}
	}
	f.nodes[pc] = n
	return n
}

// holder is where a value is: in a register, or if that is None, spilled at an offset in scratch.
type holder struct {
	register decode.Operand
	offset   int32
}

// carriers are the operations that pass a loop's value on: moves, and the masks of a swap of 8 or 16 bits.
var carriers = []string{
	"s_mov_b32", "s_mov_b64", "v_mov_b32", "v_mov_b64", "v_readfirstlane_b32", "v_readlane_b32", "v_writelane_b32", "v_cndmask_b32",
	"s_and_b32", "s_andn2_b32", "s_or_b32", "v_and_b32", "v_or_b32", "v_and_or_b32", "v_lshl_or_b32", "v_bfi_b32", "v_bitop3_b32", "v_perm_b32",
}

// holdersAfter returns where the value in h is once n has run.
func (n *flowNode) holdersAfter(h holder) (after []holder) {
	slot := holder{decode.None, n.Imm}
	if spilled := n.isSpill() && n.Op.Name == "store"; !n.writes(h.register) && (!spilled || h != slot) {
		after = append(after, h)
	}
	switch {
	case !n.isSpill():
	case n.Op.Name == "load" && h == slot:
		return append(after, holder{register: n.Dst})
	case n.Op.Name == "store" && h.register == n.Src[0]:
		return append(after, slot)
	}
	for _, u := range n.uses {
		half := choose(u.Second, n.Second, &n.Inst)
		if u.Role == decode.ReadsData && covers(u, h.register) && slices.Contains(carriers, half.Op.Name) {
			after = append(after, holder{register: half.Dst + h.register - u.First})
		}
	}
	return after
}

func covers(u decode.Use, o decode.Operand) bool { return u.First <= o && int(o-u.First) < u.Count }

func (n *flowNode) writes(o decode.Operand) bool {
	return slices.ContainsFunc(n.uses, func(u decode.Use) bool { return u.Role == decode.Writes && covers(u, o) })
}

func (n *flowNode) isSpill() bool {
	return n.Format == decode.SCRATCH && n.VAddr == decode.None || n.Format == decode.MUBUF && !n.Indexed && !n.Offset
}

func (n *flowNode) size() uint64 {
	if len(n.Op.Args) == 0 {
		return 0
	}
	return valueTypes[n.Op.Args[0]].size
}
