package isa

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/access"
)

// An atomic operation on coarse-grained memory is done in the GPU's cache. One on fine-grained memory is passed
// on to the fabric, and from there to PCIe if the memory is not the GPU's own. Older chips drop it where one
// of those lacks it, whatever its scope: memory stays as it is, and the result is zero.

// atomicReach is the kinds of memory on which an atomic operation works.
type atomicReach uint8

const (
	anyMemory atomicReach = iota
	notAcrossBus
	coarseGrainedOnly
)

// atomicReach returns that of an operation, by its name in the rows.
func (c *compiler) atomicReach(name string, value valueType) atomicReach {
	isInteger := value.number == numberUint || value.number == numberSint
	switch {
	case !isInteger && c.chip.DropsFineGrainedFloatAtomics:
		return coarseGrainedOnly
	case name == "add", name == "swap", name == "cmpswap": // PCIe has these.
	case c.chip.DropsAtomicsThatPCIeLacks && (c.chip.Board == nil || !c.chip.Board.APU):
		return notAcrossBus
	}
	return anyMemory
}

// checkReach reports an atomic operation that the chip would drop.
func (t *transfer) checkReach(w *wave, lanes uint64) {
	for i := range lanesOf(lanes) {
		var problem string
		switch window := w.find(w.addresses[i]); {
		case window == nil || !window.FineGrained:
			continue
		case t.reach == coarseGrainedOnly:
			problem = "a floating-point atomic on pinned, host-visible or uncached memory; use device-local memory, " +
				"or compile without -munsafe-fp-atomics"
		case window.Remote:
			problem = "any atomic but an integer add, exchange or compare-and-swap on fine-grained memory across PCIe; " +
				"use the GPU's own memory, or a loop of compare-and-swap"
		default:
			continue
		}
		w.fail(i, &Fault{
			Kind: FaultCheck, Finding: access.CheckAtomic, Access: access.Access{Addr: w.addresses[i], Size: t.size, Kind: t.kind, Scope: t.scope},
			Err: fmt.Errorf("lost update: %s drops %s", w.processor.chip.Name, problem),
		})
	}
}
