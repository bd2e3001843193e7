package hal

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// ElementType is the type of a tensor's elements. They are little-endian, and
// those of under 8 bits are packed, from the low bits of each byte up. The zero
// value is no type. A type that IREE has too has IREE's number.
type ElementType uint32

// The top byte of a type is its kind, and the lowest its width in bits.
const (
	kindShift = 24

	signless  ElementType = 0x10 << kindShift
	signed    ElementType = 0x11 << kindShift
	unsigned  ElementType = 0x12 << kindShift
	boolean   ElementType = 0x13 << kindShift
	ieee      ElementType = 0x21 << kindShift
	complexes ElementType = 0x23 << kindShift
)

// Integers, and truth values of a byte each. A signless integer is IREE's and
// LLVM's: only the operations on it say whether it is signed.
const (
	Bool = boolean | 8

	Int4  = signed | 4
	Int8  = signed | 8
	Int16 = signed | 16
	Int32 = signed | 32
	Int64 = signed | 64

	Uint4  = unsigned | 4
	Uint8  = unsigned | 8
	Uint16 = unsigned | 16
	Uint32 = unsigned | 32
	Uint64 = unsigned | 64

	Signless4  = signless | 4
	Signless8  = signless | 8
	Signless16 = signless | 16
	Signless32 = signless | 32
	Signless64 = signless | 64
)

// Floating-point and complex numbers of 16 bits and more.
const (
	Float16                = ieee | 16
	Float32                = ieee | 32
	Float64                = ieee | 64
	BFloat16   ElementType = 0x22<<kindShift | 16
	Complex64              = complexes | 64
	Complex128             = complexes | 128
)

// Narrow floating-point numbers, named for their bits of exponent and mantissa.
// FN has no infinity, UZ no negative zero, and U no sign. gfx942 computes with the
// FNUZ pair, and later AMD GPUs and NVIDIA's with Float8E4M3FN and Float8E5M2.
const (
	Float8E5M2     ElementType = 0x24<<kindShift | 8
	Float8E4M3FN   ElementType = 0x25<<kindShift | 8
	Float8E5M2FNUZ ElementType = 0x26<<kindShift | 8
	Float8E4M3FNUZ ElementType = 0x27<<kindShift | 8
	Float8E8M0FNU  ElementType = 0x28<<kindShift | 8

	// IREE has no number for these, so they keep clear of those that it may add.
	Float8E3M4        ElementType = 0xa0<<kindShift | 8
	Float8E4M3        ElementType = 0xa1<<kindShift | 8
	Float8E4M3B11FNUZ ElementType = 0xa2<<kindShift | 8
	Float6E2M3FN      ElementType = 0xa3<<kindShift | 6
	Float6E3M2FN      ElementType = 0xa4<<kindShift | 6
	Float4E2M1FN      ElementType = 0xa5<<kindShift | 4
)

var elementNames = map[ElementType]string{
	Bool: "bool",
	Int4: "i4", Int8: "i8", Int16: "i16", Int32: "i32", Int64: "i64",
	Uint4: "u4", Uint8: "u8", Uint16: "u16", Uint32: "u32", Uint64: "u64",
	Signless4: "signless4", Signless8: "signless8", Signless16: "signless16", Signless32: "signless32", Signless64: "signless64",
	Float16: "f16", BFloat16: "bf16", Float32: "f32", Float64: "f64", Complex64: "c64", Complex128: "c128",
	Float8E5M2: "f8e5m2", Float8E4M3FN: "f8e4m3fn", Float8E5M2FNUZ: "f8e5m2fnuz", Float8E4M3FNUZ: "f8e4m3fnuz",
	Float8E8M0FNU: "f8e8m0fnu", Float8E3M4: "f8e3m4", Float8E4M3: "f8e4m3", Float8E4M3B11FNUZ: "f8e4m3b11fnuz",
	Float6E2M3FN: "f6e2m3fn", Float6E3M2FN: "f6e3m2fn", Float4E2M1FN: "f4e2m1fn",
}

// ElementTypes lists all element types.
func ElementTypes() []ElementType { return slices.Sorted(maps.Keys(elementNames)) }

// String returns a name such as "i32", "u8", "signless64", "bf16" or "f8e4m3fn".
func (t ElementType) String() string {
	if name, known := elementNames[t]; known {
		return name
	}
	return fmt.Sprintf("ElementType(%#x)", uint32(t))
}

// MarshalText returns the type's name.
func (t ElementType) MarshalText() ([]byte, error) { return []byte(t.String()), t.check() }

// UnmarshalText reads a type's name, in any letter case.
func (t *ElementType) UnmarshalText(text []byte) error {
	if t == nil {
		return fmt.Errorf("%w: the element type to set is nil", ErrInvalidArgument)
	}
	for candidate, name := range elementNames {
		if strings.EqualFold(name, string(text)) {
			*t = candidate
			return nil
		}
	}
	return fmt.Errorf("%w: %.40q is no element type; the types are %v", ErrInvalidArgument, text, ElementTypes())
}

func (t ElementType) check() error {
	if _, known := elementNames[t]; !known {
		return fmt.Errorf("%w: %v is no element type", ErrInvalidArgument, t)
	}
	return nil
}

func (t ElementType) kind() ElementType { return t >> kindShift << kindShift }

// Bits returns the width of an element.
func (t ElementType) Bits() int { return int(uint8(t)) }

// IsInteger reports whether t is a signed, unsigned or signless integer.
func (t ElementType) IsInteger() bool { return t.kind() >= signless && t.kind() <= unsigned }

// IsUnsigned reports whether t is an unsigned integer.
func (t ElementType) IsUnsigned() bool { return t.kind() == unsigned }

// IsFloat reports whether t is a real floating-point type.
func (t ElementType) IsFloat() bool { return t.kind() >= ieee && t.kind() != complexes }

// Matches reports whether elements of t can stand for those of u: the types are
// the same, or one is signless and the other an integer or bool of its width.
func (t ElementType) Matches(u ElementType) bool {
	t, u = min(t, u), max(t, u)
	return t == u || t.kind() == signless && u.kind() <= boolean && t.Bits() == u.Bits()
}

// maxRank is NumPy's limit too.
const maxRank = 64

// Size returns the bytes of a dense tensor of t. It refuses an unknown type, a
// negative extent, more than 64 axes, and a size that overflows.
func (t ElementType) Size(shape ...int) (int64, error) {
	if err := t.check(); err != nil {
		return 0, err
	}
	switch {
	case len(shape) > maxRank:
		return 0, fmt.Errorf("%w: a shape has up to %d axes, and this has %d", ErrOutOfRange, maxRank, len(shape))
	case len(shape) > 0 && slices.Min(shape) < 0:
		return 0, fmt.Errorf("%w: the shape %v has a negative extent", ErrInvalidArgument, shape)
	case slices.Contains(shape, 0):
		return 0, nil
	}
	bits := int64(t.Bits())
	for _, extent := range shape {
		if bits > (math.MaxInt64-7)/int64(extent) {
			return 0, fmt.Errorf("%w: the size of %v%v overflows", ErrOutOfRange, t, shape)
		}
		bits *= int64(extent)
	}
	return (bits + 7) / 8, nil
}
