package isa

import (
	"fmt"
	"math/bits"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// dataShare compiles the DS format, whose instructions mostly access LDS.
func (c *compiler) dataShare(in *decode.Inst) step {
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
	case "ds_append", "ds_consume":
		return countLanes(in)
	}
	t := c.transfer(in)
	if t.kind == access.Atomic {
		t.dst, t.compared = choose(in.Op.Has(optable.Returns), t.dst, decode.None), in.Src[1]
		if in.Op.Has(optable.CompareFirst) {
			t.data, t.compared = t.compared, t.data
		}
	}
	vaddr, offset := in.VAddr, uint32(in.Imm)
	switch {
	case in.Op.Has(optable.TwoAddresses):
		return twoAddresses(t, in, uint32(t.size)*choose[uint32](in.Op.Has(optable.Stride64), 64, 1))
	case in.Op.Has(optable.ByLane):
		return func(w *wave) { t.local(w, w.addressLanes(uint64(field(w.s[decode.M0], 0, 16)+offset))) }
	}
	return func(w *wave) { t.local(w, w.addressOffsets(vaddr, 0, offset)) }
}

// twoAddresses compiles instructions such as ds_read2, which make two accesses.
// Their two offsets count in units of the given number of bytes.
func twoAddresses(first *transfer, in *decode.Inst, unit uint32) step {
	second := *first
	second.dst, second.data = first.dst+decode.Operand(first.size/4), in.Src[1]
	vaddr, offset0, offset1 := in.VAddr, field(uint32(in.Imm), 0, 8)*unit, field(uint32(in.Imm), 8, 8)*unit
	return func(w *wave) {
		*w.reg(vectorSpare) = *w.reg(vaddr) // the first load may overwrite the address
		first.local(w, w.addressOffsets(vectorSpare, 0, offset0))
		second.local(w, w.addressOffsets(vectorSpare, 0, offset1))
	}
}

// countLanes compiles ds_append and ds_consume. They add the number of active lanes
// to a counter in LDS, or subtract it, and give every lane the old value.
func countLanes(in *decode.Inst) step {
	update, size := findAtomic(choose(in.Op.Name == "ds_append", "add", "sub"), "u32")
	t := &transfer{kind: access.Atomic, size: size, update: update, dst: vectorSpare, data: vectorSpare, compared: vectorSpare}
	dst, offset := in.Dst, uint32(in.Imm)
	return func(w *wave) {
		exec, lane := w.addressOffsets(decode.None, 0, field(w.s[decode.M0], 0, 16)+offset), w.firstLane()
		counter := &w.reg(vectorSpare)[lane]
		*counter = uint32(bits.OnesCount64(exec))
		t.local(w, exec&-exec) // for the first active lane only
		for i := range lanesOf(exec) {
			w.reg(dst)[i] = *counter
		}
	}
}
