package buffer

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/x448/float16"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/base/raw"
)

// BFloat16From rounds f to the nearest BFloat16, with ties to even. A NaN keeps
// only its sign.
func BFloat16From(f float32) BFloat16 {
	const sign, infinity, quietNaN = 0x8000_0000, 0x7f80_0000, 0x7fc0_0000
	bits := math.Float32bits(f)
	if bits&^sign > infinity {
		bits = bits&sign | quietNaN
	}
	// The sum carries into the upper half if the lower is past the tie, or at it
	// and the upper is odd.
	return BFloat16((bits + 0x7fff + bits>>16&1) >> 16)
}

// FromFloat32 rounds each value to the nearest T, with ties to even.
func FromFloat32[T Float16 | BFloat16](values []float32) []T {
	return narrowInto(make([]T, len(values)), values)
}

func narrowInto[T Float16 | BFloat16](narrow []T, values []float32) []T {
	if TypeOf[T]() == hal.Float16 {
		for i, x := range values {
			narrow[i] = T(float16.Fromfloat32(x))
		}
		return narrow
	}
	for i, x := range values {
		narrow[i] = T(BFloat16From(x))
	}
	return narrow
}

// float16Values holds the value of every Float16. Looking one up is faster than
// computing it, which takes a call and several branches.
var float16Values = sync.OnceValue(func() *[1 << 16]float32 {
	table := new([1 << 16]float32)
	for bits := range table {
		table[bits] = Float16(bits).Float32()
	}
	return table
})

// ToFloat32 widens each value, exactly.
func ToFloat32[T Float16 | BFloat16](values []T) []float32 {
	wide := make([]float32, len(values))
	if TypeOf[T]() == hal.Float16 {
		table := float16Values()
		for i, x := range values {
			wide[i] = table[x]
		}
		return wide
	}
	for i, x := range values {
		wide[i] = BFloat16(x).Float32()
	}
	return wide
}

// EncodeFloats returns the bytes of a tensor of any floating-point type. Each
// value is rounded once, to the nearest with ties to even, as ml_dtypes rounds it.
//
// A value that is too large becomes an infinity, or a NaN in a type that has no
// infinity. The types of 4 and 6 bits have neither: they saturate, and refuse a
// NaN. In [hal.Float8E8M0FNU] a tie goes up, and zero or less becomes NaN.
func EncodeFloats[F float32 | float64](element hal.ElementType, values []F) ([]byte, error) {
	format, err := formatOf(element)
	if err != nil {
		return nil, fmt.Errorf("encode floats: %w", err)
	}
	singles, areSingles := any(values).([]float32)
	switch {
	case element == hal.Float64:
		return encodeWith(values, convertInto[float64, F])
	case element == hal.Float32:
		return encodeWith(values, convertInto[float32, F])
	case element == hal.Float16 && areSingles:
		return encodeWith(singles, narrowInto[Float16])
	case element == hal.BFloat16 && areSingles:
		return encodeWith(singles, narrowInto[BFloat16])
	}
	if !format.HasNaN() {
		if i := slices.IndexFunc(values, func(x F) bool { return math.IsNaN(float64(x)) }); i >= 0 {
			return nil, fmt.Errorf("encode floats: %w: value %d is NaN, which %v cannot hold", hal.ErrInvalidArgument, i, element)
		}
	}
	data, err := hostmem.Make[byte]((len(values)*element.Bits() + 7) / 8)
	if err != nil {
		return nil, fmt.Errorf("encode floats: %w", err)
	}
	return appendPacked(data[:0], format, element.Bits(), values), nil
}

// encodeWith returns the bytes of a new slice that convert has filled from values.
func encodeWith[To raw.Number, From float32 | float64](values []From, convert func([]To, []From) []To) ([]byte, error) {
	encoded, err := hostmem.Make[To](len(values))
	if err != nil {
		return nil, fmt.Errorf("encode floats: %w", err)
	}
	return raw.Bytes(convert(encoded, values)), nil
}

// appendPacked encodes elements of up to 16 bits, from the low bits of each byte up.
func appendPacked[F float32 | float64](data []byte, format floats.Format, width int, values []F) []byte {
	pending, pendingBits := uint32(0), 0
	for _, value := range values {
		pending |= format.Encode(dropPayload(float64(value)), floats.NearestEven) << pendingBits
		for pendingBits += width; pendingBits >= 8; pendingBits -= 8 {
			data, pending = append(data, byte(pending)), pending>>8
		}
	}
	if pendingBits > 0 {
		data = append(data, byte(pending))
	}
	return data
}

// DecodeFloats returns the values in the bytes of a tensor of any floating-point
// type. They are exact, unless [hal.Float64] is decoded as float32. If the unused
// bits of the last byte could hold one more element, that is returned too.
func DecodeFloats[F float32 | float64](element hal.ElementType, data []byte) ([]F, error) {
	format, err := formatOf(element)
	if err != nil {
		return nil, fmt.Errorf("decode floats: %w", err)
	}
	width := element.Bits()
	if width > 8 && len(data)%(width/8) != 0 {
		return nil, fmt.Errorf("decode floats: %w: %d bytes are no whole number of %v", hal.ErrInvalidArgument, len(data), element)
	}
	values, err := hostmem.Make[F](len(data) * 8 / width)
	if err != nil {
		return nil, fmt.Errorf("decode floats: %w", err)
	}
	switch element {
	case hal.Float64:
		for i := range values {
			values[i] = F(math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:])))
		}
	case hal.Float32:
		for i := range values {
			values[i] = F(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
		}
	case hal.Float16:
		table := float16Values()
		for i := range values {
			values[i] = F(table[binary.LittleEndian.Uint16(data[2*i:])])
		}
	case hal.BFloat16:
		for i := range values {
			values[i] = F(BFloat16(binary.LittleEndian.Uint16(data[2*i:])).Float32())
		}
	default:
		decodePacked(values, format, width, data)
	}
	return values, nil
}

// decodePacked decodes elements of up to 8 bits, from the low bits of each byte up.
func decodePacked[F float32 | float64](values []F, format floats.Format, width int, data []byte) {
	table := make([]F, 1<<width)
	for bits := range table {
		table[bits] = F(dropPayload(format.Decode(uint32(bits))))
	}
	pending, pendingBits := 0, 0
	for i := range values {
		if pendingBits < width {
			pending, data = pending|int(data[0])<<pendingBits, data[1:]
			pendingBits += 8
		}
		values[i] = table[pending&(len(table)-1)]
		pending, pendingBits = pending>>width, pendingBits-width
	}
}

// dropPayload leaves a NaN only its sign, as ml_dtypes does.
func dropPayload(x float64) float64 {
	if math.IsNaN(x) {
		return math.Copysign(math.NaN(), x)
	}
	return x
}

func formatOf(element hal.ElementType) (floats.Format, error) {
	format, ok := floats.FormatOf(element)
	if !ok {
		return format, fmt.Errorf("%w: %v is no floating-point type", hal.ErrInvalidArgument, element)
	}
	return format, nil
}

func convertInto[To, From float32 | float64](converted []To, values []From) []To {
	for i, x := range values {
		converted[i] = To(x)
	}
	return converted
}
