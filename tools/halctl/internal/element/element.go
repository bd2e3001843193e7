// Package element holds arrays of any [hal.ElementType] on the host: it reads
// them from text, prints them, and converts them.
package element

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
)

// MaxSize is the bytes of the largest array.
const MaxSize = 64 << 30

// Names tells a user of the types that [Lookup] knows.
const Names = "bool, i4 to i64, u4 to u64, signless4 to signless64, f16, bf16, f32, f64, c64, c128, " +
	"f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f8e8m0fnu, f8e3m4, f8e4m3, f8e4m3b11fnuz, f6e2m3fn, f6e3m2fn and f4e2m1fn"

// spellings turns Triton's names, and then NumPy's and ml_dtypes', into hal's.
var spellings = strings.NewReplacer(
	"fp8e4nv", "f8e4m3fn", "fp8e4b8", "f8e4m3fnuz", "fp8e5b16", "f8e5m2fnuz", "fp8e5m2", "f8e5m2", "fp8e5", "f8e5m2", "fp", "f",
	"float", "f", "int", "i", "uint", "u", "complex", "c", "_", "",
)

// Lookup returns the type with a name such as "f32", "float32" or "fp32", in any letter case.
func Lookup(name string) (t hal.ElementType, ok bool) {
	err := t.UnmarshalText([]byte(spellings.Replace(strings.ToLower(strings.TrimSpace(name)))))
	return t, err == nil
}

// Width returns the bytes of an element by itself. One of under 8 bits takes a whole byte.
func Width(t hal.ElementType) int { return (t.Bits() + 7) / 8 }

// Part returns the type of a complex number's halves, and any other type as it is.
func Part(t hal.ElementType) hal.ElementType {
	switch t {
	case hal.Complex64:
		return hal.Float32
	case hal.Complex128:
		return hal.Float64
	}
	return t
}

// IsInexact reports whether t is a real or complex floating-point type.
func IsInexact(t hal.ElementType) bool { return Part(t).IsFloat() }

// Size is [hal.ElementType.Size], within [MaxSize].
func Size(t hal.ElementType, shape []int) (int64, error) {
	// As in NumPy, an extent of zero does not excuse the others.
	size := int64(Width(t))
	for _, n := range shape {
		if size > 0 && int64(n) > MaxSize/size {
			return 0, fmt.Errorf("%w: an array holds at most %d GiB, and this has the shape %v", hal.ErrOutOfRange, MaxSize>>30, shape)
		}
		size *= int64(max(n, 1))
	}
	return t.Size(shape...)
}

// Array is a tensor on the host, with the bytes that it has on a device.
type Array struct {
	Type  hal.ElementType
	Shape []int // empty for a scalar
	Data  []byte
}

// Len returns the number of elements.
func (a Array) Len() int {
	n := 1
	for _, extent := range a.Shape {
		n *= extent
	}
	return n
}

// Layout returns the shape and the type, as in "4x64xf32".
func (a Array) Layout() string {
	var parts []string
	for _, n := range a.Shape {
		parts = append(parts, strconv.Itoa(n))
	}
	return strings.Join(append(parts, a.Type.String()), "x")
}

// Slice returns the elements from low up to high, along one axis. Low is at the start of a byte.
func (a Array) Slice(low, high int) Array {
	bits := a.Type.Bits()
	return Array{Type: a.Type, Shape: []int{high - low}, Data: a.Data[low*bits/8 : (high*bits+7)/8]}
}

// Chunks yields the array in slices, each with the index of its first element,
// so that no more than a slice need be held in a wider type.
func (a Array) Chunks() iter.Seq2[int, Array] {
	const length = 1 << 16
	return func(yield func(int, Array) bool) {
		for low, n := 0, a.Len(); low < n; low += length {
			if !yield(low, a.Slice(low, min(low+length, n))) {
				return
			}
		}
	}
}

// Element returns the bytes of one element by itself, which may be the array's own.
func (a Array) Element(i int) []byte {
	bits := a.Type.Bits()
	if bits >= 8 {
		return a.Data[i*bits/8 : (i+1)*bits/8]
	}
	var pair [2]byte
	copy(pair[:], a.Data[i*bits/8:])
	return []byte{byte(binary.LittleEndian.Uint16(pair[:])>>(i*bits%8)) & (1<<bits - 1)}
}

// EmptyAs returns an array of a's shape and another type, with room for Data to be appended.
func (a Array) EmptyAs(t hal.ElementType) (Array, error) {
	data, err := hostmem.Make[byte]((a.Len()*t.Bits() + 7) / 8)
	return Array{Type: t, Shape: a.Shape, Data: data[:0]}, err
}

// Repeat returns size bytes of copies of pattern.
func Repeat(pattern []byte, size int64) ([]byte, error) {
	data, err := hostmem.Make[byte](size)
	for n := copy(data, pattern); 0 < n && n < len(data); n *= 2 {
		copy(data[n:], data[:n])
	}
	return data, err
}

// Pack returns the array whose elements lie in data, each by itself in [Width] bytes.
// It packs them in place.
func Pack(t hal.ElementType, shape []int, data []byte) Array {
	bits := t.Bits()
	if bits >= 8 {
		return Array{Type: t, Shape: shape, Data: data}
	}
	packed, pending, pendingBits := data[:0], uint16(0), 0
	for _, b := range data {
		pending |= uint16(b&(1<<bits-1)) << pendingBits
		if pendingBits += bits; pendingBits >= 8 {
			packed, pending, pendingBits = append(packed, byte(pending)), pending>>8, pendingBits-8
		}
	}
	if pendingBits > 0 {
		packed = append(packed, byte(pending))
	}
	return Array{Type: t, Shape: shape, Data: slices.Clip(packed)}
}

// Unpack undoes [Pack].
func (a Array) Unpack() []byte {
	if a.Type.Bits() >= 8 {
		return a.Data
	}
	data := make([]byte, a.Len())
	for i := range data {
		data[i] = a.Element(i)[0]
	}
	return data
}
