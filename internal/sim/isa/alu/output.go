package alu

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// OutputModifiers are those that an instruction applies to a floating-point result.
type OutputModifiers struct {
	Scale uint8 // times 1, 2, 4 or 0.5
	Clamp bool  // to [0, 1]
}

// RoundHalves rounds results to 16 bits, as the mode says.
func RoundHalves(to []uint32, from []float64, m Mode) {
	if m.Rounding(F16) == floats.NearestEven && m&ModeSaturateHalf == 0 {
		for i, x := range from {
			to[i] = floats.EncodeHalf(x)
		}
		return
	}
	for i, x := range from {
		to[i] = floats.Half.Encode(limit(x, floats.Half, m), m.Rounding(F16))
	}
}

// limit brings a finite x into the format's range, if the mode saturates that format.
func limit(x float64, f floats.Format, m Mode) float64 {
	if m.saturates(f) && !math.IsInf(x, 0) && math.Abs(x) > f.Largest() {
		return math.Copysign(f.Largest(), x)
	}
	return x
}

// AdjustOutput flushes, scales and clamps results of type t, in that order. They are
// bit patterns: hardware rounds first, so halving does not undo an overflow.
func AdjustOutput[T uint32 | uint64](values []T, t Type, o OutputModifiers, m Mode) {
	flush, f := m.FlushesOutput(t), t.Format()
	if !m.scalesOutput(t) {
		o.Scale = 0
	}
	switch {
	case o == OutputModifiers{} && !flush:
	case t.IsPair():
		for i, x := range values {
			pair := [2]uint64{uint64(x) & 0xffff, uint64(x) >> 16}
			if flush {
				fp.Flush(pair[:], f)
			}
			values[i] = T(o.apply(pair[0], t, m) | o.apply(pair[1], t, m)<<16)
		}
	default:
		if flush {
			fp.Flush(values, f)
		}
		if o != (OutputModifiers{}) {
			for i, x := range values {
				values[i] = T(o.apply(uint64(x), t, m))
			}
		}
	}
}

func (o OutputModifiers) apply(x uint64, t Type, m Mode) uint64 {
	f := t.Format()
	if o.Scale != 0 {
		x = addToExponent(x, [...]int{0, 1, 2, -1}[o.Scale], t, m)
	}
	switch {
	case !o.Clamp:
		return x
	case x&^f.Sign() > f.Exponent():
		return choose(m&ModeClampNaN != 0, 0, x)
	case x&f.Sign() != 0:
		return 0
	}
	return min(x, uint64(f.Bias())<<f.FractionBits())
}

// addToExponent scales as the output modifier does, which has no subnormals in any mode.
func addToExponent(x uint64, n int, t Type, m Mode) uint64 {
	f := t.Format()
	sign, infinite := x&f.Sign(), 2*f.Bias()+1
	switch exponent := int(x & f.Exponent() >> f.FractionBits()); {
	case exponent == infinite:
		return x
	case exponent == 0:
		return 0
	case exponent+n <= 0:
		return sign
	case exponent+n < infinite:
		return x + uint64(n)<<f.FractionBits()
	case m.saturates(f) || !m.Rounding(t).RoundsAway(sign != 0, false, 1):
		return sign | (f.Exponent() - 1)
	}
	return sign | f.Exponent()
}
