package fp

import (
	"math"
	"unsafe"

	"github.com/gohal/gohal/internal/base/floats"
)

// Float is a type that Go computes with.
type Float interface{ ~float32 | ~float64 }

// Class returns the bit that stands for a value's class in v_cmp_class's mask:
// signalling NaN, quiet NaN, then from negative to positive infinity.
func Class(f floats.Format, bits uint64) uint32 {
	var rank int
	switch magnitude := bits & (f.Sign() - 1); {
	case magnitude > f.Exponent() && bits&f.Quiet() == 0:
		return 1
	case magnitude > f.Exponent():
		return 2
	case magnitude == f.Exponent():
		rank = 3
	case magnitude&f.Exponent() != 0:
		rank = 2
	case magnitude != 0:
		rank = 1
	}
	if bits&f.Sign() != 0 {
		return 1 << (5 - rank)
	}
	return 1 << (6 + rank)
}

func isSingle[T Float](x T) bool { return unsafe.Sizeof(x) == 4 }

func isSignalling[T Float](x T) bool {
	if isSingle(x) {
		return Class(floats.Single, uint64(math.Float32bits(float32(x)))) == 1
	}
	return Class(floats.Double, math.Float64bits(float64(x))) == 1
}

// IsNaN reports whether x is a NaN.
func IsNaN[T Float](x T) bool { return math.IsNaN(float64(x)) }

// quieted makes a NaN quiet, as any arithmetic on the host does.
func quieted[T Float](nan T) T { return nan + 0 }
