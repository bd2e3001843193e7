package decode

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// crossLane lists the operands of the instructions that move data between lanes or registers.
func (l *lister) crossLane() {
	lanes := func(i int) { l.whole(ReadsAddress, Place(i), l.Src[i], 1) }
	switch l.Op.Name {
	case "v_readfirstlane_b32":
		l.sized(32, 32)
	case "v_permlane64_b32":
		if l.lanes == 64 { // in a smaller wave it does nothing
			l.sized(32, 32)
		}
	case "v_readlane_b32":
		lanes(1)
		l.sized(32, 32)
	case "v_permlane16_b32":
		lanes(2)
		fallthrough
	case "v_writelane_b32", "v_permlane16_var_b32":
		lanes(1)
		l.whole(ReadsData, Kept, l.Dst, 1)
		l.sized(32, 32)
	case "v_movrel_b32":
		l.relativeMove(1)
	case "v_swaprel_b32":
		l.relativeMove(1)
		l.exchange()
	case "v_swap_b32", "v_permlane16_swap_b32", "v_permlane32_swap_b32":
		l.sized(32, 32)
		l.exchange()
	case "v_swap_b16":
		l.sized(16, 16)
		l.exchange()
	}
}

// exchange turns the move that has been listed into a swap: it also reads its destination, and writes its source.
func (l *lister) exchange() {
	for _, u := range l.uses {
		switch u.Place {
		case InSrc0:
			u.Role = Writes
		case InDst:
			u.Role = ReadsData
		default:
			continue
		}
		l.add(u)
	}
}

// Shape is the size of a matrix instruction: Blocks independent products of an M×K by a K×N matrix.
type Shape struct{ M, N, K, Blocks int }

// Shape returns that of an mfma or wmma operation. It is zero if the operation's row is malformed.
func (in *Inst) Shape() (s Shape) {
	if _, err := fmt.Sscanf(in.Op.Args[0]+" "+in.Op.Args[1], "%dx%dx%d %d", &s.M, &s.N, &s.K, &s.Blocks); err != nil {
		return Shape{}
	}
	return s
}

// FactorBits returns the size of an element of a matrix instruction's A, if i is 0, or of its B.
func (in *Inst) FactorBits(i int) int {
	if size, fixed := typeBits[in.Op.Args[2+i]]; fixed {
		return size
	}
	const fp6, fp4 = 2, 4 // CBSZ and BLGP choose among FP8, BF8, FP6, BF6 and FP4
	switch format := [2]uint8{in.Matrix.CBSZ, in.Matrix.BLGP}[i]; {
	case format >= fp4:
		return 4
	case format >= fp6:
		return 6
	}
	return 8
}

// product lists the operands of a matrix instruction.
func (l *lister) product() {
	s, sumBits := l.Shape(), typeBits[l.Op.Args[4]]
	a, b := s.Blocks*s.M*s.K*l.FactorBits(0), s.Blocks*s.N*s.K*l.FactorBits(1)
	if l.Op.Has(optable.Sparse) {
		a /= 2
	}
	sharers, written := l.lanes, AllBytes // the lanes that hold one copy of A and B
	if l.Op.Has(optable.Replicated) {
		sharers = s.M
		if sumBits == 16 { // each element has a register to itself
			sumBits, written = 32, half(l.OpSel>>2).bytes()
		}
	}
	sums := registers(s.Blocks * s.M * s.N * sumBits / l.lanes)
	l.source(0, registers(a/sharers))
	l.source(1, registers(b/sharers))
	if l.Op.Has(optable.Sparse) {
		l.whole(ReadsAddress, InSrc2, l.Src[2], 1)
		l.whole(ReadsData, InSrc2, l.Dst, sums)
	} else {
		l.add(Use{First: l.Src[2], Count: sums, Place: InSrc2, Bytes: written})
	}
	if l.Format == VOP3PX2 {
		for i, scale := range l.Matrix.Scale {
			l.add(Use{First: scale, Count: 1, Place: InScale, Bytes: l.Matrix.ScaleByte[i].bytes()})
		}
	}
	l.partialResult(l.Dst, sums, written)
}
