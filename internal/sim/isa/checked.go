package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/race"
)

// groupChecks is what the checks remember of one workgroup.
type groupChecks struct {
	races        race.Group
	lds, scratch localTaints
	barriers     barrierCheck
}

// waveChecks is what they remember of one wave.
type waveChecks struct {
	races     *race.Wave // or nil
	taints    *taints    // nil until it has had any
	nans      nanTrail
	arrivals  uint64 // at the workgroup's barrier
	workItems uint64 // the lanes that it started with
}

// startChecks prepares the checks for the workgroup with the given index, once its waves are set up.
func (k *worker) startChecks(index uint64) {
	checks := k.launch.Checks
	for _, w := range k.waves {
		w.waveChecks = waveChecks{workItems: w.exec()}
	}
	if checks == 0 {
		k.checks = nil // it may hold much memory
		return
	}
	if k.checks == nil {
		k.checks = new(groupChecks)
	}
	k.checks.barriers = barrierCheck{}
	if checks.Has(access.CheckUninitialized) {
		k.checks.lds.reset(uint64(len(k.lds)))
		k.checks.scratch.reset(k.slotSize * uint64(len(k.waves)))
	}
	if k.detector != nil {
		k.checks.races.Start(k.detector, index, len(k.waves), uint32(len(k.lds)))
		for i, w := range k.waves {
			w.races = k.checks.races.Wave(i)
		}
	}
}

// runChecked is runFrom for a launch with checks. It runs only the one block.
func (w *wave) runChecked(b *block) {
	w.runFrom(b)
	w.checkHazards(b)
	w.held.countBlock()
}

// report stops the dispatch with a finding at the given lane of the current instruction.
func (w *wave) report(finding access.Checks, lane int, err error) {
	w.fail(lane, &Fault{Kind: FaultCheck, Finding: finding, Err: err})
}

// current returns the instruction that the wave is running.
func (w *wave) current() *origin { return &w.block.origins[w.step] }
