package matrix

import (
	"math"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// Arithmetic says what is summed, and how.
type Arithmetic struct {
	// Adder sums floats. Of integers it decides only how often Clamp applies.
	Adder chip.Adder
	// A and B are the types of the factors, and Sum is that of C and of the result.
	A, B, Sum Type
	// Clamp saturates a sum of integers, which otherwise wraps around.
	Clamp bool
	// AbsC clears the sign of a floating-point C, and NegateC then inverts it.
	AbsC, NegateC bool
}

// add is one step: it adds some products to the sum c. A floating-point sum is passed as the
// bits of a float32.
func (r *Arithmetic) add(a, b []factor, c uint32, saturate bool) uint32 {
	if !r.Sum.IsFloat() {
		return r.addIntegers(a, b, c, saturate)
	}
	switch r.Adder {
	case chip.PairwiseAdder:
		return addPairwise(a, b, c)
	case chip.TruncatingAdder:
		return r.addTruncating(a, b, c, saturate)
	case chip.OnesComplementAdder:
		return r.addOnesComplement(a, b, c, saturate)
	case chip.FlooringAdder:
		return r.addFlooring(a, b, c, saturate)
	default:
		return addSequentially(a, b, c, saturate)
	}
}

// stepDepth returns the number of products in a step. A sum has depth products, and a lane
// holds perLane elements of A.
func (r *Arithmetic) stepDepth(depth, perLane int) int {
	bits := max(r.A.Bits(), 8)
	switch {
	case r.Adder == chip.OnesComplementAdder && r.Sum.IsFloat():
		return 2
	case r.Adder == chip.OnesComplementAdder:
		return 16 / r.A.Bits()
	case r.Adder == chip.FlooringAdder && r.Sum.IsFloat():
		return 64 / bits
	case r.Adder == chip.FlooringAdder:
		return depth / 2
	case r.Adder == chip.TruncatingAdder && r.Sum.IsFloat():
		return min(depth, 128/bits)
	case r.Adder == chip.PairwiseAdder && r.Sum.IsFloat():
		return perLane
	}
	return depth
}

// flushesFactors reports whether subnormal factors count as zeros.
func (r *Arithmetic) flushesFactors(m Mode) bool {
	return r.Adder == chip.PairwiseAdder ||
		r.Adder == chip.OnesComplementAdder && r.A == BF16 ||
		m.FlushSingles && r.A == F32
}

// signOfC returns the masks that apply AbsC and NegateC to a float32, or to the upper half of a float64.
func (r *Arithmetic) signOfC() (keep, flip uint32) {
	keep = math.MaxUint32
	if r.AbsC {
		keep &^= signBit
	}
	if r.NegateC {
		flip = signBit
	}
	return keep, flip
}

func (r *Arithmetic) addIntegers(a, b []factor, c uint32, saturate bool) uint32 {
	var products float64 // which is exact
	for i := range a {
		products += a[i].value * b[i].value
	}
	return r.Sum.fitInteger(r.Sum.integer(c)+int64(products), saturate || r.Clamp)
}

func (t Type) fitInteger(x int64, saturate bool) uint32 {
	switch {
	case !saturate:
		return uint32(x)
	case t.kind == signed:
		return uint32(min(max(x, math.MinInt32), math.MaxInt32))
	}
	return uint32(min(max(x, 0), math.MaxUint32))
}

// defaultNaN is the result of an invalid operation. On CDNA it is also that of any with a NaN.
const defaultNaN = 0xffc00000

// roundSingle rounds x to a float32.
func roundSingle(x float64, saturate bool) uint32 {
	switch {
	case math.IsNaN(x):
		return defaultNaN
	case saturate && isFinite(x):
		x = min(max(x, -math.MaxFloat32), math.MaxFloat32)
	}
	return singleBits(x)
}

func flushSingle(bits uint32) uint32 {
	if bits&exponentMask == 0 {
		return bits & signBit
	}
	return bits
}

// addSequentially is a chain of fused multiply-adds.
func addSequentially(a, b []factor, c uint32, saturate bool) uint32 {
	for i := range a {
		c = roundSingle(fp.AddOdd(a[i].value*b[i].value, single(c)), saturate)
	}
	return c
}

// addPairwise is the adder of CDNA 2. It has two or four products, and adds c last. Each
// product and each sum is rounded to a float32, and flushed if that is subnormal.
func addPairwise(a, b []factor, c uint32) uint32 {
	round := func(x float64) float64 { return single(flushSingle(singleBits(x))) }
	pair := func(i int) float64 { return round(round(a[i].value*b[i].value) + round(a[i+1].value*b[i+1].value)) }
	sum := pair(0)
	if len(a) > 2 {
		sum = round(sum + pair(2))
	}
	if c&exponentMask == 0 {
		c = 0
	}
	return flushSingle(roundSingle(sum+single(c), false))
}
