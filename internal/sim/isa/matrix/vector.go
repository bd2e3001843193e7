package matrix

import (
	"math"

	"github.com/gohal/gohal/internal/amd/chip"
)

//go:generate go run -C ../../../devtools/avxgen ./matrix ../../sim/isa/matrix

// stripWidth is the number of sums that the assembly computes at a time.
const stripWidth = 16

// The assembly works with float32s. It takes zeros, and magnitudes within these limits. Then
// products are exact, and nothing overflows or becomes subnormal, so it needs no special cases.
const (
	smallestFactor, factorLimit = 0x1p-38, 0x1p24
	smallestSum, sumLimit       = 0x1p-90, 0x1p100
	// A sum of integers that starts below this cannot saturate.
	integerSumLimit = 1 << 30
)

// routines holds the assembly. It is nil on a host that cannot run it.
var routines = hostRoutines()

type routineSet struct {
	unpackValues, unpackRows, unpackColumns, unpackIntegers unpackRoutine
	floatsInRange, integersInRange                          rangeRoutine
	// copiesAgree reports whether count registers have the same 16 words at lane 0 and at lane.
	copiesAgree func(registers *uint32, count, lane int) bool

	steps       map[stepKind]stepRoutine
	floatDots   map[chip.Adder]dotRoutine
	integerDots map[int]dotRoutine // by the bits of a factor
}

type (
	// rangeRoutine reports whether the magnitude of each sum is zero, or above low and at most high.
	// For floats, those come from floatBound.
	rangeRoutine func(sums *uint32, strips []vectorStrip, low, high uint32) bool
	// stepRoutine adds the products of a step to the sums. a and b are the tiles of its first product.
	stepRoutine func(sums *uint32, strips []vectorStrip, a, b *tile, partials *partial)
)

// partial is a stepRoutine's temporary storage for one strip.
//
//nolint:unused // only the assembly uses the fields
type partial struct {
	sum   [stripWidth]int32
	units [stripWidth]uint16
}

// floatBound returns a magnitude as a rangeRoutine for floats takes it.
func floatBound(x float32) uint32 { return math.Float32bits(x) << 1 }

type stepKind struct {
	adder chip.Adder
	depth int
	sum   Type
}

// vectorStrip is a [Strip], as offsets in bytes from the arguments of a stepRoutine.
type vectorStrip struct{ sums, row, column uint32 }

// dotRoutine computes whole strips of dot products. It stops at one with a value that is out
// of range, and returns the number of lanes that it has done.
type dotRoutine func(d, a, b, c *uint32, lanes int, how *dotUnpacking) int

// dotUnpacking says how a dotRoutine reads its operands.
type dotUnpacking struct {
	unpacking                // first, so that the assembly can treat the two alike
	scale            float32 // as in a chunk
	low, high        uint32  // as for a rangeRoutine
	signOfA, signOfB uint32  // of integers: the sign bit, if any, in both halves of a word
}

// planVectorDot returns a nil routine if there is no assembly for the dot product.
func (r *Arithmetic) planVectorDot() (dotRoutine, *dotUnpacking) {
	switch {
	case routines == nil, r.Clamp, r.AbsC, r.NegateC:
		return nil, nil
	case !r.Sum.IsFloat():
		sign := func(t Type) uint32 {
			if t.kind == unsigned {
				return 0
			}
			return (1<<16 | 1) << (t.bits - 1)
		}
		return routines.integerDots[r.A.Bits()], &dotUnpacking{signOfA: sign(r.A), signOfB: sign(r.B)}
	case r.Sum != F32 || r.A.Bits() != 16:
		return nil, nil
	}
	return routines.floatDots[r.Adder], &dotUnpacking{
		unpacking: *r.A.unpacking(r.flushesFactors(Mode{})), scale: r.A.rebias(),
		low: floatBound(smallestSum), high: floatBound(sumLimit),
	}
}
