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
	unpackValues, unpackWithExponents, unpackIntegers unpackRoutine
	floatsInRange, integersInRange                    rangeRoutine

	steps       map[stepKind]stepRoutine
	floatDots   map[chip.Adder]dotRoutine
	integerDots map[int]dotRoutine // by the bits of a factor
}

type (
	// rangeRoutine reports whether the magnitude of each sum is zero, or above low and at most high.
	rangeRoutine func(sums *uint32, strips []vectorStrip, low, high uint32) bool
	// stepRoutine adds the products of a step to the sums. a and b are the tiles of its first product.
	stepRoutine func(sums *uint32, strips []vectorStrip, a, b *tile)
)

type stepKind struct {
	adder chip.Adder
	depth int
	sum   Type
}

// vectorStrip is a [Strip], as offsets in bytes from the arguments of a stepRoutine.
type vectorStrip struct{ sums, row, column uint32 }

// vectorPlan computes a product with the assembly.
type vectorPlan struct {
	a, b   vectorInput
	strips []vectorStrip
	step   stepRoutine
	depth  int // of step
}

// planVectors returns nil if there is no assembly for the product.
func (p *Product) planVectors() *vectorPlan {
	if routines == nil || p.Width != stripWidth || p.sparse() {
		return nil
	}
	kind := stepKind{p.Adder, p.stepDepth, p.Sum}
	if !p.Sum.IsFloat() { // without saturation, any grouping gives the same
		if kind = (stepKind{depth: 4, sum: I32}); p.Rows.Depth%16 == 0 {
			kind.depth = 16
		}
	}
	v := &vectorPlan{step: routines.steps[kind], depth: kind.depth}
	if v.step == nil {
		return nil
	}
	v.a, v.b = p.planInput(p.A, p.Rows, p.Negate), p.planInput(p.B, p.Columns, [2]bool{})
	tileOf := func(line int) int { return line / stripWidth * p.Rows.Depth * tileSize }
	for _, s := range p.Strips {
		v.strips = append(v.strips, vectorStrip{
			sums: uint32(4 * (s.Index*Lanes + s.Lane)), row: uint32(tileOf(s.Row) + s.Row%stripWidth*4), column: uint32(tileOf(s.Column)),
		})
	}
	return v
}

// accumulate adds A×B to sums, or returns false if a value is out of range. Only
// sums of F16, which are never D itself, can then have changed.
func (v *vectorPlan) accumulate(p *Product, s *Scratch, o *Operands, sums []uint32) bool {
	switch {
	case p.Sum.IsFloat() && !v.floatsBelow(sums, sumLimit):
		return false
	case !p.Sum.IsFloat() && (p.Clamp || o.Mode.Saturate) && !routines.integersInRange(&sums[0], v.strips, 0, integerSumLimit):
		return false
	case !v.load(p, s, o):
		return false
	}
	for k := 0; k < p.Rows.Depth; k += v.depth {
		v.step(&sums[0], v.strips, &s.tiles[0][k], &s.tiles[1][k])
		if p.Sum == F16 && !v.floatsBelow(sums, math.MaxFloat32) {
			return false
		}
	}
	return true
}

func (v *vectorPlan) floatsBelow(sums []uint32, limit float32) bool {
	return routines.floatsInRange(&sums[0], v.strips, math.Float32bits(smallestSum), math.Float32bits(limit))
}

// load fills the tiles, and reports whether all factors are in range.
func (v *vectorPlan) load(p *Product, s *Scratch, o *Operands) bool {
	if v.a.chunks != nil && v.b.chunks != nil && o.Scales == nil {
		flush := p.flushesFactors(o.Mode)
		return v.a.load(&s.tiles[0], o.A, flush) && v.b.load(&s.tiles[1], o.B, flush)
	}
	p.decode(s, o)
	return p.Rows.fill(&s.tiles[0], &s.a) && p.Columns.fill(&s.tiles[1], &s.b)
}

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
		unpacking: r.A.unpacking(r.flushesFactors(Mode{})), scale: r.A.rebias(),
		low: math.Float32bits(smallestSum), high: math.Float32bits(sumLimit),
	}
}
