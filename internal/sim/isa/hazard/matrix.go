package hazard

import (
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// The numbers here are from the table "VOP3P-Matrix Opcodes Required NOPs" in CDNA's manuals,
// and from LLVM's GCNHazardRecognizer. A pass takes as long as a wait state.

// smallDoublePasses are those of the 4×4 product of f64, which has rules of its own.
const smallDoublePasses = 4

// classifyMFMA returns the unit of an MFMA, and how many passes it takes.
func classifyMFMA(t *chip.HazardTraits, in *decode.Inst) (unit class, passes int) {
	shape, factor := in.Shape(), in.Op.Args[2]
	passes = shape.M / 2
	switch {
	case factor == "f64":
		return dgemm, max(passes<<oneIf(t.LateMatrixResults), smallDoublePasses)
	case !t.SeparateXDL:
		return xdl, passes
	case factor == "f32":
		return sgemm, passes
	case shape.Blocks > 1, factor == "f8f6f4" && max(in.FactorBits(0), in.FactorBits(1)) == 8:
		return xdl, passes
	}
	return xdl, passes / 2
}

// isAccumulator reports whether a use is the C of a matrix instruction.
func isAccumulator(u *decode.Use) bool { return u.Place == decode.InSrc2 && u.Role == decode.ReadsData }

// resultStates returns how long it takes until an MFMA's result is in its registers.
func (in *Inst) resultStates() int {
	switch {
	case in.is(sgemm), in.is(dgemm) && in.passes == smallDoublePasses:
		return in.passes + 2
	case in.is(xdl) && in.traits.LateMatrixResults && in.passes > 2:
		return in.passes + 4
	}
	return in.passes + 3
}

// doubleToMemoryStates returns how long it takes until a memory instruction can read a product of f64.
func (in *Inst) doubleToMemoryStates() int {
	if in.passes == smallDoublePasses {
		return 9
	}
	return 18
}

func (in *Inst) matrixHorizon(u *decode.Use) int {
	switch {
	case u.Role == decode.Writes && in.is(dgemm):
		return max(in.resultStates(), in.doubleToMemoryStates())
	case u.Role == decode.Writes:
		return in.resultStates()
	case in.is(xdl) && isAccumulator(u): // it reads a part of C in each pass
		return in.passes - 1
	}
	return 0
}

// afterMFMA is for a register that an MFMA wrote, or read as its C.
func (p *pair) afterMFMA() int {
	first, second := p.first, p.second
	switch {
	case second.is(mfma) && p.firstUse.Role == decode.Writes && isAccumulator(p.secondUse):
		return p.accumulating()
	case p.secondWrites() && !second.is(valu): // a load, or another MFMA, writes later still
		return 0
	case p.firstUse.Role != decode.Writes:
		return first.matrixHorizon(p.firstUse) * oneIf(p.secondWrites())
	case first.is(dgemm) && second.is(memory):
		return first.doubleToMemoryStates()
	case first.is(dgemm) && p.secondWrites():
		return min(first.resultStates(), 11)
	}
	return first.resultStates()
}

// accumulating is for an MFMA whose C overlaps the result of another.
func (p *pair) accumulating() int {
	first, second, traits := p.first, p.second, p.first.traits
	small := first.is(dgemm) && first.passes == smallDoublePasses
	switch same := p.firstUse.First == p.secondUse.First && p.firstUse.Count == p.secondUse.Count; {
	case second.is(xdl) && !first.is(xdl):
		return 0
	case same && !small: // the result is forwarded
		return 2 * oneIf(traits.SeparateXDL && first.passes == 2)
	case small, first.is(sgemm), first.is(xdl) && second.is(xdl) && !traits.SeparateXDL:
		return first.passes
	case first.is(xdl) && traits.LateMatrixResults && (second.is(xdl) || first.passes > 2):
		return first.passes + 2
	}
	return first.passes + 1
}
