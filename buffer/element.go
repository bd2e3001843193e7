package buffer

import (
	"math"
	"reflect"
	"strconv"

	"github.com/x448/float16"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// Element is a number whose size is the same on the host and on devices.
// [Float16] and [BFloat16] are among them. Narrower types travel as bytes.
type Element = raw.Number

// Float16 is an IEEE 754 half-precision number. [float16.Fromfloat32] makes one.
type Float16 = float16.Float16

// BFloat16 is the upper half of a float32. [BFloat16From] makes one; a
// conversion such as BFloat16(1) gives the bits, not the value.
type BFloat16 uint16

// Float32 returns b's value, exactly.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

// String returns b's value in decimal.
func (b BFloat16) String() string { return strconv.FormatFloat(float64(b.Float32()), 'g', -1, 32) }

var kindTypes = [...]hal.ElementType{
	reflect.Int8: hal.Int8, reflect.Int16: hal.Int16, reflect.Int32: hal.Int32, reflect.Int64: hal.Int64,
	reflect.Uint8: hal.Uint8, reflect.Uint16: hal.Uint16, reflect.Uint32: hal.Uint32, reflect.Uint64: hal.Uint64,
	reflect.Float32: hal.Float32, reflect.Float64: hal.Float64,
	reflect.Complex64: hal.Complex64, reflect.Complex128: hal.Complex128,
}

// TypeOf returns the element type that T holds.
func TypeOf[T Element]() hal.ElementType {
	switch t := reflect.TypeFor[T](); t {
	case reflect.TypeFor[Float16]():
		return hal.Float16
	case reflect.TypeFor[BFloat16]():
		return hal.BFloat16
	default:
		return kindTypes[t.Kind()]
	}
}
