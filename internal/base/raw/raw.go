// Package raw works on the bytes of numbers in place.
package raw

import "unsafe"

// Number is a numeric type whose size is the same on every host and device.
type Number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64 | ~complex64 | ~complex128
}

// Size returns the bytes of one T.
func Size[T Number]() int {
	var v T
	return int(unsafe.Sizeof(v))
}

// Bytes returns the memory of values.
func Bytes[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*Size[T]())
}

// Slice returns b as values of T. It fails unless b is aligned for T and holds
// a whole number of them.
func Slice[T Number](b []byte) ([]T, bool) {
	var v T
	if len(b) == 0 {
		return nil, true
	}
	if len(b)%Size[T]() != 0 || Address(b)%uint64(unsafe.Alignof(v)) != 0 {
		return nil, false
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/Size[T]()), true
}

// Words returns the size of v, and its bits padded with zeros.
func Words[T Number](v T) (size uintptr, low, high uint64) {
	if unsafe.Sizeof(v) == 4 {
		// Loading more than was just stored would stall the processor.
		return 4, uint64(*(*uint32)(unsafe.Pointer(&v))), 0
	}
	var words struct{ low, high uint64 }
	*(*T)(unsafe.Pointer(&words)) = v
	return unsafe.Sizeof(v), words.low, words.high
}

// PutLow fills field, of up to 8 bytes, with the lowest bytes of word.
func PutLow(field []byte, word uint64) {
	for i := range field {
		field[i] = byte(word >> (8 * i))
	}
}

// Address returns where b starts.
func Address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// Repeat fills data with copies of its first period bytes.
func Repeat(data []byte, period int) {
	for n := period; 0 < n && n < len(data); n *= 2 {
		copy(data[n:], data[:n])
	}
}
