package corpus

import (
	"math"
	"math/rand/v2"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/internal/amd/chip"
)

// numeric makes seeded inputs for a kernel, and compares its result with gonum's.
type numeric struct {
	*rig
	random *rand.Rand
	// hasHalves is set once an input is of halves, which kernels multiply with matrix instructions.
	hasHalves bool
}

func newNumeric(r *rig) *numeric { return &numeric{rig: r, random: rand.New(rand.NewPCG(1, 2))} }

// matrix returns multiples of 2^-8 from -1 to 1, which halves hold exactly.
func (n *numeric) matrix(rows, columns int) *mat.Dense {
	m := mat.NewDense(rows, columns, nil)
	m.Apply(func(int, int, float64) float64 { return float64(n.random.IntN(513)-256) / 256 }, m)
	return m
}

func (n *numeric) floats(m *mat.Dense) command.Arg {
	var values []float32
	for _, x := range m.RawMatrix().Data {
		values = append(values, float32(x))
	}
	return command.Buffer(upload(n.rig, values))
}

func (n *numeric) halves(m *mat.Dense) command.Arg {
	n.hasHalves = true
	var values []uint16
	for _, x := range m.RawMatrix().Data {
		// The scaling turns float32's exponent bias into that of a half.
		bits := math.Float32bits(float32(x * 0x1p-112))
		values = append(values, uint16(bits>>16&0x8000|bits>>13&0x7fff))
	}
	return command.Buffer(upload(n.rig, values))
}

// assertClose bounds the absolute error of a buffer of float32.
func (n *numeric) assertClose(want *mat.Dense, out *buffer.Buffer, tolerance float64) {
	if n.hasHalves && chip.ByName(n.target).Generation == chip.GFX11 {
		// Its WMMA loses a last bit where it adds terms of unlike sign. A wrong term would be off by twice this.
		tolerance = max(tolerance, 0x1p-17)
	}
	wanted, worst := want.RawMatrix().Data, 0.0
	for i, got := range download[float32](n.rig, out) {
		worst = max(worst, math.Abs(float64(got)-wanted[i])) // max keeps a NaN
	}
	n.Logf("the largest error of %d values is %.2g", len(wanted), worst)
	assert.True(n, worst <= tolerance, "the error may be %.2g", tolerance) //nolint:testifylint // LessOrEqual cannot compare a NaN
}

func softmax(row []float64) {
	norm := floats.LogSumExp(row)
	for i := range row {
		row[i] = math.Exp(row[i] - norm)
	}
}
