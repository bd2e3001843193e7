package isa

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// A vector memory instruction has two parts. Its operation gives a transfer, which says what
// is done at an address. Its format gives the addressing: ldsAddressing, flatAddressing or bufferAddressing.

// dataShare compiles the DS format, whose instructions mostly access LDS.
func (c *compiler) dataShare(in *decode.Inst) step {
	if in.Op.Name == "ds_gws_init" || in.Op.Name == "ds_gws_barrier" {
		return c.waveSync(in)
	}
	if in.GDS {
		c.refuse(fmt.Errorf("the global data share: %w", errUnsupported))
	}
	switch in.Op.Name {
	case "nop":
		return nothing
	case "ds_swizzle_b32":
		return c.swizzle(in)
	case "ds_permute_b32", "ds_bpermute_b32":
		return c.permute(in, in.Op.Name == "ds_bpermute_b32")
	case "ds_append":
		return countLanes(in, "add")
	case "ds_consume":
		return countLanes(in, "sub")
	case "load_transposed":
		return c.transposingLoad(in, ldsAddressing)
	case "condxchg":
		return conditionalExchange(c.ldsTransfer(in), in)
	}
	t := c.ldsTransfer(in)
	if in.Op.Has(optable.ByLane) {
		return ldsAddressing(in, t)
	}
	return c.plainLDS(in.VAddr, ldsAccesses(in, t), ldsAddressing(in, t))
}

// flatMemory compiles the flat, global and scratch formats.
func (c *compiler) flatMemory(in *decode.Inst) step { return c.vectorMemory(in, c.flatAddressing) }

// bufferMemory compiles the MUBUF and MTBUF formats.
func (c *compiler) bufferMemory(in *decode.Inst) step { return c.vectorMemory(in, c.bufferAddressing) }

// addressing compiles a transfer at the addresses that an instruction names.
type addressing func(*decode.Inst, *transfer) step

// vectorMemory compiles an instruction that goes through the vector caches.
func (c *compiler) vectorMemory(in *decode.Inst, at addressing) step {
	if in.TFE {
		c.refuse(errModifier)
	}
	switch in.Op.Name {
	case "writeback", "invalidate", "writeback_invalidate":
		return c.cacheControl(in)
	case "load_format":
		return c.formatted(in, access.Read)
	case "store_format":
		return c.formatted(in, access.Write)
	case "load_transposed":
		return c.transposingLoad(in, at)
	}
	if in.Op.Has(optable.Block) {
		return c.block(in, at)
	}
	if in.ToLDS || in.Op.Has(optable.ToLDS) {
		return c.throughLDS(in, at)
	}
	return at(in, c.vectorTransfer(in))
}

// cacheControl compiles a write-back, which is a release, and an invalidation, which is an acquire.
// The row gives the scope if the instruction always acts on the same cache.
func (c *compiler) cacheControl(in *decode.Inst) step {
	scope := access.ScopeSystem
	if len(in.Op.Args) != 0 {
		scope = argument(c, in, scopes)
	} else if c.isa.ScopeBits || c.isa.ScopeField {
		scope = c.scope(access.Read, in)
	}
	switch in.Op.Name {
	case "writeback":
		return func(w *wave) { w.release(scope) }
	case "invalidate":
		return func(w *wave) { w.acquire(scope) }
	}
	return func(w *wave) {
		w.release(scope)
		w.acquire(scope)
	}
}

var scopes = map[string]access.Scope{"cu": access.ScopeCached, "agent": access.ScopeAgent, "system": access.ScopeSystem}

// scope returns the scope that an instruction's cache bits ask for. An atomic operation is
// done in the GPU's shared cache or beyond it, so it has at least agent scope.
func (c *compiler) scope(kind access.Kind, in *decode.Inst) access.Scope {
	narrowest := choose(kind == access.Atomic, access.ScopeAgent, access.ScopeCached)
	switch {
	case c.isa.ScopeField: // a compute unit, a shader engine, the device or the system
		return [...]access.Scope{narrowest, narrowest, access.ScopeAgent, access.ScopeSystem}[in.Scope]
	case !c.isa.ScopeBits:
		return choose(in.GLC || in.SC1 || kind == access.Atomic, access.ScopeSystem, access.ScopeCached)
	case in.SC1:
		return choose(in.GLC || kind == access.Atomic, access.ScopeSystem, access.ScopeAgent)
	}
	return narrowest
}

// throughLDS compiles a load into LDS, or a store from there. The value passes through the spare registers.
func (c *compiler) throughLDS(in *decode.Inst, at addressing) step {
	t := c.vectorTransfer(in)
	if !in.Op.Has(optable.ToLDS) && (t.kind != access.Read || t.size == 8 || t.part != decode.Dword) {
		c.refuse(errModifier)
	}
	t.dst, t.data = vectorSpare, vectorSpare
	if t.kind == access.Write {
		return sequence(c.spareInLDS(in, access.Read, t.size), at(in, t))
	}
	return sequence(at(in, t), c.spareInLDS(in, access.Write, max(t.size, 4)))
}

// spareInLDS compiles the side of such an instruction that is in LDS. From the address
// in M0 on, each lane has one dword there, or four if the value is wider.
func (c *compiler) spareInLDS(in *decode.Inst, kind access.Kind, size uint64) step {
	t, pitch := spareTransfer(kind, size), choose[uint64](size > 4, 16, 4)
	used, offset := uint32(lowLanes(c.isa.LoadToLDSBits)), uint32(in.Imm)
	if in.Format != decode.MUBUF {
		used &^= 3
	}
	return func(w *wave) {
		base := uint64(w.S[decode.M0]&used + offset)
		for i := range w.addresses {
			w.addresses[i] = base + pitch*uint64(i)
		}
		t.local(w, w.exec())
	}
}

// block compiles a load or store of up to 32 consecutive dwords. M0 has a bit for each.
func (c *compiler) block(in *decode.Inst, at addressing) step {
	var parts [32]step
	whole, part, vaddr := c.vectorTransfer(in), *in, in.VAddr
	saveAddress := nothing
	if vaddr != decode.None { // a load may overwrite it
		part.VAddr, saveAddress = vectorSpare, savePair(vectorSpare, vaddr)
	}
	for n := range parts {
		part.Imm = in.Imm + 4*int32(n)
		parts[n] = at(&part, whole.dword(n))
	}
	return sequence(saveAddress, func(w *wave) {
		for n := range lanesOf(uint64(w.S[decode.M0])) {
			parts[n](w)
		}
	})
}

// savePair copies two registers.
func savePair(to, from decode.Operand) step {
	return func(w *wave) { *w.reg(to), *w.reg(to + 1) = *w.reg(from), *w.reg(from + 1) }
}

func sequence(first, second step) step {
	return func(w *wave) {
		first(w)
		second(w)
	}
}
