package matrix

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
)

// rounds is the number of random operands for each product.
const rounds = 150

// values makes random elements. Those of one operand have similar sizes and few set bits as
// often as not, since cancellation and ties are where two implementations part.
type values struct {
	*rand.Rand
	center, spread int     // of the exponents
	fractionBits   int     // that are random
	zeros, edges   float64 // how common these are
}

func newValues(r *rand.Rand, center int) values {
	return values{r, center, pick(r, 0, 1, 3, 8, 14), pick(r, 0, 1, 3, 23, 23), pick(r, 0, 0, 0.1, 0.9, 1), pick(r, 0, 0, 0, 0, 0.003)}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (v values) next(t Type) uint32 {
	edge := v.Float64() < v.edges
	switch {
	case edge && v.IntN(2) == 0, !t.IsFloat() && t.Bits() < 32:
		return v.Uint32() >> (32 - t.Bits())
	case !t.IsFloat() && edge:
		return math.MaxInt32 + v.Uint32N(2000) - 1000
	case !t.IsFloat():
		return uint32(v.Int32N(2*integerSumLimit-1) - integerSumLimit + 1)
	}
	x := math.Ldexp(1+math.Ldexp(float64(v.IntN(1<<v.fractionBits)), -v.fractionBits), v.center+v.IntN(2*v.spread+1)-v.spread)
	if x = min(x, t.format.Largest()); edge {
		x = pick(v.Rand, math.Inf(1), math.NaN(), t.format.Largest(), 0x1p-149, 0x1p-133, 0x1p-24,
			smallestFactor, smallestFactor/2, factorLimit, factorLimit*0.99, smallestSum, sumLimit)
	} else if v.Float64() < v.zeros {
		x = 0
	}
	return t.format.Encode(x*pick(v.Rand, 1.0, -1.0), floats.NearestEven)
}

// registers returns count registers full of elements.
func (v values) registers(t Type, count int) []uint32 {
	words := make([]uint32, count*Lanes)
	for lane := range Lanes {
		for low := 0; low+t.Bits() <= 32*count; low += t.Bits() {
			x := uint64(v.next(t)) << (low % 32)
			if words[low/32*Lanes+lane] |= uint32(x); x>>32 != 0 {
				words[(low/32+1)*Lanes+lane] |= uint32(x >> 32)
			}
		}
	}
	return words
}

// randomOperands returns a C that is anywhere from far below the products to far above.
func randomOperands(rng *rand.Rand, r *Arithmetic, sizeA, sizeB, sizeC int) (a, b, c []uint32) {
	center := func(t Type) int {
		if t.format.Bias() == 127 {
			return pick(rng, 0, 0, 0, -37, -24, 9, 22)
		}
		return pick(rng, 0, 0, t.minExponent(), t.format.Bias()/2)
	}
	centerA, centerB := center(r.A), center(r.B)
	return newValues(rng, centerA).registers(r.A, sizeA), newValues(rng, centerB).registers(r.B, sizeB),
		newValues(rng, centerA+centerB+pick(rng, 0, 0, 2, 5, 9, 20, 30, -4, -12, -26)).registers(r.Sum, sizeC)
}

// square returns a product of 16 rows and columns, in the layout of an MFMA.
func square(r Arithmetic, depth int) Spec {
	in := Input{Lines: 16, Depth: depth, Locate: func(line, k int) Place { return Place{k/(depth/4)*16 + line, k % (depth / 4)} }}
	s := Spec{Arithmetic: r, Rows: in, Columns: in, Width: 16}
	for i := range 16 {
		s.Strips = append(s.Strips, Strip{Row: i, Place: Place{i / 4 * 16, i % 4}})
	}
	return s
}

// Other shapes, each made from a square.

func sparse(s *Spec) { s.Columns = square(s.Arithmetic, 2*s.Rows.Depth).Columns }

func copies(s *Spec) {
	s.Rows.Lines, s.Rows.Locate = 32, func(line, k int) Place { return Place{line, k} }
	s.Columns, s.Copies = s.Rows, true
	for i := range s.Strips {
		s.Strips[i].Row, s.Strips[i].Column = i%2*16+i, i%2*16
	}
}

func narrowStrips(s *Spec) {
	s.Width = 4
	for i := range s.Strips {
		s.Strips[i].Column = i / 4 * 4
	}
}

func requireAssembly(t *testing.T) {
	t.Helper()
	if routines == nil {
		t.Skip("the host has no AVX2")
	}
}

// vary adds the operands that only some products have.
func vary(rng *rand.Rand, p *Product, o *Operands) {
	o.Positions = values{Rand: rng}.registers(Integer(8, false), 1)
	if p.Copies && rng.IntN(2) == 0 {
		for _, words := range [][]uint32{o.A, o.B} {
			for register := range slices.Chunk(words, Lanes) {
				copy(register[16:32], register)
			}
		}
		o.B[len(o.B)-Lanes+31] ^= pick[uint32](rng, 0, 0, 1<<31)
	}
	if p.Rows.Depth >= ScaleDepth && p.Sum == F32 && rng.IntN(2) == 0 {
		o.Scales = new([2][Lanes]uint8)
		for i := range 2 * Lanes {
			o.Scales[i/Lanes][i%Lanes] = uint8(120 + rng.IntN(12))
		}
		o.Scales[rng.IntN(2)][rng.IntN(16)] = pick[uint8](rng, 127, 127, 127, 0, 90, 145, 160, 255)
	}
}

func TestAssemblyEqualsGoForProducts(t *testing.T) {
	requireAssembly(t)
	fp8, bf8, i8, u4 := Float(floats.E4M3FN), Float(floats.E5M2), Integer(8, true), Integer(4, false)
	for i, c := range []struct {
		adder     chip.Adder
		a, b, sum Type
		depth     int
		reshape   func(*Spec)
	}{
		{chip.SequentialAdder, F32, F32, F32, 4, nil},
		{chip.PairwiseAdder, F16, F16, F32, 16, nil},
		{chip.PairwiseAdder, BF16, BF16, F32, 8, nil},
		{chip.TruncatingAdder, F16, F16, F32, 16, nil},
		{chip.TruncatingAdder, F16, F16, F32, 4, nil},
		{chip.TruncatingAdder, BF16, BF16, F32, 16, nil},
		{chip.TruncatingAdder, XF32, XF32, F32, 8, nil},
		{chip.TruncatingAdder, Float(floats.E4M3FNUZ), Float(floats.E5M2FNUZ), F32, 32, nil},
		{chip.TruncatingAdder, bf8, Float(floats.E2M1), F32, 32, nil},
		{chip.TruncatingAdder, Float(floats.E2M3), fp8, F32, 64, nil},
		{chip.OnesComplementAdder, F16, F16, F32, 8, nil},
		{chip.OnesComplementAdder, BF16, BF16, F32, 8, nil},
		{chip.OnesComplementAdder, F16, F16, F16, 8, nil},
		{chip.OnesComplementAdder, BF16, BF16, BF16, 8, nil},
		{chip.FlooringAdder, F16, F16, F32, 8, nil},
		{chip.FlooringAdder, BF16, BF16, F32, 8, nil},
		{chip.FlooringAdder, F16, F16, F16, 8, nil},
		{chip.FlooringAdder, BF16, BF16, BF16, 8, nil},
		{chip.FlooringAdder, fp8, bf8, F32, 16, nil},
		{chip.TruncatingAdder, i8, i8, I32, 8, nil},
		{chip.OnesComplementAdder, Integer(8, false), i8, I32, 16, nil},
		{chip.FlooringAdder, u4, Integer(4, true), I32, 32, nil},
		{chip.TruncatingAdder, fp8, bf8, F32, 64, nil},
		{chip.TruncatingAdder, F16, F16, F32, 16, sparse},
		{chip.FlooringAdder, i8, i8, I32, 16, sparse},
		{chip.OnesComplementAdder, F16, F16, F32, 4, copies},
		{chip.TruncatingAdder, BF16, BF16, F32, 4, narrowStrips},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			rng, scratch, accepted := rand.New(rand.NewPCG(1, uint64(i))), new(Scratch), 0
			spec := square(Arithmetic{Adder: c.adder, A: c.a, B: c.b, Sum: c.sum}, c.depth)
			spec.Negate[1] = c.a.Bits() == 16
			if c.reshape != nil {
				c.reshape(&spec)
			}
			p := NewProduct(spec)
			require.NotNil(t, p.vector)
			plain := *p
			plain.vector = nil
			for round := range rounds {
				o := Operands{Mode: Mode{Saturate: round%4 == 1, FlushSingles: round%4 == 2}}
				sizeA, sizeB, sizeD := p.Registers()
				o.A, o.B, o.C = randomOperands(rng, &p.Arithmetic, sizeA, sizeB, sizeD)
				vary(rng, p, &o)
				want, got := slices.Clone(o.C), slices.Clone(o.C)
				o.D = want
				if p.sparse() {
					p.loadPositions(scratch, &o)
				}
				if p.vector.accumulate(p, scratch, &o, p.loadSums(scratch, &o)) {
					accepted++
				}
				plain.Run(scratch, &o)
				o.C, o.D = got, got
				p.Run(scratch, &o)
				require.True(t, slices.Equal(want, got), "round %d", round)
			}
			assert.Greater(t, accepted, rounds/5, "the assembly should take many of the operands")
			if c.a.Bits() >= 16 {
				assert.Less(t, accepted, rounds, "and decline some")
			}
		})
	}
}

