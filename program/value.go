package program

import (
	"errors"
	"fmt"
	"math"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// Value is an argument or a result: a [*buffer.Tensor] or a [Scalar]. A call refuses
// any other implementation.
type Value interface {
	// Type returns the type of the elements.
	Type() hal.ElementType
	// Shape returns the extent of each axis.
	Shape() []int
}

// Scalar is a number on the host. A tensor of no axes is not one. Integers of fewer
// than 32 bits, and truth values, travel as an int32.
type Scalar struct {
	kind vm.Kind
	bits uint64
}

// ScalarOf returns v as a scalar of its type.
func ScalarOf[T int32 | int64 | float32 | float64](v T) Scalar {
	switch buffer.TypeOf[T]() {
	case hal.Int32:
		return Scalar{kind: vm.I32, bits: uint64(uint32(int32(v)))}
	case hal.Int64:
		return Scalar{kind: vm.I64, bits: uint64(int64(v))}
	case hal.Float32:
		return Scalar{kind: vm.F32, bits: uint64(math.Float32bits(float32(v)))}
	}
	return Scalar{kind: vm.F64, bits: math.Float64bits(float64(v))}
}

var scalarTypes = map[vm.Kind]hal.ElementType{vm.I32: hal.Int32, vm.I64: hal.Int64, vm.F32: hal.Float32, vm.F64: hal.Float64}

// Type returns [hal.Int32], [hal.Int64], [hal.Float32] or [hal.Float64].
func (s Scalar) Type() hal.ElementType { return scalarTypes[s.kind] }

// Shape returns nil.
func (Scalar) Shape() []int { return nil }

// Int returns the value, converted as Go converts it.
func (s Scalar) Int() int64 {
	switch s.kind {
	case vm.I32:
		return int64(int32(s.bits))
	case vm.F32, vm.F64:
		return int64(s.Float())
	}
	return int64(s.bits)
}

// Float returns the value, converted as Go converts it.
func (s Scalar) Float() float64 {
	switch s.kind {
	case vm.F32:
		return float64(math.Float32frombits(uint32(s.bits)))
	case vm.F64:
		return math.Float64frombits(s.bits)
	}
	return float64(s.Int())
}

// String returns the value in decimal.
func (s Scalar) String() string {
	switch s.kind {
	case vm.F32:
		return fmt.Sprint(float32(s.Float()))
	case vm.F64:
		return fmt.Sprint(s.Float())
	}
	return fmt.Sprint(s.Int())
}

func (s Scalar) value() vm.Value { return vm.Value{Kind: s.kind, Bits: s.bits} }

// Results is what a function returned, in order. Each tensor closes by itself, even if
// it shares memory with another or with an argument, and outlives the program.
//
// Most integer tensors are signless, such as [hal.Signless32], since IREE keeps no
// signs. They can be read as signed or as unsigned.
type Results []Value

// Tensor returns result i, or nil if that is no tensor.
func (r Results) Tensor(i int) *buffer.Tensor {
	t, _ := r.at(i).(*buffer.Tensor)
	return t
}

// Scalar returns result i, or the zero Scalar, which has no type, if that is no scalar.
func (r Results) Scalar(i int) Scalar {
	s, _ := r.at(i).(Scalar)
	return s
}

func (r Results) at(i int) Value {
	if i < 0 || i >= len(r) {
		return nil
	}
	return r[i]
}

// Close closes all the tensors. It is safe twice.
func (r Results) Close() (err error) {
	for i := range r {
		err = errors.Join(err, r.Tensor(i).Close())
	}
	return err
}
