package isa

import "github.com/gohal/gohal/internal/sim/access"

// runChecked is runFrom for a launch with checks. It runs only the one block.
func (w *wave) runChecked(b *block) {
	w.runFrom(b)
	w.checkHazards(b)
}

// report stops the dispatch with a finding at the given lane of the current instruction.
// earlier is the other site of a finding that has two, or nil.
func (w *wave) report(finding access.Checks, lane int, earlier *Site, err error) {
	w.fail(lane, &Fault{Kind: FaultCheck, Finding: finding, Earlier: earlier, Err: err})
}
