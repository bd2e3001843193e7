package buffer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// rounded returns values as a tensor of element holds them.
func rounded[F float32 | float64](element hal.ElementType, values ...F) []F {
	return must(buffer.DecodeFloats[F](element, must(buffer.EncodeFloats(element, values))))[:len(values)]
}

// The limits are those of IEEE 754, of OCP's 8-bit and microscaling formats, and of
// ml_dtypes' finfo for the rest.
func TestLimitsOfFloatTypes(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for element, c := range map[hal.ElementType]struct {
		one                         uint16
		smallest, largest, overflow float64
	}{
		hal.Float16:           {0x3c00, 0x1p-24, 65504, inf},
		hal.BFloat16:          {0x3f80, 0x1p-133, 0x1.fep127, inf},
		hal.Float8E5M2:        {0x3c, 0x1p-16, 57344, inf},
		hal.Float8E4M3:        {0x38, 0x1p-9, 240, inf},
		hal.Float8E3M4:        {0x30, 0x1p-6, 15.5, inf},
		hal.Float8E4M3FN:      {0x38, 0x1p-9, 448, nan},
		hal.Float8E5M2FNUZ:    {0x40, 0x1p-17, 57344, nan},
		hal.Float8E4M3FNUZ:    {0x40, 0x1p-10, 240, nan},
		hal.Float8E4M3B11FNUZ: {0x58, 0x1p-13, 30, nan},
		hal.Float8E8M0FNU:     {0x7f, 0x1p-127, 0x1p127, nan},
		hal.Float6E3M2FN:      {0x0c, 0.0625, 28, 28},
		hal.Float6E2M3FN:      {0x08, 0.125, 7.5, 7.5},
		hal.Float4E2M1FN:      {0x02, 0.5, 6, 6},
	} {
		one := raw.Bytes([]uint16{c.one})[:must(element.Size())]
		assert.Equal(t, one, must(buffer.EncodeFloats(element, []float32{1})), element)
		assert.Equal(t, fmt.Sprint([]float64{1, c.smallest, c.largest, c.overflow, c.overflow}),
			fmt.Sprint(rounded(element, 1, 0.6*c.smallest, 1.0001*c.largest, 2*c.largest, inf)), element)
	}
}

func TestTiesGoToEven(t *testing.T) {
	assert.Equal(t, []float32{0, 1, 1, 2, 2, 4, 4, -4}, rounded[float32](hal.Float4E2M1FN, 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -5))
	assert.Equal(t, []float32{256, 260, 260}, rounded[float32](hal.BFloat16, 257, 259, 261))
	assert.Equal(t, []float32{2048, 2052, 2052}, rounded[float32](hal.Float16, 2049, 2051, 2053))
	assert.Equal(t, []float32{448}, rounded[float32](hal.Float8E4M3FN, 464))
}

func TestAScaleIsAPositivePowerOfTwo(t *testing.T) {
	assert.Equal(t, []byte{127, 128, 129, 0, 0xff, 0xff}, must(buffer.EncodeFloats(hal.Float8E8M0FNU, []float64{1.49, 1.5, 3, 1e-300, 0, -1})))
}

func TestFloat64IsRoundedOnce(t *testing.T) {
	const nudge = 0x1p-40
	assert.Equal(t, []float64{2050, 2050}, rounded(hal.Float16, 2049+nudge, 2051-nudge))
	assert.Equal(t, []float64{258, 258}, rounded(hal.BFloat16, 257+nudge, 259-nudge))
	assert.Equal(t, []float64{18, 18}, rounded(hal.Float8E4M3FN, 17+nudge, 19-nudge))
}

func TestWideTypesAreCopiedOrConverted(t *testing.T) {
	singles, doubles := []float32{-2, 0.1}, []float64{-2, 0.1}
	assert.Equal(t, []byte("\x00\x00\x00\xc0\xcd\xcc\xcc\x3d"), must(buffer.EncodeFloats(hal.Float32, doubles)))
	assert.Equal(t, doubles, rounded(hal.Float64, doubles...))
	assert.Equal(t, singles, rounded(hal.Float64, singles...))
	unaligned := append([]byte{0}, raw.Bytes(doubles)...)[1:]
	assert.Equal(t, singles, must(buffer.DecodeFloats[float32](hal.Float64, unaligned)))

	clear(must(buffer.EncodeFloats(hal.Float32, singles)))
	assert.Equal(t, []float32{-2, 0.1}, singles, "the bytes are a copy")
}

