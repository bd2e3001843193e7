package isa

import "github.com/gohal/gohal/internal/sim/isa/hazard"

// hazardState is what a wave keeps for the checks of s_waitcnt and of wait states.
type hazardState struct {
	pending *hazard.State
	detours []hazard.Detour // in the current block
}

// checkHazards follows the path that the wave has just taken through a block.
func (w *wave) checkHazards(b *block) {
	if b.hazards == nil {
		return
	}
	h := &w.hazards
	path := hazard.Path{Last: b.end, Detours: h.detours}
	if w.branched {
		path.Last = b.origins[w.step].pc
	}
	next, found := w.code.hazards.Step(h.pending, b.hazards, path)
	if found != nil {
		site := func(in *hazard.Inst) Site {
			return w.site(&origin{pc: in.PC, name: in.Op.Mnemonic, words: in.Words}, w.firstLane())
		}
		earlier := site(found.Earlier)
		panic(&Fault{Kind: FaultCheck, Finding: found.Check, Site: site(found.At), Earlier: &earlier, Err: found.Err})
	}
	h.pending, h.detours = next, h.detours[:0]
}

// noteFlatToLDS records that the current flat instruction goes to LDS, with all its lanes or only some.
func (w *wave) noteFlatToLDS(all bool) {
	if w.launch.Checks.Has(hazard.Checks) {
		detour := hazard.Detour{PC: w.block.origins[w.step].pc, Route: choose(all, hazard.ToLDS, hazard.ToBoth)}
		w.hazards.detours = append(w.hazards.detours, detour)
	}
}
