package isa

import (
	"strconv"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// transfer compiles an operation such as load(u8) or add(f32), apart from its addressing.
func (c *compiler) transfer(in *decode.Inst) *transfer {
	t := &transfer{part: decode.Dword, dst: in.Dst, data: in.Src[0], compared: in.Src[0], size: 4}
	if in.Op.Has(optable.LowHalf | optable.HighHalf) {
		t.part = choose(in.Op.Has(optable.HighHalf), decode.Word1, decode.Word0)
	}
	if len(in.Op.Args) != 1 {
		c.refuse(errUnsupported)
		return t
	}
	if operation, value := in.Op.Name, in.Op.Args[0]; operation == "load" || operation == "store" {
		width, err := strconv.Atoi(value[1:])
		if err != nil {
			c.refuse(errUnsupported)
		}
		t.kind, t.size, t.signed = choose(operation == "load", access.Read, access.Write), uint64(width/8), value[0] == 'i'
	} else {
		t.kind = access.Atomic
		t.update, t.size = findAtomic(operation, value)
		if t.update == nil {
			c.refuse(errUnsupported)
		}
		t.compared += decode.Operand(t.size / 4)
	}
	t.scope = c.scope(t.kind, in)
	return t
}

// scope returns the scope that an instruction's cache bits ask for.
func (c *compiler) scope(kind access.Kind, in *decode.Inst) access.Scope {
	switch {
	case !c.isa.ScopeBits:
		return choose(in.GLC || in.SC1 || kind == access.Atomic, access.ScopeSystem, access.ScopeCached)
	case kind == access.Atomic:
		return choose(in.SC1, access.ScopeSystem, access.ScopeAgent)
	case in.SC1:
		return choose(in.GLC, access.ScopeSystem, access.ScopeAgent)
	}
	return access.ScopeCached
}

// vectorTransfer is transfer for the flat, global, scratch and buffer formats.
func (c *compiler) vectorTransfer(in *decode.Inst) *transfer {
	t := c.transfer(in)
	if t.kind == access.Atomic && !in.GLC {
		t.dst = decode.None
	}
	if c.isa.AtomicAddFlushes && in.Op.Name == "add" && in.Op.Args[0] == "f32" {
		t.update = flushingAdd
	}
	if in.ToLDS {
		t.dst = vectorSpare
	}
	if in.TFE || in.ToLDS && (t.kind != access.Read || t.size > 4) {
		c.refuse(errModifier)
	}
	return t
}