func TestSmallElementsArePackedFromTheLowBits(t *testing.T) {
	assert.Equal(t, []byte{0xf1, 0x02}, must(buffer.EncodeFloats(hal.Float4E2M1FN, []float32{0.5, -6, 1})))
	assert.Equal(t, []float32{0.5, -6, 1, 0}, must(buffer.DecodeFloats[float32](hal.Float4E2M1FN, []byte{0xf1, 0x02})))

	values, data := []float32{0.125, -7.5, 1, 2, 7.5}, []byte{0b11_000001, 0b1000_1111, 0b010000_00, 0b011111}
	assert.Equal(t, data, must(buffer.EncodeFloats(hal.Float6E2M3FN, values)))
	assert.Equal(t, values, must(buffer.DecodeFloats[float32](hal.Float6E2M3FN, data)))
}

func TestSlicesOfHalves(t *testing.T) {
	values := []float32{1, -2.5, float32(math.Inf(1)), 0x1p-24}
	halves, brains := []buffer.Float16{0x3c00, 0xc100, 0x7c00, 1}, []buffer.BFloat16{0x3f80, 0xc020, 0x7f80, 0x3380}
	assert.Equal(t, halves, buffer.FromFloat32[buffer.Float16](values))
	assert.Equal(t, brains, buffer.FromFloat32[buffer.BFloat16](values))
	assert.Equal(t, values, buffer.ToFloat32(halves))
	assert.Equal(t, values, buffer.ToFloat32(brains))
	assert.Equal(t, "[1 -2.5 +Inf]", fmt.Sprint(brains[:3]))
}

// Adding to the bits of these would round them to an infinity, or wrap around to zero.
func TestANaNStaysANaNInBFloat16(t *testing.T) {
	for bits, want := range map[uint32]buffer.BFloat16{0x7f80_0001: 0x7fc0, 0x7fff_ffff: 0x7fc0, 0xffff_ffff: 0xffc0} {
		assert.Equal(t, want, buffer.BFloat16From(math.Float32frombits(bits)))
	}
}

func TestOnlyFloatTypesConvert(t *testing.T) {
	for _, element := range append(hal.ElementTypes(), 0) {
		data, encodeErr := buffer.EncodeFloats[float32](element, nil)
		values, decodeErr := buffer.DecodeFloats[float64](element, nil)
		want := hal.ErrInvalidArgument
		if element.IsFloat() {
			want = nil
		}
		assert.ErrorIs(t, encodeErr, want, element)
		assert.ErrorIs(t, decodeErr, want, element)
		assert.Empty(t, data)
		assert.Empty(t, values)
	}
}

func TestBadFloatsAreRefusedByName(t *testing.T) {
	_, err := buffer.EncodeFloats(hal.Float4E2M1FN, []float64{1, math.NaN()})
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, "value 1 is NaN, which f4e2m1fn cannot hold")
	_, err = buffer.DecodeFloats[float32](hal.BFloat16, make([]byte, 3))
	require.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, "3 bytes are no whole number of bf16")
}

// Each speed counts the bytes of the float32s, so it compares with that of copying them.
func BenchmarkFloats(b *testing.B) {
	values, random := make([]float32, 1<<20), rand.New(rand.NewPCG(1, 1))
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	run := func(name string, convert func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(4 * int64(len(values)))
			for b.Loop() {
				convert()
			}
		})
	}
	halves, brains := buffer.FromFloat32[buffer.Float16](values), buffer.FromFloat32[buffer.BFloat16](values)
	run("copy", func() { values = slices.Clone(values) })
	run("FromFloat32/f16", func() { buffer.FromFloat32[buffer.Float16](values) })
	run("FromFloat32/bf16", func() { buffer.FromFloat32[buffer.BFloat16](values) })
	run("ToFloat32/f16", func() { buffer.ToFloat32(halves) })
	run("ToFloat32/bf16", func() { buffer.ToFloat32(brains) })
	for _, element := range []hal.ElementType{hal.Float8E4M3FN, hal.Float4E2M1FN} {
		data := must(buffer.EncodeFloats(element, values))
		run("EncodeFloats/"+element.String(), func() { must(buffer.EncodeFloats(element, values)) })
		run("DecodeFloats/"+element.String(), func() { must(buffer.DecodeFloats[float32](element, data)) })
	}
}
