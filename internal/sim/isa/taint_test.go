package isa

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// runTainted runs a snippet with all bits of the first eight registers of each kind tainted.
// It returns the wave, or nil after a finding.
func (s *snippet) runTainted(t *testing.T) (w *wave) {
	t.Helper()
	w = startWave(t, s.variant, s.code)
	w.launch.Checks = access.CheckUninitialized
	w.startChecks(0)
	read := &unwrittenRead{wave: w, at: new(origin), memory: inLDS}
	for r := range decode.Operand(8) {
		for _, own := range []*taint{w.taintOf(r), w.taintOf(decode.V0 + r)} {
			for lane := range w.lanes {
				own.bits[lane], own.causes[lane] = math.MaxUint32, cause{unwrittenRead: read}
			}
		}
	}
	for _, text := range s.before {
		cells(t, w, text, func(cell *uint32, value uint32) { *cell = value })
	}
	defer func() {
		if failure := recover(); failure != nil {
			fault, _ := failure.(*Fault)
			require.NotNil(t, fault, "%s: %v", s.assembly, failure)
			require.Equal(t, access.CheckUninitialized, fault.Finding, "%s: %v", s.assembly, fault)
			w = nil
		}
	}()
	w.runGroup()
	return w
}

func TestFollowingTaintsChangesNoResult(t *testing.T) {
	all, finished := snippets(t), 0
	for _, s := range all {
		w := s.runTainted(t)
		if w == nil {
			continue
		}
		finished++
		for _, text := range s.after {
			cells(t, w, text, func(cell *uint32, value uint32) {
				if *cell != value {
					require.Equal(t, value, *cell, "%s: %s after %s", s.name, text, s.assembly)
				}
			})
		}
	}
	assert.Greater(t, finished, len(all)/2, "most neither branch on a taint nor store one")
}
