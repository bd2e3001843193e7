package isa

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
	"github.com/gohal/gohal/internal/sim/race"
)

// valueType is the argument of an operation such as load(u8) or add(f32).
type valueType struct {
	size   uint64
	number numberFormat
}

// numberFormat says what the bits of a value stand for.
type numberFormat uint8

const (
	numberUint numberFormat = iota
	numberSint
	numberFloat
	numberHalves  // two 16-bit floats
	numberBFloats // two bfloat16 values
)

var valueTypes = map[string]valueType{
	"b8": {size: 1}, "b16": {size: 2}, "b32": {size: 4}, "b64": {size: 8},
	"b96": {size: 12}, "b128": {size: 16}, "b256": {size: 32}, "b512": {size: 64},
	"u8": {1, numberUint}, "u16": {2, numberUint}, "u32": {4, numberUint}, "u64": {8, numberUint},
	"i8": {1, numberSint}, "i16": {2, numberSint}, "i32": {4, numberSint}, "i64": {8, numberSint},
	"f32": {4, numberFloat}, "f64": {8, numberFloat}, "2f16": {4, numberHalves}, "2bf16": {4, numberBFloats},
}

// argument looks up the one argument of an instruction's operation, and refuses the instruction if it is unknown.
func argument[T any](c *compiler, in *decode.Inst, known map[string]T) (value T) {
	found := false
	if len(in.Op.Args) == 1 {
		value, found = known[in.Op.Args[0]]
	}
	if !found {
		c.refuse(errUnsupported)
	}
	return value
}

// transfer compiles a load, a store or an atomic operation, apart from its addressing.
func (c *compiler) transfer(in *decode.Inst) *transfer {
	value := argument(c, in, valueTypes)
	t := &transfer{size: value.size, part: decode.Dword, dst: in.Dst, data: in.Src[0], compared: in.Src[0]}
	if in.Op.Has(optable.LowHalf | optable.HighHalf) {
		t.part = choose(in.Op.Has(optable.HighHalf), decode.Word1, decode.Word0)
	}
	if c.loopPart != nil && (in.Op.Name == "load" || in.Op.Name == "cmpswap") && (t.size == 4 || t.size == 8) {
		t.loopPart = c.loopPart(c.pc)
	}
	switch in.Op.Name {
	case "load":
		t.kind, t.signed = access.Read, value.number == numberSint
	case "store":
		t.kind = access.Write
	default:
		t.kind, t.update, t.changes = access.Atomic, c.atomic(in.Op.Name, value), t.changeMask(in.Op.Name, value)
		t.compared += decode.Operand(t.size / 4)
		t.sums = c.sumsOf(in.Op.Name, value)
		if c.checks.Has(access.CheckAtomic) {
			t.reach = c.atomicReach(in.Op.Name, value)
		}
	}
	if t.scope = c.scope(t.kind, in); t.isGuess { // A stale guess does no harm.
		t.scope = max(t.scope, access.ScopeAgent)
	}
	t.role, t.replaces = c.raceRole(in, t), in.Op.Name == "swap"
	return t
}

// ldsTransfer is transfer for the DS format.
func (c *compiler) ldsTransfer(in *decode.Inst) *transfer {
	t := c.transfer(in)
	if t.kind == access.Atomic {
		t.dst, t.compared = choose(in.Op.Has(optable.Returns), t.dst, decode.None), in.Src[1]
		if in.Op.Has(optable.CompareFirst) {
			t.data, t.compared = t.compared, t.data
		}
	}
	return t
}

// vectorTransfer is transfer for the flat, global, scratch and buffer formats.
func (c *compiler) vectorTransfer(in *decode.Inst) *transfer {
	const hintReturn = 1
	t := c.transfer(in)
	if t.kind != access.Atomic {
		return t
	}
	if !in.GLC && in.Hint&hintReturn == 0 {
		t.dst = decode.None
	}
	// A float addition follows the wave's mode only in LDS.
	if value := argument(c, in, valueTypes); in.Op.Name == "add" && value.number != numberUint {
		inLDS := *t
		t.inLDS = &inLDS
		flushes := c.isa.AtomicAddFlushes && value == valueType{4, numberFloat}
		t.update = t.update.inMode(choose(flushes, flushSubnormals, keepSubnormals))
	}
	return t
}

// spareTransfer moves size bytes between memory and the registers from vectorSpare on.
func spareTransfer(kind access.Kind, size uint64) *transfer {
	role := raceRole{kind: [...]race.Kind{access.Read: race.Load, access.Write: race.Store, access.Atomic: race.Update}[kind]}
	return &transfer{kind: kind, size: size, part: decode.Dword, role: role, dst: vectorSpare, data: vectorSpare, compared: vectorSpare}
}

// dword returns the part of a load or store that moves its nth register.
func (t *transfer) dword(n int) *transfer {
	part := *t
	part.size, part.dst, part.data = 4, t.dst+decode.Operand(n), t.data+decode.Operand(n)
	return &part
}
