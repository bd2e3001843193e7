package isa

import (
	"encoding/binary"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// scalarMemory compiles the SMEM format. Compilers emit no scalar stores or atomics.
func (c *compiler) scalarMemory(in *decode.Inst) step {
	switch in.Op.Name {
	case "s_memtime":
		return readClock(in.Dst, shaderTick, true)
	case "s_memrealtime":
		return readClock(in.Dst, realTimeTick, true)
	case "s_dcache_inv", "s_dcache_inv_vol", "s_dcache_wb", "s_dcache_wb_vol", "s_gl1_inv":
		return func(w *wave) { w.acquire(access.ScopeCached) }
	}
	t := c.transfer(in)
	if t.kind != access.Read {
		return nil
	}
	dst, count := scalarDestination(in.Dst), decode.Operand(t.size/4)
	base, soffset, immediate := in.SBase, c.scalarSource(in.SOffset, alu.Int32, 0), uint64(in.Imm)
	scope := choose(in.GLC, access.ScopeAgent, access.ScopeCached)
	if !in.Op.Has(optable.Buffered) {
		return func(w *wave) {
			w.loadScalars(w.s[dst:dst+count], w.pair(base)+uint64(uint32(soffset.read(w)))+immediate, scope)
		}
	}
	// A buffer load gives zeros for the dwords that are out of range.
	return func(w *wave) {
		r, offset := w.resource(base), (uint64(uint32(soffset.read(w)))+immediate)&^3
		size := r.records * max(r.stride, 1)
		clear(w.s[dst : dst+count])
		if inRange := min((size-min(offset, size))/4, uint64(count)); inRange != 0 {
			w.loadScalars(w.s[dst:][:inRange], r.base+offset, scope)
		}
	}
}

func (w *wave) loadScalars(to []uint32, addr uint64, scope access.Scope) {
	var value [64]byte
	addr &^= 3
	w.polled = w.polled || scope != access.ScopeCached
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
