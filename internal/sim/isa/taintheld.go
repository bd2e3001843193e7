package isa

import (
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/access"
)

// heldFinding is a finding of an unwritten value that is not yet reported. A read may only have come too soon, and then it is
// a race that the user needs to hear of, whichever wave ran first. So the dispatch goes on for a while, to see if a write comes.
type heldFinding struct {
	fault  atomic.Pointer[Fault]
	blocks atomic.Int64 // that have run since
}

// maxHeldBlocks bounds that while, since the value may have made a loop endless.
const maxHeldBlocks = 1 << 20

// followsTaints reports whether unwritten values are sought, which ends with the first finding.
func (d *dispatch) followsTaints() bool {
	return d.launch.Checks.Has(access.CheckUninitialized) && d.held.fault.Load() == nil
}

// countBlock stops the dispatch if a finding has been held for long enough.
func (h *heldFinding) countBlock() {
	if fault := h.fault.Load(); fault != nil && h.blocks.Add(1) > maxHeldBlocks {
		panic(fault)
	}
}

// settle returns what a dispatch reports that has ended with a fault, or with nil. That is the held finding, unless its read raced.
func (h *heldFinding) settle(fault *Fault) *Fault {
	held := h.fault.Load()
	if held == nil || fault != nil && fault.Finding == access.CheckRace && fault.Earlier.PC == held.Earlier.PC {
		return fault
	}
	return held
}
