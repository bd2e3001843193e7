package vm

import (
	"math"

	"github.com/gohal/gohal/internal/iree/bytecode"
)

// An f32 is computed as an f64 and then rounded. For the four basic operations and the square
// root that gives exactly the f32's result, since an f64 has more than twice the digits.

func toFloat(word uint64, s bytecode.Scalar) float64 {
	if s == bytecode.F32 {
		return float64(math.Float32frombits(uint32(word)))
	}
	return math.Float64frombits(word)
}

func fromFloat(x float64, s bytecode.Scalar) uint64 {
	if s == bytecode.F32 {
		return uint64(math.Float32bits(float32(x)))
	}
	return math.Float64bits(x)
}

// roundTo rounds a step of a computation to type s. It also keeps Go from fusing it with the next.
func roundTo(x float64, s bytecode.Scalar) float64 { return toFloat(fromFloat(x, s), s) }

var unaryFloats = [...]func(float64) float64{
	bytecode.Ceil:      math.Ceil,
	bytecode.Floor:     math.Floor,
	bytecode.Round:     math.Round,
	bytecode.RoundEven: math.RoundToEven,
	bytecode.Atan:      math.Atan,
	bytecode.Cos:       math.Cos,
	bytecode.Sin:       math.Sin,
	bytecode.Exp:       math.Exp,
	bytecode.Exp2:      math.Exp2,
	bytecode.Expm1:     math.Expm1,
	bytecode.Log:       math.Log,
	bytecode.Log10:     math.Log10,
	bytecode.Log1p:     math.Log1p,
	bytecode.Log2:      math.Log2,
	bytecode.Sqrt:      math.Sqrt,
	bytecode.Tanh:      math.Tanh,
	bytecode.Erf:       math.Erf,
}

// runFloat returns the result of an instruction that takes or gives a float.
func runFloat(f *frame, in *bytecode.Instruction) uint64 {
	// An operand that the instruction lacks is register 0. That exists, since the result has a register.
	s, a, b := in.Scalar, f.words[in.Operands[0]], f.words[in.Operands[1]]
	x, y := toFloat(a, s), toFloat(b, s)
	signBit := uint64(1) << (8*s.Size() - 1)
	switch in.Op {
	// An integer goes straight to an f32, since by way of an f64 it would be rounded twice.
	case bytecode.SignedToF32:
		return uint64(math.Float32bits(float32(f.signed(in, 0))))
	case bytecode.UnsignedToF32:
		return uint64(math.Float32bits(float32(f.unsigned(in, 0))))
	case bytecode.SignedToF64:
		return math.Float64bits(float64(f.signed(in, 0)))
	case bytecode.UnsignedToF64:
		return math.Float64bits(float64(f.unsigned(in, 0)))
	case bytecode.FloatToF32:
		return fromFloat(x, bytecode.F32)
	case bytecode.FloatToF64:
		return fromFloat(x, bytecode.F64)
	case bytecode.FloatToInt32: // IREE narrows an f64 first
		return roundToInt(roundTo(x, bytecode.F32))
	case bytecode.FloatToInt64:
		return roundToInt(x)
	case bytecode.FloatToUint64:
		return roundToUint(x)

	case bytecode.FloatEqual:
		return truth(x == y)
	case bytecode.FloatEqualUnordered:
		return truth(!(x < y || x > y))
	case bytecode.FloatNotEqual:
		return truth(x != y)
	case bytecode.FloatLess:
		return truth(x < y)
	case bytecode.FloatLessUnordered:
		return truth(!(x >= y))
	case bytecode.FloatLessEqual:
		return truth(x <= y)
	case bytecode.FloatLessEqualUnordered:
		return truth(!(x > y))
	case bytecode.FloatIsNaN:
		return truth(math.IsNaN(x))

	case bytecode.FloatAbs:
		return a &^ signBit
	case bytecode.FloatNeg:
		return a ^ signBit
	case bytecode.FloatMin: // unlike Go's min and max, these give the first of two that have no order
		return choose(y < x, b, a)
	case bytecode.FloatMax:
		return choose(x < y, b, a)
	case bytecode.FloatAdd:
		x += y
	case bytecode.FloatSub:
		x -= y
	case bytecode.FloatMul:
		x *= y
	case bytecode.FloatDiv:
		x /= y
	case bytecode.FloatRem:
		x = math.Remainder(x, y)
	case bytecode.FloatMulAdd: // not fused, as in IREE's releases for x86-64
		x = roundTo(x*y, s) + toFloat(f.words[in.Operands[2]], s)
	case bytecode.Atan2:
		x = math.Atan2(x, y)
	case bytecode.Pow:
		x = math.Pow(x, y)
	case bytecode.PowInt:
		x = powInt(x, int32(b), s)
	case bytecode.Rsqrt:
		x = 1 / roundTo(math.Sqrt(x), s)
	default:
		x = unaryFloats[in.Op](x)
	}
	return fromFloat(x, s)
}

func choose(condition bool, a, b uint64) uint64 {
	if condition {
		return a
	}
	return b
}

// roundToInt is C's llround. Where C leaves the result open, it is that of x86-64, on every machine.
func roundToInt(x float64) uint64 {
	if x = math.Round(x); math.Abs(x) < 1<<63 {
		return uint64(int64(x))
	}
	return 1 << 63
}

func roundToUint(x float64) uint64 {
	if x >= 1<<63 && x < 1<<64 {
		return uint64(x)
	}
	return roundToInt(x)
}

// powInt raises x to a power by squaring, and rounds each step, as C's __builtin_powi does.
func powInt(x float64, exponent int32, s bytecode.Scalar) float64 {
	power := 1.0
	for n := exponent; n != 0; n /= 2 {
		if n%2 != 0 {
			power = roundTo(power*x, s)
		}
		x = roundTo(x*x, s)
	}
	if exponent < 0 {
		return 1 / power
	}
	return power
}
