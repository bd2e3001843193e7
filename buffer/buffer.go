// Package buffer provides ranges of memory that kernels can use, and the host's
// views of them. A device allocates or imports them.
package buffer

import (
	"math/bits"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Params says what kind of buffer is wanted. The zero value asks for the first
// GPU's own memory.
type Params struct {
	Type hal.MemoryType
	// Flags may hold [hal.Shareable] for device-local memory, and
	// [hal.Uncached] for pinned memory.
	Flags hal.MemoryFlags
	// GPU is the index, within the device, of the GPU that holds the memory.
	GPU int
	// Name appears in errors, fault reports and leak reports.
	Name string
}

// Buffer is a range of memory: a whole allocation, or a subspan of one. It is
// safe for concurrent use.
type Buffer seal.Of[core.Buffer]

// Len returns the length in bytes.
func (b *Buffer) Len() int64 {
	if b == nil {
		return 0
	}
	return seal.Open(b).Length
}

// Params describes the memory under the buffer.
func (b *Buffer) Params() Params {
	if b == nil || seal.Open(b).Memory == nil {
		return Params{}
	}
	m := seal.Open(b).Memory
	return Params{Type: m.Type, Flags: m.Flags, GPU: m.GPU, Name: m.Name}
}

// Address returns where kernels find the first byte. Unlike an export, it does
// not keep the memory alive. An empty allocation is at zero.
//
// Once the address of memory that the host or another process can write is known, any
// kernel may reach it. Until it is closed, each launch then costs the GPU a wider fence.
func (b *Buffer) Address() (uint64, error) {
	address, err := b.address()
	if err == nil {
		seal.Open(b).Memory.Reveal()
	}
	return address, err
}

// Alignment returns the largest power of two, up to [hal.Alignment], that divides the
// address. It fails as [Buffer.Address] does, but makes no launch dearer.
func (b *Buffer) Alignment() (int, error) {
	address, err := b.address()
	return 1 << bits.TrailingZeros64(address|hal.Alignment), err
}

func (b *Buffer) address() (uint64, error) {
	view := seal.Open(b)
	if err := view.Check(); err != nil {
		return 0, err
	}
	if err := view.Memory.CheckAllocated(); err != nil {
		return 0, err
	}
	return view.Range().Address, nil
}

// Subspan returns a view of length bytes at offset. Like a slice it owns
// nothing: it needs no closing, and is valid until its allocation is closed.
func (b *Buffer) Subspan(offset, length int64) (*Buffer, error) {
	view := seal.Open(b)
	if err := view.Check(); err != nil {
		return nil, err
	}
	span, err := view.Sub(offset, length)
	if err != nil {
		return nil, err
	}
	return seal.As[Buffer](&core.Buffer{Span: span, ReadOnly: view.ReadOnly}), nil
}

// ReadOnly returns a view of all of b that transfers refuse to write, and that
// kernels are trusted not to. Its subspans and exports are read-only too.
func (b *Buffer) ReadOnly() *Buffer {
	view := seal.Open(b)
	if view.Check() != nil {
		return b // Every use of it reports why.
	}
	return seal.As[Buffer](&core.Buffer{Span: view.Span, ReadOnly: true})
}

// IsReadOnly reports whether b is a read-only view or import.
func (b *Buffer) IsReadOnly() bool { return b != nil && seal.Open(b).ReadOnly }

// Retain returns a view of all of b that is one more owner of the allocation, so
// that parts of a program can close it independently. The caller closes the
// result. A Dealloca closes the allocation for all of its owners.
func (b *Buffer) Retain() (*Buffer, error) {
	owner, err := seal.Open(b).Retain()
	return seal.As[Buffer](owner), err
}

// Close closes an allocation and all views of it, unless [Buffer.Retain] gave it
// another owner that is still open. The memory is freed when the work, lists,
// mappings and exports that use it have ended. Closing a subspan closes only that
// view. Close is safe twice.
func (b *Buffer) Close() error { return seal.Open(b).Close() }
