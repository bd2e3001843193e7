package alu

import "github.com/gohal/gohal/internal/base/floats"

// An operation is written as a Go function. The types of its parameters and of its
// result give the [Type] of each operand.
type (
	// half is a 16-bit float, widened to compute with, and rounded when written.
	half float64
	// halves is a register that holds two 16-bit floats.
	halves uint32
	// bfloats is a register that holds two bfloat16s.
	bfloats uint32
	// none stands for an operand that an instruction does not have.
	none uint8

	integer interface {
		none | uint16 | int16 | uint32 | int32 | uint64 | int64
	}
	float  interface{ half | float32 | float64 }
	number interface{ integer | float }
	value  interface{ number | halves | bfloats }
)

// Type is the type of an operand.
type Type uint8

// The types. Only a 64-bit integer has a sign here, which says how a 32-bit literal is extended.
const (
	None  Type = iota // the instruction has no such operand
	Int16             // a uint16 in a [Vector]
	F16               // a float64 in a [Vector]
	Int32
	F32
	Halves  // two 16-bit floats in one register
	BFloats // two bfloat16s in one register
	U64
	I64
	F64
)

func typeOf[T value]() Type {
	switch any(T(0)).(type) {
	case uint16, int16:
		return Int16
	case half:
		return F16
	case uint32, int32:
		return Int32
	case float32:
		return F32
	case halves:
		return Halves
	case bfloats:
		return BFloats
	case uint64:
		return U64
	case int64:
		return I64
	case float64:
		return F64
	}
	return None
}

// Is16 reports whether t takes half a register.
func (t Type) Is16() bool { return t == Int16 || t == F16 }

// Is64 reports whether t takes two registers.
func (t Type) Is64() bool { return t >= U64 }

// IsFloat reports whether t is a single floating-point number.
func (t Type) IsFloat() bool { return t == F16 || t == F32 || t == F64 }

// IsPair reports whether t is two floating-point numbers in one register.
func (t Type) IsPair() bool { return t == Halves || t == BFloats }

// Format returns the floating-point format of t's size, or that of a pair's elements.
func (t Type) Format() floats.Format {
	switch {
	case t.Is16(), t == Halves:
		return floats.Half
	case t == BFloats:
		return floats.BFloat
	case t.Is64():
		return floats.Double
	}
	return floats.Single
}

func pack16(low, high uint32) uint32 { return low&0xffff | high<<16 }
