package isa

import (
	"encoding/binary"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// scalarMemory compiles the SMEM format.
func (c *compiler) scalarMemory(in *decode.Inst) step {
	switch in.Op.Name {
	case "s_memtime":
		return readClock(in.Dst, shaderTick, true)
	case "s_memrealtime":
		return readClock(in.Dst, realTimeTick, true)
	case "writeback", "invalidate":
		return c.cacheControl(in)
	case "hint": // it changes only what is cached, and never faults
		return nothing
	}
	t := c.transfer(in)
	if !c.isa.ScopeField {
		t.scope = choose(in.GLC || t.kind == access.Atomic || t.isGuess, access.ScopeAgent, access.ScopeCached)
	}
	at := &scalarAddress{
		base: in.SBase, soffset: c.scalarSource(in.SOffset, alu.Int32, 0), scale: 1,
		unit: min(t.size, 4), size: t.size, buffered: in.Op.Has(optable.Buffered),
	}
	at.immediate = at.align(uint64(in.Imm))
	if in.Op.Has(optable.ScalarScratch) {
		at.scale = 64
		return scalarAsLane(in, t, at, (*transfer).mapped)
	}
	if t.kind != access.Read || t.size < 4 || t.isGuess {
		return scalarAsLane(in, t, at, (*transfer).global)
	}
	dst, count, scope := scalarDestination(in.Dst), t.size/4, t.scope
	return func(w *wave) {
		addr, size := at.locate(w)
		to := w.S[dst:][:count]
		if size != 0 {
			w.loadScalars(to[:size/4], addr, scope)
		}
		if size != 0 && w.watched() {
			w.checkScalars(*t, addr, size)
		}
		clear(to[size/4:])
	}
}

// scalarAddress is the addressing of the SMEM format.
type scalarAddress struct {
	base       decode.Operand // an address, or a buffer descriptor
	buffered   bool
	soffset    scalarSource
	scale      uint64 // of soffset
	immediate  uint64
	size, unit uint64 // of the value, and of its parts: dwords, unless it is smaller
}

// align drops the low bits. Hardware does that to each term of the address, not to their sum.
func (a *scalarAddress) align(x uint64) uint64 { return x &^ (a.unit - 1) }

// locate returns the address, and how many bytes of the value pass the range check.
func (a *scalarAddress) locate(w *wave) (addr, size uint64) {
	offset := a.align(uint64(uint32(a.soffset.read(w)))*a.scale) + a.immediate
	if !a.buffered {
		return a.align(w.pair(a.base)) + offset, a.size
	}
	d := w.descriptor(a.base)
	limit := a.align(d.records()*max(d.stride(), 1) + a.unit - 1) // a part is in range if its first byte is
	return a.align(d.base()) + offset, min(limit-min(offset, limit), a.size)
}

func (w *wave) loadScalars(to []uint32, addr uint64, scope access.Scope) {
	var value [64]byte
	if scope != access.ScopeCached {
		w.notePoll(access.Access{Addr: addr, Size: 4 * uint64(len(to)), Kind: access.Read, Scope: scope})
	}
	if w.observed() {
		w.observe(w.firstLane(), access.Access{Addr: addr, Size: 4 * uint64(len(to)), Kind: access.Read, Scope: scope})
	}
	if fault := w.copyMemory(value[:4*len(to)], addr, access.Read); fault != nil {
		w.fail(w.firstLane(), fault)
	}
	for i := range to {
		to[i] = binary.LittleEndian.Uint32(value[4*i:])
	}
}

// scalarAsLane compiles the rarer accesses: stores, atomics, scratch and loads of less than a dword.
// Each is done as a vector transfer of one lane, with the scalar registers copied to vectorSpare.
func scalarAsLane(in *decode.Inst, t *transfer, at *scalarAddress, perform func(t *transfer, w *wave, lanes, stride uint64)) step {
	src, dst, count := in.Src[0], scalarDestination(in.Dst), decode.Operand((t.size+3)/4)
	t.dst, t.data, t.compared = vectorSpare, vectorSpare, vectorSpare+count
	returns := t.kind == access.Read || t.kind == access.Atomic && in.GLC
	var parts []*transfer
	for n := range int(t.size / 4) {
		parts = append(parts, t.dword(n))
	}
	return func(w *wave) {
		lane := w.firstLane()
		w.setDwords(vectorSpare, lane, w.S[src:][:len(dwords{})])
		switch addr, size := at.locate(w); {
		case size == t.size:
			w.addresses[lane] = addr
			perform(t, w, 1<<lane, packedDwords)
		case t.kind == access.Write:
			for n, part := range parts[:size/4] {
				w.addresses[lane] = addr + 4*uint64(n)
				perform(part, w, 1<<lane, packedDwords)
			}
		default:
			t.outOfRange(w, 1<<lane)
		}
		if result := w.dwordsAt(vectorSpare, lane); returns {
			copy(w.S[dst:], result[:count])
		}
	}
}
