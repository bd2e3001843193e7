package encode

import (
	"unsafe"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// ArgKind says what an [Arg] holds.
type ArgKind uint8

// The kinds of argument.
const (
	// ArgNumber is a number of up to 16 bytes.
	ArgNumber ArgKind = iota + 1
	// ArgBytes is a value of any size.
	ArgBytes
	// ArgBlock is the bytes of all parameters together.
	ArgBlock
	// ArgBuffer is a whole buffer.
	ArgBuffer
	// ArgRange is a part of a buffer.
	ArgRange
	// ArgPointer is an address.
	ArgPointer
	// ArgShared is a size of workgroup-shared memory.
	ArgShared
	// ArgScalar is the placeholder of a recording's scalar slot.
	ArgScalar
)

var argNames = [...]string{
	"an empty Arg", "a value", "a value as bytes", "a raw block, which must be the only argument",
	"a buffer", "a buffer", "a pointer", "shared memory", "a scalar slot",
}

// Arg is a kernel argument, as the caller gave it.
//
// It has four words because the compiler keeps no larger struct in registers,
// and copying larger ones through memory costs a fifth of a dispatch.
type Arg struct {
	// tag is the kind, and above it the size of a number.
	tag uint16
	// low and high are a number's bits or a range's offset and length. Low
	// alone is an address, a size, the length of the bytes or a scalar's index. High
	// alone is a tensor's element type, or the [FloatMark].
	low, high uint64
	// ref is the buffer, the bytes, or the recording that has the scalar slot.
	ref unsafe.Pointer
}

// FloatMark is the high word of a number that is no integer, and that fits the low one.
const FloatMark = 1

// NumberArg returns a number of size bytes.
func NumberArg(size uintptr, low, high uint64) Arg {
	return Arg{tag: numberTag(size), low: low, high: high}
}

func numberTag(size uintptr) uint16 { return uint16(ArgNumber) | uint16(size)<<8 }

// WordArg returns an [ArgPointer] or an [ArgShared].
func WordArg(kind ArgKind, word uint64) Arg { return Arg{tag: uint16(kind), low: word} }

// BytesArg returns an [ArgBytes] or an [ArgBlock].
func BytesArg(kind ArgKind, data []byte) Arg {
	return Arg{tag: uint16(kind), low: uint64(len(data)), ref: unsafe.Pointer(unsafe.SliceData(data))}
}

// BufferArg returns an [ArgBuffer], or an [ArgRange] with that offset and length.
func BufferArg(kind ArgKind, b *core.Buffer, offset, length int64) Arg {
	return Arg{tag: uint16(kind), low: uint64(offset), high: uint64(length), ref: unsafe.Pointer(b)}
}

// TensorArg returns an [ArgBuffer] that knows the type of its elements.
func TensorArg(b *core.Buffer, element hal.ElementType) Arg {
	return Arg{tag: uint16(ArgBuffer), high: uint64(element), ref: unsafe.Pointer(b)}
}

// scalarArg returns the placeholder of r's scalar with that index, of the same type as the number like.
func scalarArg(r *Recording, index int, like *Arg) Arg {
	return Arg{tag: uint16(ArgScalar) | uint16(like.size())<<8, low: uint64(index), high: like.high, ref: unsafe.Pointer(r)}
}

// element returns the type of a tensor, and zero for any other argument.
func (a *Arg) element() hal.ElementType {
	if a.kind() != ArgBuffer {
		return 0
	}
	return hal.ElementType(a.high)
}

// size, isFloat and numberKind are for a number or a scalar slot.
func (a *Arg) size() int     { return int(a.tag >> 8) }
func (a *Arg) isFloat() bool { return a.high == FloatMark || a.size() > maxScalarBytes }

func (a *Arg) numberKind() string {
	if a.isFloat() {
		return "a float"
	}
	return "an integer"
}

func (a *Arg) kind() ArgKind { return ArgKind(a.tag) }

// bytes is for an argument from BytesArg, buffer for one from BufferArg, and recording
// for one from scalarArg.
func (a *Arg) bytes() []byte         { return unsafe.Slice((*byte)(a.ref), a.low) }
func (a *Arg) buffer() *core.Buffer  { return (*core.Buffer)(a.ref) }
func (a *Arg) recording() *Recording { return (*Recording)(a.ref) }
