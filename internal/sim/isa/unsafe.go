package isa

import (
	"sync/atomic"
	"unsafe"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
)

func (r *register) vector() alu.Vector { return alu.VectorAt(&r[0]) }
func (b *buffer) vector() alu.Vector   { return alu.VectorAt(&b[0]) }

// blockOf returns the block whose program p is, or nil for nil.
func blockOf(p *avx2.Program) *block { return (*block)(unsafe.Pointer(p)) }

// bytesOf returns the memory of words, which is aligned for atomic operations.
func bytesOf(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 8*len(words))
}

func registerBytes(registers []avx2.Register) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(registers))), len(registers)*int(unsafe.Sizeof(avx2.Register{})))
}

// loadAtomic reads b, which is 4 or 8 aligned bytes.
func loadAtomic(b []byte) uint64 {
	if len(b) == 4 {
		return uint64(atomic.LoadUint32((*uint32)(unsafe.Pointer(&b[0]))))
	}
	return atomic.LoadUint64((*uint64)(unsafe.Pointer(&b[0])))
}

// swapAtomic stores next in b, which is 4 or 8 aligned bytes, if it still holds old.
func swapAtomic(b []byte, old, next uint64) bool {
	if len(b) == 4 {
		return atomic.CompareAndSwapUint32((*uint32)(unsafe.Pointer(&b[0])), uint32(old), uint32(next))
	}
	return atomic.CompareAndSwapUint64((*uint64)(unsafe.Pointer(&b[0])), old, next)
}
