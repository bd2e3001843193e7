package isa

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// Correct code reads memory that nobody wrote: padding, the edge of a tile, a spilled register. So such a
// read only taints the bits that it loads. The taint follows them through registers, LDS and scratch, and is a
// finding once it decides a branch, an address or a value in global memory. A wave with no taint runs at full speed.

// unwrittenRead is the read that a taint goes back to.
type unwrittenRead struct {
	wave   *wave // of the same workgroup as the taint
	at     *origin
	lane   int
	memory memoryKind
	addr   uint64 // in LDS and scratch, an offset
}

type memoryKind string

const (
	inLDS          memoryKind = "LDS"
	inScratch      memoryKind = "scratch"
	inDeviceMemory memoryKind = "device memory"
)

func (w *wave) newRead(lane int, memory memoryKind, addr uint64) *unwrittenRead {
	return &unwrittenRead{w, w.current(), lane, memory, addr}
}

// cause says where a taint comes from.
type cause struct {
	*unwrittenRead
	computed bool // the value is more than a copy
}

// taint is the tainted bits of a register. A scalar one has only lane 0.
type taint struct {
	bits   register
	causes [maxLanes]cause // of the lanes that have any
}

// taints are those of one wave.
type taints struct {
	tainted   registerSet
	registers [registerCount]*taint // stale, or nil, unless in tainted
}

// of returns a register's taint, or nil.
func (t *taints) of(r decode.Operand) *taint {
	if t == nil || !t.tainted.has(r) {
		return nil
	}
	return t.registers[r]
}

// taintOf returns a register's taint, for the caller to add to.
func (w *wave) taintOf(r decode.Operand) *taint {
	if w.taints == nil {
		w.taints = new(taints)
	}
	t := &w.taints.registers[r]
	if *t == nil {
		*t = new(taint)
	} else if !w.taints.tainted.has(r) {
		(*t).bits = register{}
	}
	w.taints.tainted.set(r, true)
	return *t
}

// clean takes the taint from some bits of some lanes of a register.
func (t *taints) clean(r decode.Operand, lanes uint64, bits uint32) {
	if own := t.of(r); own != nil {
		for i := range lanesOf(lanes) {
			own.bits[i] &^= bits
		}
		t.tainted.set(r, own.bits != register{})
	}
}

// among returns which of some lanes have any of some bits tainted.
func (t *taint) among(lanes uint64, bits uint32) (tainted uint64) {
	if t != nil {
		for i := range lanesOf(lanes) {
			tainted |= bit(t.bits[i]&bits != 0) << i
		}
	}
	return tainted
}

// lanesUsed returns the lanes of a register that an instruction uses.
func (w *wave) lanesUsed(r decode.Operand) uint64 { return choose(r.IsVector(), w.exec(), 1) }

// bitsOf returns the bits of some bytes of a register.
func bitsOf(bytes decode.Bytes) (bits uint32) {
	for n := range lanesOf(uint64(bytes)) {
		bits |= 0xff << (8 * n)
	}
	return bits
}

// reportTaint makes the finding that what, of the given lane, depends on a read. It returns if that is held.
func (w *wave) reportTaint(what string, lane int, read *unwrittenRead) {
	if !w.followsTaints() {
		return
	}
	fault := &Fault{Kind: FaultCheck, Finding: access.CheckUninitialized, Earlier: new(read.wave.site(read.at, read.lane))}
	asked := uint64(w.launch.GroupSegmentSize)
	switch {
	case read.memory == inDeviceMemory:
		fault.Access = access.Access{Addr: read.addr, Size: 1, Kind: access.Read}
		fault.Err = fmt.Errorf("%s depends on a read of %s that nobody wrote", what, read.memory)
	case read.memory == inLDS && read.addr >= asked && w.launch.Checks.Has(access.CheckBounds):
		fault.Finding = access.CheckBounds
		fault.Err = fmt.Errorf("%s depends on a read of %s at offset %d, past the %d bytes that the launch asked for",
			what, read.memory, int32(read.addr), asked)
	default:
		fault.Err = fmt.Errorf("%s depends on a read of %s at offset %d, which nobody wrote", what, read.memory, read.addr)
	}
	if w.races == nil || read.memory == inScratch || fault.Finding == access.CheckBounds {
		w.fail(lane, fault)
	}
	w.held.fault.CompareAndSwap(nil, w.blame(lane, fault))
}
