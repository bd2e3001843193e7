package pool

import (
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

// Block is a part of a slab.
type Block[T any] struct {
	// ExtraRefs is for a caller that shares the block. It must be zero again at Free.
	ExtraRefs int

	slab   *slab[T]
	offset int64
	// span is how much of the slab the block covers. It equals size, except in a free
	// block, whose size is zero, and in a small block that was cut from a large slab.
	span, size int64
	owner      atomic.Pointer[T]

	below, above *Block[T] // the adjacent blocks of the slab, live or free
	prev, next   *Block[T] // the other free blocks of the bin
	bin          int
}

// Buffer returns the slab that holds the block.
func (b *Block[T]) Buffer() hal.Buffer { return b.slab.buffer }

// Offset returns the block's place in its slab.
func (b *Block[T]) Offset() int64 { return b.offset }

// Address returns the device address of the block's first byte.
func (b *Block[T]) Address() uint64 { return b.slab.address + uint64(b.offset) }

// Size returns the size that was asked for, rounded up to 256 bytes, or to
// 4 KiB above 512 KiB.
func (b *Block[T]) Size() int64 { return b.size }

// Owner returns what the pool finds at the block's addresses.
func (b *Block[T]) Owner() *T { return b.owner.Load() }

// SetOwner atomically changes what the pool finds at the block's addresses.
// With nil it finds nothing.
func (b *Block[T]) SetOwner(owner *T) { b.owner.Store(owner) }

func (b *Block[T]) isFree() bool { return b != nil && b.size == 0 }
