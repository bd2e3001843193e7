package isa

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// A memory instruction is compiled from the parts of its name. gfx11's names are regular,
// as in global_load_d16_hi_u8 and ds_add_rtn_u32, so gfx9's are first rewritten in that
// style. The plus keeps pk_add in one part.
var memoryAliases = strings.NewReplacer(
	"ubyte", "u8", "sbyte", "i8", "ushort", "u16", "sshort", "i16", "byte", "b8", "short", "b16",
	"dwordx16", "b512", "dwordx8", "b256", "dwordx4", "b128", "dwordx3", "b96", "dwordx2", "b64", "dword", "b32",
	"smin_x2", "min_i64", "smax_x2", "max_i64", "umin_x2", "min_u64", "umax_x2", "max_u64", "_x2", "_u64",
	"smin", "min_i32", "smax", "max_i32", "umin", "min_u32", "umax", "max_u32",
	"2st64", "_2addr_stride64", "read2_", "load_2addr_", "write2_", "store_2addr_", "wrxchg2_", "swap_2addr_",
	"read", "load", "write", "store", "wrxchg", "swap", "storexchg", "swap", "cmpstore", "cmpswap", "cmpst", "cmpswap",
	"pk_add", "pk+add",
)

// memoryName is a memory instruction's name, split at underscores, without its prefix such as ds or global.
type memoryName []string

func parseMemoryName(name string) memoryName {
	return strings.Split(memoryAliases.Replace(name), "_")[1:]
}

// take removes a part, and reports whether it was there.
func (n *memoryName) take(part string) bool {
	i := slices.Index(*n, part)
	if i >= 0 {
		*n = slices.Delete(*n, i, i+1)
	}
	return i >= 0
}

// transfer compiles a name's operation and type, such as load and u8. The caller has
// already taken the parts that concern addressing.
func (c *compiler) transfer(name memoryName, in *decode.Inst) *transfer {
	t := &transfer{part: decode.Dword, dst: in.Dst, data: in.Src[0], compared: in.Src[0], size: 4}
	half, high := name.take("d16"), name.take("hi")
	if half {
		t.part = choose(high, decode.Word1, decode.Word0)
	}
	name.take("atomic")
	if len(name) == 1 {
		name = append(name, "u32")
	}
	if len(name) != 2 {
		c.refuse(errUnsupported)
		return t
	}
	if operation, suffix := name[0], name[1]; operation == "load" || operation == "store" {
		width, err := strconv.Atoi(suffix[1:])
		if err != nil {
			c.refuse(errUnsupported)
		}
		t.kind, t.size, t.signed = choose(operation == "load", access.Read, access.Write), uint64(width/8), suffix[0] == 'i'
	} else {
		t.kind = access.Atomic
		t.update, t.size = findAtomic(strings.Replace(operation, "+", "_", 1), suffix)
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
func (c *compiler) vectorTransfer(name memoryName, in *decode.Inst) *transfer {
	name.take("lds")
	t := c.transfer(name, in)
	if t.kind == access.Atomic && !in.GLC {
		t.dst = decode.None
	}
	if c.isa.AtomicAddFlushes && strings.HasSuffix(in.Name, "add_f32") {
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
