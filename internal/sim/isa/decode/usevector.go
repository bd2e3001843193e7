package decode

import (
	"math/bits"
	"strconv"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// vector lists the operands of the vector ALU's formats.
func (l *lister) vector() {
	switch name := l.Op.Name; {
	case l.Op.Has(optable.OneLane):
		l.oneLane()
	case l.Op.Has(optable.Packed):
		l.packed()
	case name == "mfma", name == "wmma":
		l.product()
	case name == "convert":
		l.convert()
	case name == "dot":
		sum := typeBits[l.Op.Args[2]]
		l.sized(sum, 32, 32, sum)
	case name == "v_bitop3_b16":
		l.sized(16, 16, 16, 16)
	case name == "v_bitop3_b32":
		l.sized(32, 32, 32, 32)
	case name == "v_mqsad_u32_u8":
		l.sized(128, 64, 32, 128)
	case name == "v_fma_mix_f32", name == "v_fma_mixlo_f16", name == "v_fma_mixhi_f16":
		l.mixed()
	default:
		if op, ok := alu.Lookup(name); ok {
			l.arithmetic(&op)
		} else {
			l.crossLane()
		}
	}
	if d := l.DPP; d != nil && (!d.ZeroInvalid || d.RowMask&d.BankMask != 0xf) && l.Format != VOPC {
		for _, u := range l.uses {
			if u.Place == InDst {
				u.Role, u.Place = ReadsData, Kept
				l.add(u)
			}
		}
	}
}

func (l *lister) arithmetic(op *alu.Op) {
	l.sized(bitsOf(op.Dst), bitsOf(op.Src[0]), bitsOf(op.Src[1]), bitsOf(op.Src[2]))
	switch {
	case !op.ReadsMask:
	case op.Src[2] == alu.None:
		l.source(2, l.maskSize())
	default:
		l.whole(ReadsData, Implied, VCC, l.maskSize())
	}
	if l.Op.Has(optable.SetsExec) {
		l.whole(Writes, Implied, Exec, l.maskSize())
		if l.isa.CmpxWritesOnlyExec {
			return
		}
	}
	l.whole(Writes, InMaskDst, l.MaskDst, l.maskSize())
}

// sized lists a result and sources of so many bits, in the parts of their registers that the modifiers select.
func (l *lister) sized(result int, sources ...int) {
	for i, size := range sources {
		l.sizedSource(i, size)
	}
	dst, high := l.halfRegister(l.Dst, result)
	switch s := l.SDWA; {
	case s != nil && s.Unused == Preserve && result <= 32:
		l.partialResult(dst, registers(result), s.Dst.bytes())
	case s == nil && result == 16 && (high || l.OpSel>>3 != 0):
		l.partialResult(dst, 1, Word1.bytes())
	case s == nil && result == 16 && (l.isa.KeepsOtherHalf || l.Op.Has(optable.KeepsOtherHalf)):
		l.partialResult(dst, 1, Word0.bytes())
	default:
		l.result(registers(result))
	}
}

func (l *lister) sizedSource(i, size int) {
	src, high := l.halfRegister(l.Src[i], size)
	part := Dword
	switch {
	case l.SDWA != nil && i < len(l.SDWA.Src) && size <= 32:
		part = l.SDWA.Src[i]
		if size == 16 && part == Dword {
			part = Word0
		}
	case high:
		part = Word1
	case size == 16:
		part = half(l.OpSel >> i)
	}
	l.add(Use{First: src, Count: registers(size), Place: Place(i), Bytes: part.bytes()})
}

// halfRegister reads an operand of a short encoding, where a bit of a 16-bit register's number picks the upper half.
func (l *lister) halfRegister(o Operand, size int) (register Operand, high bool) {
	const highHalf = 0x80
	if size == 16 && l.isa.True16 && l.Format < VOP3 && o.IsVector() {
		return o &^ highHalf, o&highHalf != 0
	}
	return o, false
}

// mixed lists a fused multiply-add whose sources are each a single or a half.
func (l *lister) mixed() {
	for i := range l.Src {
		l.sizedSource(i, 32>>(l.OpSelHi>>i&1))
	}
	written := map[string]Select{"v_fma_mix_f32": Dword, "v_fma_mixlo_f16": Word0, "v_fma_mixhi_f16": Word1}
	l.partialResult(l.Dst, 1, written[l.Op.Name].bytes())
}

// packed lists an instruction with two results. Each takes a half of every source, or one register of a pair.
func (l *lister) packed() {
	op, _ := alu.Lookup(l.Op.Name)
	low, high := l.OpSel, l.OpSelHi
	switch {
	case l.Format != VOP3P:
		low, high = 0, 0b111
	case l.Op.Name == "v_mov_b32": // each result has a source of its own
		op.Src[1], high = op.Src[0], low
	}
	for i, t := range op.Src {
		first, last := min(low>>i&1, high>>i&1), max(low>>i&1, high>>i&1)
		switch o := l.Src[i]; {
		case t == alu.None:
		case t.Is16():
			l.add(Use{First: o, Count: 1, Place: Place(i), Bytes: half(first).bytes() | half(last).bytes()})
		case o.IsVector() || o.IsScalar() && o != Null:
			l.whole(ReadsData, Place(i), o+Operand(first), int(last-first)+1)
		default:
			l.source(i, 1)
		}
	}
	l.result(registers(2 * bitsOf(op.Dst)))
}

// convert lists the operands of the operation convert(count,to,from).
func (l *lister) convert() {
	count, _ := strconv.Atoi(l.Op.Args[0])
	result, sources := count*typeBits[l.Op.Args[1]], []int{count * typeBits[l.Op.Args[2]]}
	if l.Op.Has(optable.Interleaved) {
		sources = []int{sources[0] / 2, sources[0] / 2}
	}
	for _, extra := range []optable.Attribute{optable.Stochastic, optable.Scaled} {
		if l.Op.Has(extra) {
			sources = append(sources, 32)
		}
	}
	for i, size := range sources {
		if size != 8 || l.SDWA != nil {
			l.sizedSource(i, size)
			continue
		}
		part := Select(l.OpSel & 3)
		if l.Op.Has(optable.ReversedByteSelect) {
			part = Select(bits.Reverse8(l.OpSel) >> 6)
		}
		l.add(Use{First: l.Src[i], Count: 1, Place: Place(i), Bytes: part.bytes()})
	}
	switch result {
	case 8:
		l.partialResult(l.Dst, 1, Select(l.OpSel>>2).bytes())
	case 16:
		l.partialResult(l.Dst, 1, half(l.OpSel>>3).bytes())
	default:
		l.sized(result)
	}
}
