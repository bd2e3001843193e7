package isa

import (
	"math/bits"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// atomicOp computes the new value in memory from the old one and the instruction's operands.
// The operands' bits beyond the size of the value are arbitrary.
type atomicOp func(old, data, compared uint64, mode alu.Mode) uint64

// atomically updates each lane's address in turn. Other workers may use the same
// memory, so each update is a compare-and-swap on the host.
func (t *transfer) atomically(w *wave, lanes uint64, data []byte, base uint64) {
	operand := func(o decode.Operand, lane int) uint64 {
		return uint64(w.reg(o)[lane]) | uint64(w.reg(o + 1)[lane])<<32
	}
	for i := range lanesOf(lanes) {
		if w.addresses[i]%t.size != 0 {
			t.failMisaligned(w, i)
		}
		cell := data[w.addresses[i]-base:][:t.size]
		x, compared := operand(t.data, i), operand(t.compared, i)
		old := loadAtomic(cell)
		for !swapAtomic(cell, old, t.update(old, x, compared, w.mode)) {
			old = loadAtomic(cell)
		}
		if loadAtomic(cell) != old {
			w.changed, w.updated = true, w.addresses[i]
		}
		if t.sums.count != 0 {
			t.checkSum(w, i, old, x)
		}
		if t.dst != decode.None {
			t.setResult(w, i, old)
		}
	}
}

// atomics holds the operations on each type, by their names in the rows.
var atomics = map[valueType]map[string]atomicOp{
	{4, numberUint}:    integerAtomics[uint32](),
	{4, numberSint}:    integerAtomics[int32](),
	{8, numberUint}:    integerAtomics[uint64](),
	{8, numberSint}:    integerAtomics[int64](),
	{4, numberFloat}:   floatAtomics(atomicFloat{floats.Single, 4}),
	{8, numberFloat}:   floatAtomics(atomicFloat{floats.Double, 6}),
	{4, numberHalves}:  {"add": atomicFloat{floats.Half, 6}.addPairs},
	{4, numberBFloats}: {"add": atomicFloat{floats.BFloat, 6}.addPairs},
}

// atomic looks up an operation, and refuses the instruction if there is none.
func (c *compiler) atomic(name string, value valueType) atomicOp {
	op := atomics[value][name]
	if op == nil {
		c.refuse(errUnsupported)
	}
	return op
}

func integerAtomics[T uint32 | int32 | uint64 | int64]() map[string]atomicOp {
	op := func(f func(old, x, y T) T) atomicOp {
		return func(old, x, y uint64, _ alu.Mode) uint64 { return uint64(f(T(old), T(x), T(y))) }
	}
	return map[string]atomicOp{
		"swap":      op(func(_, x, _ T) T { return x }),
		"cmpswap":   op(func(old, x, y T) T { return choose(old == y, x, old) }),
		"add":       op(func(old, x, _ T) T { return old + x }),
		"sub":       op(func(old, x, _ T) T { return old - x }),
		"rsub":      op(func(old, x, _ T) T { return x - old }),
		"sub_clamp": op(func(old, x, _ T) T { return old - min(old, x) }),
		"cond_sub":  op(func(old, x, _ T) T { return choose(old >= x, old-x, old) }),
		"min":       op(func(old, x, _ T) T { return min(old, x) }),
		"max":       op(func(old, x, _ T) T { return max(old, x) }),
		"and":       op(func(old, x, _ T) T { return old & x }),
		"or":        op(func(old, x, _ T) T { return old | x }),
		"xor":       op(func(old, x, _ T) T { return old ^ x }),
		"mskor":     op(func(old, x, y T) T { return old&^x | y }),
		"inc":       op(func(old, x, _ T) T { return choose(old >= x, 0, old+1) }),
		"dec":       op(func(old, x, _ T) T { return choose(old == 0 || old > x, x, old-1) }),
		"wrap":      op(func(old, x, y T) T { return choose(old >= x, old-x, old+y) }),
		"condxchg":  exchangeMarked,
	}
}

// exchangeMarked replaces each dword whose new value has its top bit set. That bit is not stored.
func exchangeMarked(old, x, _ uint64, _ alu.Mode) uint64 {
	const marks = 1<<63 | 1<<31
	marked := x & marks >> 31 * (1<<32 - 1)
	return old&^marked | x&marked&^marks
}

// conditionalExchange compiles ds_condxchg32, which aligns its address and keeps 16 bits of it.
func conditionalExchange(t *transfer, in *decode.Inst) step {
	vaddr, offset := in.VAddr, uint32(in.Imm)
	return func(w *wave) {
		for i, addr := range w.reg(vaddr) {
			w.addresses[i] = uint64((addr + offset) & 0xfff8)
		}
		t.local(w, w.exec())
	}
}

// countLanes compiles ds_append and ds_consume. They add the number of active lanes
// to a counter in LDS, or subtract it, and give every lane the old value.
func countLanes(in *decode.Inst, operation string) step {
	t := spareTransfer(access.Atomic, 4)
	t.update = atomics[valueTypes["u32"]][operation]
	dst, offset := in.Dst, uint32(in.Imm)
	return func(w *wave) {
		exec, lane := w.exec(), w.firstLane()
		counter := &w.reg(vectorSpare)[lane]
		*counter, w.addresses[lane] = uint32(bits.OnesCount64(exec)), uint64(field(w.S[decode.M0], 0, 16)+offset)
		t.local(w, exec&-exec) // for the first active lane only
		for i := range lanesOf(exec) {
			w.reg(dst)[i] = *counter
		}
	}
}
