package alu

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
)

// Conversion describes an instruction that converts to or from floats of 8, 6 or 4 bits, or that
// rounds stochastically. Its values lie side by side, from the lowest bit of a register up.
//
// Its sources are the values, then the random bits if it is Stochastic, then the scale if it is Scaled.
type Conversion struct {
	To, From floats.Format
	Count    int
	// Interleaved is set if the values come from two sources in turn.
	Interleaved bool
	// Scaled is set if a source gives a power of two, in the exponent of a float32.
	// A conversion to a wider format multiplies by it, and one to a narrower format divides.
	Scaled bool
	// Stochastic is set if random bits decide the direction of rounding.
	Stochastic bool
	// SaturatesInfinity is set if [ModeSaturateHalf] also makes an infinity finite.
	SaturatesInfinity bool
}

// MaxConverted is the most values that a [Conversion] can have.
const MaxConverted = 32

// Sources returns how many sources hold values, and how many bits of each are used.
func (c *Conversion) Sources() (count, bits int) {
	count = choose(c.Interleaved, 2, 1)
	return count, c.Count / count * c.From.Bits()
}

// ResultBits returns the width of the result.
func (c *Conversion) ResultBits() int { return c.Count * c.To.Bits() }

// Lane converts the values of one lane. dst must be zero.
func (c *Conversion) Lane(dst []uint32, src [2][]uint32, random, scale uint32, m Mode) {
	factor, from, to := 1.0, c.From.Bits(), c.To.Bits()
	if c.Scaled {
		factor = floats.E8M0.Decode(scale >> floats.Single.FractionBits() & 0xff)
	}
	if to < from {
		factor = 1 / factor
	}
	for i := range c.Count {
		words, position := src[0], i*from
		if c.Interleaved {
			words, position = src[i%2], i/2*from
		}
		x := c.From.Decode(bitsAt(words, position)) * factor
		if c.Stochastic {
			x, random = roundStochastically(x, c.To, random), nextRandom(random)
		}
		setBitsAt(dst, i*to, c.encode(x, m))
	}
}

func (c *Conversion) encode(x float64, m Mode) uint32 {
	// gfx1201 gives every NaN to or from 8 bits as this one. AMD's manual says that the sign is kept.
	const negativeNaN = 0xfff8 << 48
	if math.IsNaN(x) && min(c.To.Bits(), c.From.Bits()) == 8 {
		x = math.Float64frombits(negativeNaN)
	}
	if c.SaturatesInfinity && m.saturates(c.To) && math.IsInf(x, 0) {
		x = math.Copysign(c.To.Largest(), x)
	}
	return c.To.Encode(limit(x, c.To, m), floats.NearestEven)
}

// bitsAt returns the 32 bits of words from a position up.
func bitsAt(words []uint32, position int) uint32 {
	i, low := position/32, position%32
	if i+1 < len(words) {
		return words[i]>>low | words[i+1]<<(32-low)
	}
	return words[i] >> low
}

func setBitsAt(words []uint32, position int, x uint32) {
	i, low := position/32, position%32
	words[i] |= x << low
	if i+1 < len(words) {
		words[i+1] |= x >> (32 - low)
	}
}

// roundStochastically adds the top bits of random below the format's last place, and truncates.
// It uses as many bits as a float32 has there. The result may be too large for the format.
func roundStochastically(x float64, f floats.Format, random uint32) float64 {
	_, exponent := math.Frexp(x)
	unit := math.Ldexp(1, max(exponent-1, 1-f.Bias())-f.FractionBits())
	used := floats.Single.FractionBits() - f.FractionBits()
	nudge := math.Ldexp(float64(random>>(32-used)), -used)
	return math.Copysign(math.Floor(math.Abs(x)/unit+nudge)*unit, x)
}

// nextRandom is a step of the shift register behind v_prng_b32.
func nextRandom(x uint32) uint32 { return x<<1 ^ x>>31*197 }

// Op returns the conversion as an operation, unless an operand takes more than two registers.
// An operand of less than 32 bits is in the low bits of its word.
func (c *Conversion) Op() (Op, bool) {
	sources, sourceBits := c.Sources()
	if max(sourceBits, c.ResultBits()) > 64 {
		return Op{}, false
	}
	op := Op{Dst: operandType(c.To, c.ResultBits()), alwaysSet: modeKeepInputs}
	for i := range sources {
		op.Src[i] = operandType(c.From, sourceBits)
	}
	random, scale := sources, sources+int(bit(c.Stochastic))
	if c.Stochastic {
		op.Src[random] = Int32
	}
	if c.Scaled {
		op.Src[scale] = F32
	}
	op.Run = func(x *Frame) {
		for lane := range x.Lanes {
			var in [4][2]uint32 // the last stands for a source that the conversion lacks
			for i, t := range op.Src {
				in[i] = wordsOf(x.Src[i], t, lane)
			}
			var out [2]uint32
			c.Lane(out[:], [2][]uint32{in[0][:], in[1][:]}, in[random][0], in[scale][0], x.Mode)
			if op.Dst.Is64() {
				View[uint64](x.Dst, x.Lanes)[lane] = uint64(out[0]) | uint64(out[1])<<32
			} else {
				View[uint32](x.Dst, x.Lanes)[lane] = out[0]
			}
		}
	}
	return op.keepingOutput(), true
}

// operandType returns the type of an operand that has so many bits of values in the format f.
func operandType(f floats.Format, bits int) Type {
	switch {
	case bits > 32:
		return U64
	case f == floats.Single:
		return F32
	case f == floats.Half:
		return Halves
	case f == floats.BFloat:
		return BFloats
	}
	return Int32
}

func wordsOf(v Vector, t Type, lane int) [2]uint32 {
	switch {
	case t == None:
		return [2]uint32{}
	case t.Is64():
		x := View[uint64](v, lane+1)[lane]
		return [2]uint32{uint32(x), uint32(x >> 32)}
	}
	return [2]uint32{View[uint32](v, lane+1)[lane]}
}
