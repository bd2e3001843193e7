package isa

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// atomicOp computes the new value in memory from the old one and the instruction's operands.
type atomicOp func(old, data, compared uint64) uint64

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
		for !swapAtomic(cell, old, t.update(old, x, compared)) {
			old = loadAtomic(cell)
		}
		w.changed = w.changed || loadAtomic(cell) != old
		if t.dst != decode.None {
			t.setResult(w, i, old)
		}
	}
}

// findAtomic looks up an operation such as "add" with a type such as "u32", both as
// gfx11 spells them. The result is nil if there is no such operation.
func findAtomic(operation, suffix string) (op atomicOp, size uint64) {
	switch suffix {
	case "b32", "u32":
		return integerAtomic[uint32](operation), 4
	case "i32":
		return integerAtomic[int32](operation), 4
	case "b64", "u64":
		return integerAtomic[uint64](operation), 8
	case "i64":
		return integerAtomic[int64](operation), 8
	case "f32":
		return floatAtomic(operation, math.Float32frombits, math.Float32bits), 4
	case "f64":
		return floatAtomic(operation, math.Float64frombits, math.Float64bits), 8
	case "f16", "bf16":
		return choose(operation == "pk_add", packedAdd(choose(suffix == "f16", floats.Half, floats.BFloat)), nil), 4
	}
	return nil, 0
}

func integerAtomic[T uint32 | int32 | uint64 | int64](operation string) atomicOp {
	f := map[string]func(old, x, y T) T{
		"swap":    func(_, x, _ T) T { return x },
		"cmpswap": func(old, x, y T) T { return choose(old == y, x, old) },
		"add":     func(old, x, _ T) T { return old + x },
		"sub":     func(old, x, _ T) T { return old - x },
		"rsub":    func(old, x, _ T) T { return x - old },
		"csub":    func(old, x, _ T) T { return old - min(old, x) },
		"min":     func(old, x, _ T) T { return min(old, x) },
		"max":     func(old, x, _ T) T { return max(old, x) },
		"and":     func(old, x, _ T) T { return old & x },
		"or":      func(old, x, _ T) T { return old | x },
		"xor":     func(old, x, _ T) T { return old ^ x },
		"mskor":   func(old, x, y T) T { return old&^x | y },
		"inc":     func(old, x, _ T) T { return choose(old >= x, 0, old+1) },
		"dec":     func(old, x, _ T) T { return choose(old == 0 || old > x, x, old-1) },
		"wrap":    func(old, x, y T) T { return choose(old >= x, old-x, old+y) },
	}[operation]
	if f == nil {
		return nil
	}
	return func(old, x, y uint64) uint64 { return uint64(f(T(old), T(x), T(y))) }
}

func floatAtomic[T fp.Float, B uint32 | uint64](operation string, value func(B) T, bits func(T) B) atomicOp {
	f := map[string]func(old, x, y T) T{
		"cmpswap": func(old, x, y T) T { return choose(old == y, x, old) },
		"add":     func(old, x, _ T) T { return old + x },
		"min":     func(old, x, _ T) T { return fp.Min(old, x) },
		"max":     func(old, x, _ T) T { return fp.Max(old, x) },
	}[operation]
	if f == nil {
		return nil
	}
	return func(old, x, y uint64) uint64 { return uint64(bits(f(value(B(old)), value(B(x)), value(B(y))))) }
}

func packedAdd(f floats.Format) atomicOp {
	return func(old, x, _ uint64) uint64 {
		add := func(shift int) uint64 {
			sum := fp.AddOdd(f.Decode(uint32(old>>shift)), f.Decode(uint32(x>>shift)))
			return uint64(f.Encode(sum, floats.NearestEven)) << shift
		}
		return add(0) | add(16)
	}
}

// flushingAdd is a float32 addition that treats subnormal inputs and results as zero.
func flushingAdd(old, x, _ uint64) uint64 {
	sum := fp.Flush32(math.Float32frombits(uint32(old))) + fp.Flush32(math.Float32frombits(uint32(x)))
	return uint64(math.Float32bits(fp.Flush32(sum)))
}
