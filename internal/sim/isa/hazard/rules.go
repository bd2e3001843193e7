package hazard

import (
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// The numbers here are from the table "Required Software-inserted Wait States" in CDNA's
// manuals, and from LLVM's GCNHazardRecognizer.
const (
	scalarResultStates = 5 // the most that a scalar result of the vector ALU needs
	vectorResultStates = 2 // and a vector one
	dotResultStates    = 3
	setregStates       = 2
	transUseStates     = 6
)

// horizon returns the most wait states that any instruction needs after a use.
func (in *Inst) horizon(u *decode.Use) int {
	writes := u.Role == decode.Writes
	switch {
	case !in.traits.WaitStates:
		return in.rdnaStates(u)
	case in.is(mfma):
		return in.matrixHorizon(u)
	case in.is(wideStore) && u.Place == decode.InSrc0:
		return 1 + oneIf(in.traits.ForwardingHazards)
	case !writes:
		return 0
	case u.First >= firstHardwareRegister:
		return setregStates
	case in.is(salu) && u.First == decode.M0:
		return 1
	case !in.is(valu):
		return 0
	case u.First.IsScalar():
		return scalarResultStates
	case in.is(dot):
		return dotResultStates
	}
	return vectorResultStates
}

// needs returns how many wait states must lie between the two uses. The first is one that has a horizon.
func (p *pair) needs() int {
	first, second := p.first, p.second
	switch {
	case !first.traits.WaitStates:
		return p.rdnaNeeds()
	case first.is(mfma):
		return p.afterMFMA()
	case first.is(wideStore):
		return first.horizon(p.firstUse) * oneIf(second.is(valu) && p.secondWrites())
	case p.register >= firstHardwareRegister:
		return setregStates
	case first.is(salu):
		return oneIf(second.is(readsM0Early) && p.secondUse.Place == decode.Implied)
	case p.register.IsScalar():
		return p.afterScalarResult()
	case first.is(dot) && !second.is(mfma):
		accumulates := p.secondWrites() || p.secondUse.Place == decode.InSrc2
		return dotResultStates * oneIf(first.Op != second.Op || !accumulates)
	}
	return p.afterVectorResult()
}

func (p *pair) secondWrites() bool { return p.secondUse.Role == decode.Writes }

// afterScalarResult is for a scalar register that the vector ALU wrote.
func (p *pair) afterScalarResult() int {
	second, use := p.second, p.secondUse
	forwarding := second.traits.ForwardingHazards
	switch {
	case p.secondWrites():
		return 0
	case second.is(vmem) && use.Place != decode.Implied, second.is(readsZeroFlag):
		return scalarResultStates
	case !second.is(valu | mfma):
		return 0
	case use.Place == decode.Implied && use.First == decode.Exec:
		if second.is(dpp) {
			return scalarResultStates
		}
		return 4 * oneIf(forwarding || second.is(mfma))
	case use.Place == decode.Implied, second.is(laneAccess) && use.Place == decode.InSrc1: // v_div_fmas's VCC, or a lane's number
		return 4
	}
	op, _ := alu.Lookup(second.Op.Name)
	carry := op.ReadsMask && op.Src[2] == alu.None && use.Place == decode.InSrc2 // or the mask of v_cndmask
	return 2 * oneIf(forwarding && !carry)
}

// afterVectorResult is for a vector register that ordinary arithmetic wrote.
func (p *pair) afterVectorResult() int {
	first, second := p.first, p.second
	switch {
	case p.secondWrites():
		return 0
	case second.is(mfma | permlane), second.is(dpp) && p.secondUse.Place == decode.InSrc0:
		return vectorResultStates
	case !second.is(valu) || !second.traits.ForwardingHazards:
		return 0
	}
	return oneIf(second.is(laneAccess) || first.is(shiftsResult) || first.is(trans) && !second.is(trans))
}

// rdnaStates returns how many vector instructions must lie between a use and those that rdnaNeeds names.
func (in *Inst) rdnaStates(u *decode.Use) int {
	switch {
	case u.Role != decode.Writes || !in.is(valu):
		return 0
	case in.is(trans) && in.traits.TransUseHazard:
		return transUseStates
	}
	return oneIf(in.is(wmma) || in.Op.Has(optable.SetsExec) && in.traits.CmpxPermlaneHazard)
}

func (p *pair) rdnaNeeds() int {
	affected := p.second.is(permlane)
	switch {
	case p.first.is(trans):
		affected = p.second.is(valu)
	case p.first.is(wmma):
		affected = p.second.is(wmma) && !isAccumulator(p.secondUse)
	}
	return p.first.rdnaStates(p.firstUse) * oneIf(affected && !p.secondWrites())
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
