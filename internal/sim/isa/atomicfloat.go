package isa

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/alu"
)

// atomicFloat does the float arithmetic of memory, which always rounds to nearest even.
type atomicFloat struct {
	floats.Format
	// keepBit is the bit of MODE that keeps subnormal inputs. The next one keeps subnormal results.
	keepBit int
}

// Modes for the operations that ignore the wave's own.
const (
	flushSubnormals alu.Mode = 0
	keepSubnormals  alu.Mode = 0xf0
)

func (op atomicOp) inMode(mode alu.Mode) atomicOp {
	return func(old, x, y uint64, _ alu.Mode) uint64 { return op(old, x, y, mode) }
}

// floatAtomics returns the operations on f. Those that end in _num prefer a number to any NaN.
func floatAtomics(f atomicFloat) map[string]atomicOp {
	add := atomicOp(f.add)
	if f.Format == floats.Double { // it never flushes, even in LDS
		add = add.inMode(keepSubnormals)
	}
	return map[string]atomicOp{
		"add":     add,
		"cmpswap": f.compareAndSwap,
		"min":     f.signalling(f.extreme(math.Min)),
		"max":     f.signalling(f.extreme(math.Max)),
		"min_num": f.extreme(math.Min),
		"max_num": f.extreme(math.Max),
	}
}

// input returns the value in the low bits of x, flushed if the mode says so.
func (f atomicFloat) input(x uint64, mode alu.Mode) uint64 {
	return f.flushUnless(has(uint64(mode), f.keepBit), x&(f.Sign()<<1-1))
}

func (f atomicFloat) flushUnless(keep bool, x uint64) uint64 {
	if keep || x&f.Exponent() != 0 {
		return x
	}
	return x & f.Sign()
}

func (f atomicFloat) isNaN(x uint64) bool { return x&(f.Sign()-1) > f.Exponent() }

func (f atomicFloat) value(x uint64) float64 {
	if f.Format == floats.Double {
		return math.Float64frombits(x)
	}
	return f.Decode(uint32(x))
}

func (f atomicFloat) bits(x float64) uint64 {
	if f.Format == floats.Double {
		return math.Float64bits(x)
	}
	return uint64(f.Encode(x, floats.NearestEven))
}

// add rounds a narrow sum twice, first to a float64. That has over twice the precision, so the result is the same.
func (f atomicFloat) add(old, x, _ uint64, mode alu.Mode) uint64 {
	old, x = f.input(old, mode), f.input(x, mode)
	switch sum := f.value(old) + f.value(x); {
	case f.isNaN(old):
		return old | f.Quiet()
	case f.isNaN(x):
		return x | f.Quiet()
	case math.IsNaN(sum):
		return f.Sign() | f.Exponent() | f.Quiet()
	default:
		return f.flushUnless(has(uint64(mode), f.keepBit+1), f.bits(sum))
	}
}

func (f atomicFloat) addPairs(old, x, _ uint64, mode alu.Mode) uint64 {
	return f.add(old, x, 0, mode) | f.add(old>>16, x>>16, 0, mode)<<16
}

func (f atomicFloat) compareAndSwap(old, x, compared uint64, mode alu.Mode) uint64 {
	return choose(f.value(f.input(old, mode)) == f.value(f.input(compared, mode)), x, old)
}

// extreme returns IEEE 754's minimumNumber or maximumNumber.
func (f atomicFloat) extreme(pick func(a, b float64) float64) atomicOp {
	return func(old, x, _ uint64, mode alu.Mode) uint64 {
		old, x = f.input(old, mode), f.input(x, mode)
		switch {
		case f.isNaN(old):
			return choose(f.isNaN(x), x|f.Quiet(), x)
		case f.isNaN(x):
			return old
		}
		return f.bits(pick(f.value(old), f.value(x)))
	}
}

// signalling makes op give a signalling NaN, quieted, if either operand is one.
func (f atomicFloat) signalling(op atomicOp) atomicOp {
	return func(old, x, y uint64, mode alu.Mode) uint64 {
		for _, operand := range [...]uint64{x, old} {
			if f.isNaN(operand) && operand&f.Quiet() == 0 {
				return operand | f.Quiet()
			}
		}
		return op(old, x, y, mode)
	}
}
