package hazard

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// load is a result that has not certainly arrived.
//
// Accesses to vector memory complete in order, and so do those to LDS. While one is in flight,
// so are all later ones of its kind. So it has arrived when their counter has been seen to be no
// more than the number of those. Scalar accesses complete in any order, and only zero says anything.
type load struct {
	by     *Inst
	result *decode.Use
	from   class // vmem, lds or smem
	later  int   // accesses that complete after it
}

// loads is the part of a state that s_waitcnt is about.
type loads []load

// memories returns those that an instruction accesses. A flat one goes where the route says.
func (in *Inst) memories(route Route) class {
	switch {
	case in.is(flat) && route == ToLDS:
		return lds
	case in.is(flat) && route == ToBoth:
		return lds | vmem
	}
	return in.class & (vmem | lds | smem)
}

// check returns a finding if the instruction uses a register that is still being loaded.
func (l loads) check(in *Inst, route Route) *Finding {
	// The latest load needs the strictest wait, which then covers the others of its kind.
	for _, pending := range slices.Backward(l) {
		for i := range in.uses {
			use := &in.uses[i]
			register, ok := shared(pending.result, use)
			if ok && (use.Role != decode.Writes || !pending.arrivesBefore(in, route)) {
				return &Finding{
					Check: access.CheckWaitcnt, At: in, Earlier: pending.by,
					Err: fmt.Errorf("%s is %s before its load has been waited for: %s is missing", register, verb(use), pending.wait()),
				}
			}
		}
	}
	return nil
}

func verb(u *decode.Use) string {
	if u.Role == decode.Writes {
		return "overwritten"
	}
	return "read"
}

// arrivesBefore reports whether the result is written before that of a later instruction.
func (l *load) arrivesBefore(later *Inst, route Route) bool {
	return l.from == later.memories(route) && (l.from == lds || l.from == vmem && later.traits.LoadsWriteInOrder)
}

// wait returns the weakest instruction that covers the load.
func (l *load) wait() string {
	if l.by.traits.SplitCounters {
		return fmt.Sprintf("s_wait_%s %d", map[class]string{vmem: "loadcnt", lds: "dscnt", smem: "kmcnt"}[l.from], l.later)
	}
	return fmt.Sprintf("s_waitcnt %s(%d)", map[class]string{vmem: "vmcnt", lds: "lgkmcnt", smem: "lgkmcnt"}[l.from], l.later)
}

// after updates l for an instruction.
func (l loads) after(in *Inst, route Route) loads {
	memories := in.memories(route)
	counted := memories &^ smem
	if in.is(flat) && in.traits.FlatCountsInOrder {
		counted = vmem | lds
	}
	if in.is(store) && !in.traits.StoresCountAsLoads {
		counted &^= vmem
	}
	for i := range l {
		if l[i].from&counted != 0 {
			l[i].later++
		}
	}
	l = slices.DeleteFunc(l, func(pending load) bool {
		return pending.later >= in.mostInFlight(pending.from) || pending.from&memories != 0 && in.overwrites(pending.result)
	})
	for i := range in.uses {
		for _, from := range [...]class{vmem, lds, smem} {
			if memories&from != 0 && in.uses[i].Role == decode.Writes {
				l = append(l, load{by: in, result: &in.uses[i], from: from})
			}
		}
	}
	return l
}

// mostInFlight returns how many accesses to one memory can be in flight after the instruction.
func (in *Inst) mostInFlight(to class) int {
	switch to {
	case vmem:
		return min(in.wait.Vector, in.traits.VectorCounterLimit)
	case lds:
		return min(in.wait.LDS, in.traits.LDSCounterLimit)
	}
	return in.wait.Scalar
}
