package dlpack

import (
	"fmt"

	"github.com/gohal/gohal/hal"
)

// DataType is the type of an element. It has the bits of a DLDataType: a code,
// then a width, then a number of lanes.
type DataType uint32

const (
	bitsShift  = 8
	lanesShift = 16
	oneLane    = 1 << lanesShift
)

// Integers and truth values.
const (
	Int4   DataType = 0 | 4<<bitsShift | oneLane
	Int8   DataType = 0 | 8<<bitsShift | oneLane
	Int16  DataType = 0 | 16<<bitsShift | oneLane
	Int32  DataType = 0 | 32<<bitsShift | oneLane
	Int64  DataType = 0 | 64<<bitsShift | oneLane
	Uint4  DataType = 1 | 4<<bitsShift | oneLane
	Uint8  DataType = 1 | 8<<bitsShift | oneLane
	Uint16 DataType = 1 | 16<<bitsShift | oneLane
	Uint32 DataType = 1 | 32<<bitsShift | oneLane
	Uint64 DataType = 1 | 64<<bitsShift | oneLane
	Bool   DataType = 6 | 8<<bitsShift | oneLane
)

// Floating-point numbers of 16 bits and more.
const (
	Float16    DataType = 2 | 16<<bitsShift | oneLane
	Float32    DataType = 2 | 32<<bitsShift | oneLane
	Float64    DataType = 2 | 64<<bitsShift | oneLane
	BFloat16   DataType = 4 | 16<<bitsShift | oneLane
	Complex32  DataType = 5 | 32<<bitsShift | oneLane
	Complex64  DataType = 5 | 64<<bitsShift | oneLane
	Complex128 DataType = 5 | 128<<bitsShift | oneLane
)

// Narrow floating-point numbers. gfx942 computes with the FNUZ pair of FP8, and
// later AMD GPUs and NVIDIA's with Float8E4M3FN and Float8E5M2.
const (
	Float8E3M4        DataType = 7 | 8<<bitsShift | oneLane
	Float8E4M3        DataType = 8 | 8<<bitsShift | oneLane
	Float8E4M3B11FNUZ DataType = 9 | 8<<bitsShift | oneLane
	Float8E4M3FN      DataType = 10 | 8<<bitsShift | oneLane
	Float8E4M3FNUZ    DataType = 11 | 8<<bitsShift | oneLane
	Float8E5M2        DataType = 12 | 8<<bitsShift | oneLane
	Float8E5M2FNUZ    DataType = 13 | 8<<bitsShift | oneLane
	Float8E8M0FNU     DataType = 14 | 8<<bitsShift | oneLane
	Float6E2M3FN      DataType = 15 | 6<<bitsShift | oneLane
	Float6E3M2FN      DataType = 16 | 6<<bitsShift | oneLane
	Float4E2M1FN      DataType = 17 | 4<<bitsShift | oneLane
)

// scalars holds the types of one lane.
var scalars = map[DataType]struct {
	name    string
	element hal.ElementType // zero if there is none
}{
	Int4:              {"int4", hal.Int4},
	Int8:              {"int8", hal.Int8},
	Int16:             {"int16", hal.Int16},
	Int32:             {"int32", hal.Int32},
	Int64:             {"int64", hal.Int64},
	Uint4:             {"uint4", hal.Uint4},
	Uint8:             {"uint8", hal.Uint8},
	Uint16:            {"uint16", hal.Uint16},
	Uint32:            {"uint32", hal.Uint32},
	Uint64:            {"uint64", hal.Uint64},
	Bool:              {"bool", hal.Bool},
	Float16:           {"float16", hal.Float16},
	Float32:           {"float32", hal.Float32},
	Float64:           {"float64", hal.Float64},
	BFloat16:          {"bfloat16", hal.BFloat16},
	Complex32:         {"complex32", 0},
	Complex64:         {"complex64", hal.Complex64},
	Complex128:        {"complex128", hal.Complex128},
	Float8E3M4:        {"float8_e3m4", hal.Float8E3M4},
	Float8E4M3:        {"float8_e4m3", hal.Float8E4M3},
	Float8E4M3B11FNUZ: {"float8_e4m3b11fnuz", hal.Float8E4M3B11FNUZ},
	Float8E4M3FN:      {"float8_e4m3fn", hal.Float8E4M3FN},
	Float8E4M3FNUZ:    {"float8_e4m3fnuz", hal.Float8E4M3FNUZ},
	Float8E5M2:        {"float8_e5m2", hal.Float8E5M2},
	Float8E5M2FNUZ:    {"float8_e5m2fnuz", hal.Float8E5M2FNUZ},
	Float8E8M0FNU:     {"float8_e8m0fnu", hal.Float8E8M0FNU},
	Float6E2M3FN:      {"float6_e2m3fn", hal.Float6E2M3FN},
	Float6E3M2FN:      {"float6_e3m2fn", hal.Float6E3M2FN},
	Float4E2M1FN:      {"float4_e2m1fn", hal.Float4E2M1FN},
}

// Bits returns the width of one lane.
func (t DataType) Bits() int { return int(uint8(t >> bitsShift)) }

// Lanes returns how many numbers an element holds: 1, unless it is a vector.
func (t DataType) Lanes() int { return int(t >> lanesShift) }

// WithLanes returns the type of a vector of t's numbers.
func (t DataType) WithLanes(lanes uint16) DataType { return t%oneLane | DataType(lanes)<<lanesShift }

// String returns a name such as "float32" or "float4_e2m1fnx2".
func (t DataType) String() string {
	scalar, known := scalars[t.WithLanes(1)]
	switch {
	case !known || t.Lanes() == 0:
		return fmt.Sprintf("{code %d, %d bits, %d lanes}", uint8(t), t.Bits(), t.Lanes())
	case t.Lanes() > 1:
		return fmt.Sprintf("%sx%d", scalar.name, t.Lanes())
	}
	return scalar.name
}

func (t DataType) check() error {
	if t.Lanes() == 0 {
		return fmt.Errorf("%w: the element type %v is empty", hal.ErrInvalidArgument, t)
	}
	if _, known := scalars[t.WithLanes(1)]; !known {
		return &hal.UnsupportedError{Feature: fmt.Sprintf("the element type %v", t)}
	}
	return nil
}

// dataTypeOf returns the type of a tensor's elements, or zero for no type. DLPack
// has no signless integers, so they are signed.
func dataTypeOf(element hal.ElementType) DataType {
	for t, scalar := range scalars {
		isSigned := scalar.element.IsInteger() && !scalar.element.IsUnsigned()
		if element != 0 && element == scalar.element || isSigned && element.Matches(scalar.element) {
			return t
		}
	}
	return 0
}
