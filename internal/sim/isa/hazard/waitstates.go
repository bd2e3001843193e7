package hazard

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// event is an instruction's use of registers, so recent that a later instruction may have to wait for it.
type event struct {
	by  *Inst
	use *decode.Use
	age int // the wait states since
}

// pipeline is the part of a state that wait states are about. The oldest event comes first.
type pipeline []event

// pair is two uses of one register.
type pair struct {
	first, second       *Inst
	firstUse, secondUse *decode.Use
	register            decode.Operand
}

// check returns a finding if the instruction comes too soon after another. Of several, it is the one that lacks most.
func (p pipeline) check(in *Inst) *Finding {
	var worst pair
	var needed, found int
	stall := p.stall(in)
	for _, e := range p {
		for i := range in.uses {
			register, ok := shared(e.use, &in.uses[i])
			if !ok {
				continue
			}
			candidate := pair{e.by, in, e.use, &in.uses[i], register}
			if n := candidate.needs(); n > e.age+stall && n-e.age > needed-found {
				worst, needed, found = candidate, n, e.age
			}
		}
	}
	if needed == 0 {
		return nil
	}
	return &Finding{Check: access.CheckWaitStates, At: in, Earlier: worst.first, Err: worst.explain(needed, found)}
}

func (p *pair) explain(needed, found int) error {
	register, did := p.register.String(), "wrote"
	if p.register >= firstHardwareRegister {
		register = fmt.Sprint("hardware register ", int(p.register-firstHardwareRegister))
	}
	if p.firstUse.Role != decode.Writes {
		did = "read"
	}
	unit, remedy := "wait states", fmt.Sprint("s_nop ", needed-found-1)
	switch {
	case p.first.traits.WaitStates && needed-found > longestNop:
		remedy = fmt.Sprintf("s_nop %d and s_nop %d", longestNop-1, needed-found-longestNop-1)
	case p.first.traits.WaitStates:
	case p.first.is(trans):
		unit, remedy = "vector instructions", "s_waitcnt_depctr 0xfff"
	case p.first.is(wmma):
		unit, remedy = "vector instructions", "v_nop"
	default:
		unit, remedy = "vector instructions", "a v_mov_b32"
	}
	return fmt.Errorf("%s is %s too soon after %s %s it (%s between them: %d needed, %d found): add %s",
		register, verb(p.secondUse), p.first.Op.Mnemonic, did, unit, needed, found, remedy)
}

// longestNop is the most wait states that one s_nop gives.
const longestNop = 16

// stall returns how many wait states an instruction is held up by an MFMA. That occupies
// its unit for all its passes, and the vector ALU too unless it runs on XDL.
func (p pipeline) stall(in *Inst) (states int) {
	for _, e := range p {
		if e.by.is(in.class&mfma) || e.by.is(sgemm|dgemm) && in.is(valu) {
			states = max(states, e.by.passes-1-e.age)
		}
	}
	return states
}

// after updates p for an instruction.
func (p pipeline) after(in *Inst) pipeline {
	stall := p.stall(in)
	for i := range p {
		p[i].age += stall + in.states(p[i].by)
	}
	p = slices.DeleteFunc(p, func(e event) bool {
		return e.age >= e.by.horizon(e.use) || e.use.Role == decode.Writes && in.overwrites(e.use)
	})
	for i := range in.uses {
		if in.horizon(&in.uses[i]) > 0 {
			p = append(p, event{by: in, use: &in.uses[i]})
		}
	}
	return p
}

// states returns how many wait states an instruction puts between an earlier one and those to come.
func (in *Inst) states(earlier *Inst) int {
	switch {
	case in.traits.WaitStates:
		return 1 + in.wait.States
	case earlier.is(trans) && (in.is(memory) || in.wait.Arithmetic):
		return transUseStates
	case earlier.is(trans) && in.is(trans): // two of them are enough
		return transUseStates / 2
	case in.is(valu):
		return 1
	}
	return 0
}