func TestAssemblyEqualsGoForDots(t *testing.T) {
	requireAssembly(t)
	all := []Arithmetic{
		{A: Integer(8, true), B: Integer(8, false), Sum: I32}, {A: Integer(8, false), B: Integer(8, false), Sum: U32},
		{A: Integer(4, false), B: Integer(4, true), Sum: I32},
	}
	for adder := range routines.floatDots {
		all = append(all, Arithmetic{Adder: adder, A: F16, B: F16, Sum: F32}, Arithmetic{Adder: adder, A: BF16, B: BF16, Sum: F32})
	}
	for _, r := range all {
		rng, p, accepted := rand.New(rand.NewPCG(2, 0)), NewDot(r), 0
		for round := range 4 * rounds {
			a, b, c := randomOperands(rng, &r, 1, 1, 1)
			lanes, want := pick(rng, 1, 17, 32, 63, Lanes), slices.Clone(c)
			accepted += p.vector(&slices.Clone(c)[0], &a[0], &b[0], &c[0], stripWidth, p.how) / stripWidth
			for i := range lanes {
				want[i] = p.lane(a[i], b[i], c[i], Mode{})
			}
			p.Run(c[:lanes], a, b, c, Mode{})
			require.True(t, slices.Equal(want, c), "%+v, round %d", r, round)
		}
		assert.Greater(t, accepted, rounds, "%+v", r)
	}
}
