package command

import (
	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/seal"
)

// Arg is one argument of a kernel. Its kind and size must be those of the
// kernel's parameter. Making one allocates nothing.
type Arg seal.Of[encode.Arg]

// Value passes a number. Its Go type gives its size, so write Value(int32(n)).
func Value[T buffer.Element](v T) Arg {
	size, low, high := raw.Words(v)
	if isFloat := T(1)/2 != 0; isFloat && size <= 8 {
		high = encode.FloatMark
	}
	return number(size, low, high)
}

// number is apart from Value because other packages cannot inline what only generic code names.
func number(size uintptr, low, high uint64) Arg {
	return seal.New[Arg](encode.NumberArg(size, low, high))
}

// Bytes passes a struct or a vector by value, laid out as the kernel has it.
// [encoding/binary.Append] makes such bytes from a Go struct.
func Bytes(value []byte) Arg { return seal.New[Arg](encode.BytesArg(encode.ArgBytes, value)) }

// Buffer passes the address of b, and keeps b's memory alive while the kernel
// runs. Passing a read-only view promises that the kernel will not write it.
func Buffer(b *buffer.Buffer) Arg {
	return seal.New[Arg](encode.BufferArg(encode.ArgBuffer, seal.Open(b), 0, 0))
}

// BufferRange is [Buffer] for a part of b, without making a subspan.
func BufferRange(b *buffer.Buffer, offset, length int64) Arg {
	return seal.New[Arg](encode.BufferArg(encode.ArgRange, seal.Open(b), offset, length))
}

// Tensor is [Buffer] for a tensor. The shape is not passed. If the kernel's
// parameter has an element type, the tensor's must match it.
func Tensor(t *buffer.Tensor) Arg {
	return seal.New[Arg](encode.TensorArg(seal.Open(t.Buffer()), t.Type()))
}

// Pointer passes a raw device address. Keeping its memory alive is up to the caller.
func Pointer(address uint64) Arg {
	return seal.New[Arg](encode.WordArg(encode.ArgPointer, address))
}

// Null passes a null pointer.
func Null() Arg { return Pointer(0) }

// Shared passes a pointer to that many bytes of workgroup-shared memory, for an
// OpenCL local parameter.
func Shared(bytes int) Arg {
	return seal.New[Arg](encode.WordArg(encode.ArgShared, uint64(bytes)))
}

// Block passes all of the kernel's own arguments at once, already laid out, and
// must be the only argument. The driver still adds the hidden ones. Pointers in
// it are as for [Pointer].
func Block(arguments []byte) Arg {
	return seal.New[Arg](encode.BytesArg(encode.ArgBlock, arguments))
}
