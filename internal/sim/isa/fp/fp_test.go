package fp

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/base/floats"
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

func TestSingleRoundingMatchesExactArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range rounds {
		a, b, c := awkward(random), awkward(random), awkward(random)
		exact := new(big.Float).SetPrec(1000).SetFloat64(float64(a) * float64(b))
		want, _ := exact.Add(exact, big.NewFloat(float64(c))).Float32()
		batch := []float32{0}
		FMA32s(batch, []float32{a}, []float32{b}, []float32{c})
		require.Equal(t, [...]float32{want, want, want, want}, [...]float32{
			batch[0], FMA32(a, b, c), float32(Fused(floats.Single, float64(a), float64(b), float64(c), 0, floats.NearestEven)),
			math.Float32frombits(floats.Single.Encode(AddOdd(float64(a)*float64(b), float64(c)), floats.NearestEven)),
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
		down, up := Fused(floats.Double, a, b, c, 0, floats.Down), Fused(floats.Double, a, b, c, 0, floats.Up)
		require.Equal(t, nearest, Fused(floats.Double, a, b, c, 0, floats.NearestEven))
		require.Contains(t, []float64{down, up}, nearest)
		require.Equal(t, up, math.Nextafter(down, up))
		require.Equal(t, min(math.Abs(down), math.Abs(up)), math.Abs(Fused(floats.Double, a, b, c, 0, floats.TowardZero)))
	}
}

func TestClass(t *testing.T) {
	for i, bits := range []uint64{0x7c01, 0xfe00, 0xfc00, 0x8400, 0x83ff, 0x8000, 0, 1, 0x7bff, 0x7c00} {
		assert.Equal(t, uint32(1)<<i, Class(floats.Half, bits))
	}
}

// The digits are those of fdlibm's table.
func TestTwoOverPi(t *testing.T) {
	assert.Regexp(t, "^a2f9836e4e441529fc2757d1f534ddc0db6295993c439041fe5163abdebbc561b7246e3a424dd2e0",
		new(big.Int).Rsh(twoOverPi(), twoOverPiBits%4).Text(16))
}

func TestExp2AgreesWithTheLibrary(t *testing.T) {
	for x := -150.0; x < 129; x += 0.0371 {
		require.InEpsilon(t, math.Exp2(x), Exp2(x), 1e-12, x)
		require.Equal(t, math.Float64bits(math.Exp2(math.Floor(x))), math.Float64bits(Exp2(math.Floor(x))), x)
	}
}
