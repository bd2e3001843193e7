package element

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
)

// Integer is a value of any integer type, or of bool.
type Integer struct {
	Magnitude uint64
	Negative  bool
}

// Integer returns an element of an array of integers or bools. A signless one counts as signed.
func (a Array) Integer(i int) Integer {
	var word [8]byte
	copy(word[:], a.Element(i))
	bits, unused := binary.LittleEndian.Uint64(word[:]), 64-a.Type.Bits()
	if n := int64(bits<<unused) >> unused; n < 0 && isSigned(a.Type) {
		return Integer{Magnitude: uint64(-n), Negative: true}
	}
	return Integer{Magnitude: bits}
}

func isSigned(t hal.ElementType) bool { return t.IsInteger() && !t.IsUnsigned() }

// fits reports whether t holds n. A signless type holds what either sign would.
func (n Integer) fits(t hal.ElementType) bool {
	signBit := uint64(1) << (t.Bits() - 1)
	switch {
	case n.Negative && n.Magnitude > 0:
		return isSigned(t) && n.Magnitude <= signBit
	case t == hal.Bool:
		return n.Magnitude <= 1
	case isSigned(t) && !IsSignless(t):
		return n.Magnitude < signBit
	}
	return n.Magnitude>>1 < signBit
}

// IsSignless reports whether t is an integer that is neither signed nor unsigned.
func IsSignless(t hal.ElementType) bool {
	return t == hal.Signless4 || t == hal.Signless8 || t == hal.Signless16 || t == hal.Signless32 || t == hal.Signless64
}

func (n Integer) appendTo(data []byte, t hal.ElementType) []byte {
	bits := n.Magnitude
	if n.Negative {
		bits = -bits
	}
	return binary.LittleEndian.AppendUint64(data, bits)[:len(data)+Width(t)]
}

// Floats returns the exact values of an array of an inexact type, with two for a complex number.
func (a Array) Floats() []float64 {
	values, _ := buffer.DecodeFloats[float64](Part(a.Type), a.Data) // The type is a float, and the data is whole.
	return values[:min(len(values), a.Len()*a.Type.Bits()/Part(a.Type).Bits())]
}

// FromFloats undoes [Array.Floats], and rounds as [buffer.EncodeFloats] does. In a
// type that has no NaN, a NaN becomes the largest number of its sign.
func FromFloats(t hal.ElementType, values []float64) Array {
	data, err := buffer.EncodeFloats(Part(t), values)
	if err != nil {
		finite := make([]float64, len(values))
		for i, v := range values {
			if finite[i] = v; math.IsNaN(v) {
				finite[i] = math.Copysign(math.MaxFloat64, v)
			}
		}
		data, _ = buffer.EncodeFloats(Part(t), finite) // Only a NaN is refused.
	}
	return Array{Type: t, Shape: []int{len(values) * Part(t).Bits() / t.Bits()}, Data: data}
}

// round is [FromFloats], with the index of the first element that t cannot hold, or -1.
func round(t hal.ElementType, values []float64) (rounded Array, misfit int) {
	// Past its range a type gives an infinity or a NaN, or else its largest number.
	limit := FromFloats(Part(t), []float64{math.Inf(1)}).Floats()[0]
	rounded = FromFloats(t, values)
	for i, r := range rounded.Floats() {
		if v := values[i]; math.IsNaN(r) != math.IsNaN(v) || math.IsInf(r, 0) != math.IsInf(v, 0) || math.Abs(v) > limit {
			return rounded, i * Part(t).Bits() / t.Bits()
		}
	}
	return rounded, -1
}

// CheckConvertible requires two types to be alike: both real floats, both complex, or both exact.
func CheckConvertible(from, to hal.ElementType) error {
	if from.IsFloat() != to.IsFloat() || IsInexact(from) != IsInexact(to) {
		return fmt.Errorf("%w: it holds %v, which is not converted to %v", hal.ErrInvalidArgument, from, to)
	}
	return nil
}

// Convert returns the array in another type of its kind. Floats are rounded, and
// a number that does not fit is an error.
func (a Array) Convert(to hal.ElementType) (Array, error) {
	if err := CheckConvertible(a.Type, to); err != nil || a.Type == to {
		return a, err
	}
	converted, err := a.EmptyAs(to)
	if err != nil {
		return Array{}, err
	}
	for first, chunk := range a.Chunks() {
		part, misfit := chunk.convert(to)
		if misfit >= 0 {
			return Array{}, fmt.Errorf("%w: element %d is %s, which does not fit in %v", hal.ErrOutOfRange, first+misfit, chunk.Text(misfit), to)
		}
		converted.Data = append(converted.Data, part.Data...)
	}
	return converted, nil
}

func (a Array) convert(to hal.ElementType) (converted Array, misfit int) {
	if IsInexact(to) {
		return round(to, a.Floats())
	}
	var data []byte
	for i := range a.Len() {
		n := a.Integer(i)
		if !n.fits(to) {
			return Array{}, i
		}
		data = n.appendTo(data, to)
	}
	return Pack(to, a.Shape, data), -1
}
