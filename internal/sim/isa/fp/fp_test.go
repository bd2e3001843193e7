package fp

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const rounds = 5000

// awkward returns a float32 with few bits set, so that ties are common.
func awkward(random *rand.Rand) float32 {
	for {
		bits := random.Uint32()&0xff800000 | random.Uint32()&random.Uint32()&random.Uint32()
		if x := math.Float32frombits(bits); isFinite(float64(x)) {
			return x
		}
	}
}

func TestLimitsOfFormats(t *testing.T) {
	for _, c := range []struct {
		format                 Format
		one                    uint32
		largest, smallest      float64
		overflow, negativeZero uint32
	}{
		{Half, 0x3c00, 65504, 0x1p-24, 0x7c00, 0x8000},
		{BFloat, 0x3f80, 0x1.fep127, 0x1p-133, 0x7f80, 0x8000},
		{FP8, 0x40, 240, 0x1p-10, 0x80, 0},
		{BF8, 0x40, 57344, 0x1p-17, 0x80, 0},
	} {
		assert.Equal(t, 1.0, c.format.Decode(c.one))
		assert.Equal(t, c.largest, c.format.Largest())
		assert.Equal(t, c.smallest, c.format.Decode(1))
		assert.Equal(t, c.overflow, c.format.Encode(2*c.largest, NearestEven))
		assert.Equal(t, c.negativeZero, c.format.Encode(-c.smallest/2, NearestEven))
		assert.True(t, math.IsNaN(c.format.Decode(c.format.Encode(math.NaN(), NearestEven))))
	}
}

func TestEveryGapRoundsInEveryDirection(t *testing.T) {
	for _, f := range []Format{Half, BFloat, FP8, BF8} {
		for below := range uint32(f.largestBits()) {
			low, high := f.Decode(below), f.Decode(below+1)
			tie := (low + high) / 2
			got := [...]uint32{
				f.Encode(low, Up), f.Encode(tie, NearestEven), f.Encode(tie, TowardZero),
				f.Encode(math.Nextafter(tie, 0), NearestEven), f.Encode(math.Nextafter(tie, high), NearestEven),
				f.Encode(math.Nextafter(low, high), Up), f.Encode(-tie, Down) &^ uint32(f.Sign()),
			}
			if want := [...]uint32{below, (below + 1) &^ 1, below, below, below + 1, below + 1, below + 1}; got != want {
				require.Equal(t, want, got, "%v", f)
			}
		}
	}
}

func TestSingleRoundingMatchesExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range rounds {
		a, b, c := awkward(random), awkward(random), awkward(random)
		exact := new(big.Float).SetPrec(1000).SetFloat64(float64(a) * float64(b))
		want, _ := exact.Add(exact, big.NewFloat(float64(c))).Float32()
		batch := []float32{0}
		FMA32s(batch, []float32{a}, []float32{b}, []float32{c})
		require.Equal(t, [...]float32{want, want, want, want}, [...]float32{
			batch[0], FMA32(a, b, c), float32(Single.Fused(float64(a), float64(b), float64(c), 0, NearestEven)),
			math.Float32frombits(Single.Encode(AddOdd(float64(a)*float64(b), float64(c)), NearestEven)),
		}, "%x * %x + %x", a, b, c)
	}
}

func TestFMA32DoesNotRoundTwice(t *testing.T) {
	d := []float32{0x1p-80, -0x1p-80, 0}
	tie := []float32{0x1.001p0, 0x1.001p0, 0x1.001p0}
	FMA32s(d, tie, tie, d)
	assert.Equal(t, []float32{0x1.002002p0, 0x1.002p0, 0x1.002p0}, d)
}

func TestFusedBracketsTheHostsFMA(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range rounds {
		a, b, c := math.Float64frombits(random.Uint64()), math.Float64frombits(random.Uint64()), float64(awkward(random))*0x1p-950
		nearest := math.FMA(a, b, c)
		if math.IsNaN(nearest) {
			continue
		}
		down, up := Double.Fused(a, b, c, 0, Down), Double.Fused(a, b, c, 0, Up)
		require.Equal(t, nearest, Double.Fused(a, b, c, 0, NearestEven))
		require.Contains(t, []float64{down, up}, nearest)
		require.Equal(t, up, math.Nextafter(down, up))
		require.Equal(t, min(math.Abs(down), math.Abs(up)), math.Abs(Double.Fused(a, b, c, 0, TowardZero)))
	}
}

func TestClass(t *testing.T) {
	for i, bits := range []uint64{0x7c01, 0xfe00, 0xfc00, 0x8400, 0x83ff, 0x8000, 0, 1, 0x7bff, 0x7c00} {
		assert.Equal(t, uint32(1)<<i, Half.Class(bits))
	}
}

// The digits are those of fdlibm's table.
func TestTwoOverPi(t *testing.T) {
	assert.Regexp(t, "^a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561b7246e3a424dd2e0",
		new(big.Int).Rsh(twoOverPi(), twoOverPiBits%4).Text(16))
}
