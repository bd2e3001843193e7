package buffer_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

var dtypes = map[hal.ElementType]string{
	hal.Float64: "float64", hal.Float32: "float32", hal.Float16: "float16", hal.BFloat16: "bfloat16",
	hal.Float8E5M2: "float8_e5m2", hal.Float8E4M3FN: "float8_e4m3fn", hal.Float8E8M0FNU: "float8_e8m0fnu",
	hal.Float8E5M2FNUZ: "float8_e5m2fnuz", hal.Float8E4M3FNUZ: "float8_e4m3fnuz", hal.Float8E4M3B11FNUZ: "float8_e4m3b11fnuz",
	hal.Float8E3M4: "float8_e3m4", hal.Float8E4M3: "float8_e4m3",
	hal.Float6E2M3FN: "float6_e2m3fn", hal.Float6E3M2FN: "float6_e3m2fn", hal.Float4E2M1FN: "float4_e2m1fn",
}

// mlDtypes is a running testdata/convert.py.
type mlDtypes struct {
	requests io.Writer
	answers  io.Reader
}

// againstMLDtypes runs test for each floating-point type of up to 16 bits.
func againstMLDtypes(t *testing.T, test func(*testing.T, mlDtypes, hal.ElementType)) {
	t.Helper()
	cmd := testenv.NumPy(t, "testdata/convert.py")
	cmd.Stderr = os.Stderr
	requests, answers := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	require.NoError(t, cmd.Start())
	for _, element := range hal.ElementTypes() {
		if element.IsFloat() && element.Bits() <= 16 {
			t.Run(element.String(), func(t *testing.T) { test(t, mlDtypes{requests, answers}, element) })
		}
	}
	require.NoError(t, requests.Close())
	require.NoError(t, cmd.Wait())
}

func (m mlDtypes) convert(t *testing.T, from, to hal.ElementType, count int, data []byte) []byte {
	t.Helper()
	fmt.Fprintln(m.requests, dtypes[from], dtypes[to], count)
	_, err := m.requests.Write(data)
	require.NoError(t, err)
	converted := make([]byte, must(to.Size(count)))
	_, err = io.ReadFull(m.answers, converted)
	require.NoError(t, err)
	return converted
}

// everyPattern returns the bytes of a tensor whose element i has the bits i, and its values.
func (m mlDtypes) everyPattern(t *testing.T, element hal.ElementType) ([]byte, []float32) {
	t.Helper()
	width, count := element.Bits(), 1<<element.Bits()
	data := make([]byte, count*width/8)
	for bit := range count * width {
		data[bit/8] |= byte(bit / width >> (bit % width) & 1 << (bit % 8))
	}
	values, _ := raw.Slice[float32](m.convert(t, element, hal.Float32, count, data))
	return data, values
}

func isNaN[F float32 | float64](x F) bool { return math.IsNaN(float64(x)) }

// quieted makes a float32 NaN quiet. A signalling NaN of f16 is the one case in which
// our bits are not the oracle's: NumPy keeps it signalling, and the float16 package does not.
func quieted(x float32) float32 {
	if isNaN(x) {
		return math.Float32frombits(math.Float32bits(x) | 1<<22)
	}
	return x
}

func TestEveryPatternDecodesAsInMLDtypes(t *testing.T) {
	againstMLDtypes(t, func(t *testing.T, oracle mlDtypes, element hal.ElementType) {
		data, values := oracle.everyPattern(t, element)
		singles, doubles := must(buffer.DecodeFloats[float32](element, data)), must(buffer.DecodeFloats[float64](element, data))
		require.Len(t, singles, len(values))
		for bits, want := range values {
			if element == hal.Float16 {
				want = quieted(want)
			}
			if math.Float32bits(singles[bits]) != math.Float32bits(want) || doubles[bits] != float64(want) && !isNaN(want) {
				t.Fatalf("%#x is %v (%#x) and %v, want %v (%#x)",
					bits, singles[bits], math.Float32bits(singles[bits]), doubles[bits], want, math.Float32bits(want))
			}
		}
	})
}

// checkRounding compares the bytes of values as element. It leaves out the NaNs
// that the type refuses.
func checkRounding[F float32 | float64](t *testing.T, oracle mlDtypes, element hal.ElementType, values []F) {
	t.Helper()
	if element.Bits() < 8 {
		values = slices.DeleteFunc(values, isNaN)
	}
	got := must(buffer.EncodeFloats(element, values))
	if singles, ok := any(values).([]float32); ok && element == hal.Float16 {
		for i, x := range singles {
			singles[i] = quieted(x)
		}
	}
	want := oracle.convert(t, buffer.TypeOf[F](), element, len(values), raw.Bytes(values))
	require.Len(t, got, len(want))
	for i := range want {
		if got[i] != want[i] {
			t.Fatalf("byte %d, which is of %x, is %#x, want %#x", i, values[i*8/element.Bits()], got[i], want[i])
		}
	}
}

// boundaries returns a type's values, and the midpoints at which rounding changes,
// with both signs. The last midpoint is where it overflows.
func boundaries(values []float32) (points []float64) {
	magnitudes := []float64{0}
	for _, x := range values {
		if x > 0 && x <= math.MaxFloat32 {
			magnitudes = append(magnitudes, float64(x))
		}
	}
	slices.Sort(magnitudes)
	last := len(magnitudes) - 1
	magnitudes = append(magnitudes, 2*magnitudes[last]-magnitudes[last-1], 2*magnitudes[last])
	for i, low := range magnitudes[:last+2] {
		middle := (low + magnitudes[i+1]) / 2
		points = append(points, low, -low, middle, -middle)
	}
	return append(points, math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(math.NaN(), -1))
}

func TestRoundingAgreesWithMLDtypes(t *testing.T) {
	againstMLDtypes(t, func(t *testing.T, oracle mlDtypes, element hal.ElementType) {
		_, values := oracle.everyPattern(t, element)
		var singles []float32
		var doubles []float64
		for _, x := range boundaries(values) {
			bits := math.Float32bits(float32(x))
			singles = append(singles, math.Float32frombits(bits-1), float32(x), math.Float32frombits(bits+1))
			// Rounding these to float32 first would turn them into ties.
			doubles = append(doubles, math.Nextafter(x, math.Inf(-1)), x, math.Nextafter(x, math.Inf(1)))
		}
		random := rand.New(rand.NewPCG(1, uint64(element)))
		for range 100_001 {
			singles = append(singles, math.Float32frombits(random.Uint32()))
		}
		checkRounding(t, oracle, element, singles)
		checkRounding(t, oracle, element, doubles)
	})
}

// This covers every setting of a float32's upper 24 bits, with a low byte of 0, 1 and 255.
func TestDenseRoundingAgreesWithMLDtypes(t *testing.T) {
	testenv.RequireFull(t)
	againstMLDtypes(t, func(t *testing.T, oracle mlDtypes, element hal.ElementType) {
		var values []float32
		for top := range uint32(1 << 8) {
			values = values[:0]
			for middle := range uint32(1 << 16) {
				bits := top<<24 | middle<<8
				values = append(values, math.Float32frombits(bits), math.Float32frombits(bits|1), math.Float32frombits(bits|0xff))
			}
			checkRounding(t, oracle, element, values)
		}
	})
}
