package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/race"
)

// raceRole is what a transfer is to the race detector.
type raceRole struct {
	kind race.Kind
	// handsOver is set if it may take a flag or a lock from whoever stored there, and
	// unmarked if it is known for an atomic only by the loop around it.
	handsOver, unmarked bool
}

// raceRole tells atomics from plain accesses. In machine code, an atomic load or store differs
// from a plain one by its cache bits at most. Without any, it shows only as a loop that waits.
func (c *compiler) raceRole(in *decode.Inst, t *transfer) raceRole {
	marked := in.Format != decode.DS && (in.GLC || in.SC1 || in.Scope != 0)
	switch kind := t.kind; {
	case t.isGuess && !marked && !c.spins: // the swap that follows is what synchronises
		return raceRole{kind: race.AtomicLoad}
	case kind == access.Read && (marked || c.spins):
		return raceRole{kind: race.AtomicLoad, handsOver: true, unmarked: !marked}
	case kind == access.Read:
		return raceRole{kind: race.Load}
	case kind == access.Write:
		return raceRole{kind: choose(marked && c.isa.MarksAtomicStores(), race.AtomicStore, race.Store)}
	}
	return raceRole{kind: race.Update, handsOver: in.Op.Name == "swap" || in.Op.Name == "cmpswap" || c.spins}
}

// describe returns the watched access in the detector's terms.
func (w *wave) describe(t *transfer, inLDS bool) *race.Access {
	x, role := &w.watch, t.role
	if x.Changes == nil {
		x.Changes = x.changes
	}
	x.transfer, x.wave, x.inLDS = t, w, inLDS
	x.PC, x.Kind = w.current().pc, role.kind
	x.Acquires = role.handsOver && t.kind == access.Read || t.kind == access.Atomic && t.dst != decode.None
	x.AnyStore = role.handsOver && (inLDS || role.unmarked || !w.processor.chip.ISA.MarksAtomicStores())
	return &x.Access
}

// changes reports whether a store would put another value in any of the bytes from addr to end.
func (x *watch) changes(addr, end uint64) bool {
	w, t := x.wave, x.transfer
	for lane := range lanesOf(x.Touching(addr, end)) {
		var buffer [16]byte
		own := x.Addr(lane)
		old := buffer[:t.size]
		if x.inLDS {
			copy(old, w.lds[own:])
		} else if w.copyMemory(old, own, access.Read) != nil {
			return true
		}
		for at := max(addr, own); at < min(end, own+t.size); at++ {
			if r, shift := t.place(t.data, at-own); old[at-own] != byte(w.reg(r)[lane]>>shift) {
				return true
			}
		}
	}
	return false
}

// place returns the register and the bit at which the value's nth byte lies, if it starts in first.
func (t *transfer) place(first decode.Operand, n uint64) (r decode.Operand, shift uint) {
	low, _ := span(t.part)
	return first + decode.Operand(n/4), low + 8*uint(n%4)
}

// reportRace stops the dispatch if there is a race.
func (w *wave) reportRace(r *race.Race) {
	if r == nil || !r.InLDS && w.launch.MayRace != nil && w.launch.MayRace(access.Access{Addr: r.Addr, Size: 1}) {
		return
	}
	fault := &Fault{Kind: FaultCheck, Finding: access.CheckRace, Err: r, Earlier: new(w.locator()).siteOf(r.Earlier)}
	if !r.InLDS {
		fault.Access = access.Access{Addr: r.Addr, Size: 1, Kind: w.watch.transfer.kind}
	}
	w.fail(r.Later.Lane, fault)
}
