package vm

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/iree/bytecode"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

// Buffer is a vm.buffer: bytes on the host. It is either a module's read-only segment,
// which lives as long as the module and is not counted, or memory that a program allocated.
type Buffer struct {
	count    Count
	heap     *heap            // nil for a segment
	data     []byte           // unless external is set
	external *externalSegment // nil if the bytes were in memory from the start
}

// externalSegment is a segment that stays in its file until its bytes are asked for.
type externalSegment struct {
	member vmfb.Member
	// checked is set once the content has matched the file's sum.
	checked atomic.Bool

	mu   sync.Mutex
	data []byte // nil until a read has succeeded
}

func segmentBuffers(segments []vmfb.Member) []Buffer {
	buffers := make([]Buffer, len(segments))
	for i, segment := range segments {
		if buffers[i].data = segment.Embedded(); buffers[i].data == nil {
			buffers[i].external = &externalSegment{member: segment}
		}
	}
	return buffers
}

// TypeName implements [Ref].
func (b *Buffer) TypeName() string { return bytecode.BufferType }

// Retain implements [Ref].
func (b *Buffer) Retain() {
	if b.Mutable() {
		b.count.Retain()
	}
}

// Release implements [Ref].
func (b *Buffer) Release() {
	if b.Mutable() && b.count.Drop() {
		b.heap.free(objectSize + uint64(len(b.data)))
	}
}

// Mutable reports whether a program can write to b.
func (b *Buffer) Mutable() bool { return b.heap != nil }

// Len returns the number of bytes in b.
func (b *Buffer) Len() int64 {
	if b.external != nil {
		return b.external.member.Data.Size()
	}
	return int64(len(b.data))
}

// Bytes returns the content, not a copy, so the caller may change it only if b is mutable.
// An external segment is read at its first use, checked against the file's sum, and then kept.
func (b *Buffer) Bytes() ([]byte, error) {
	s := b.external
	if s == nil {
		return b.data, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.data == nil {
		s.data, err = s.member.ReadAll()
	}
	return s.data, err
}

// Reader returns a new reader of the content. It streams an external segment from its
// file, which it first reads through once to check it against the file's sum.
func (b *Buffer) Reader(ctx context.Context) (*io.SectionReader, error) {
	s := b.external
	if s == nil {
		return input.Bytes(b.data), nil
	}
	if !s.checked.Load() {
		member := s.member
		member.Data = io.NewSectionReader(cancellable{ctx, s.member.Data}, 0, b.Len())
		if err := member.CheckCRC(); err != nil {
			return nil, fmt.Errorf("member %.200q: %w", member.Name, err)
		}
		s.checked.Store(true)
	}
	return io.NewSectionReader(s.member.Data, 0, b.Len()), nil
}

// cancellable lets a context end the reading of constants, which may be many gigabytes.
type cancellable struct {
	ctx context.Context
	r   io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.ReadAt(p, offset)
}

func (h *heap) newBuffer(size uint64) (*Buffer, error) {
	data, err := allocate[byte](h, min(size, math.MaxInt64), 1)
	if err != nil {
		return nil, err
	}
	return &Buffer{heap: h, data: data}, nil
}

// allocate returns the n values of an object, which count against h with size bytes each.
func allocate[T byte | element](h *heap, n, size uint64) ([]T, error) {
	cost := objectSize + n*size
	if err := h.reserve(cost); err != nil {
		return nil, err
	}
	values, err := hostmem.Make[T](n)
	if err != nil {
		h.free(cost)
	}
	return values, err
}

func asBuffer(ref Ref) (*Buffer, error) {
	if b, ok := ref.(*Buffer); ok {
		return b, nil
	}
	return nil, wrongRef(ref, bytecode.BufferType)
}

type access bool

const (
	reading access = false
	writing access = true
)

// span returns n elements of the buffer in operand i of in, from the index in the next operand.
// They have the instruction's type, or else are bytes.
func (f *frame) span(in *bytecode.Instruction, i int, n uint64, a access) ([]byte, error) {
	b, err := asBuffer(f.ref(in.Operands[i]))
	if err != nil {
		return nil, err
	}
	if a == writing && !b.Mutable() {
		return nil, fmt.Errorf("%w: the program writes to one of its constants", hal.ErrReadOnly)
	}
	first, size := f.words[in.Operands[i+1]], uint64(max(in.Scalar.Size(), 1))
	if !input.Within(first, n, uint64(b.Len())/size) {
		return nil, fmt.Errorf("%w: %d elements of %d bytes from index %d end beyond a buffer of %d bytes",
			hal.ErrOutOfRange, int64(n), size, int64(first), b.Len())
	}
	data, err := b.Bytes()
	if err != nil {
		return nil, err
	}
	return data[first*size:][:n*size], nil
}

// accessBuffer runs an instruction that touches at most one element of a buffer.
func accessBuffer(f *frame, in *bytecode.Instruction) error {
	if in.Op == bytecode.BufferLength {
		b, err := asBuffer(f.ref(in.Operands[0]))
		if err == nil {
			f.words[in.Result] = uint64(b.Len())
		}
		return err
	}
	data, err := f.span(in, 0, 1, in.Op == bytecode.BufferStore)
	if err != nil {
		return err
	}
	switch in.Op {
	case bytecode.BufferLoadS:
		f.words[in.Result] = uint64(signExtend(load(data, in.Scalar), in.Scalar))
	case bytecode.BufferLoadU:
		f.words[in.Result] = load(data, in.Scalar)
	default:
		store(data, in.Scalar, f.words[in.Operands[2]])
	}
	return nil
}

// runBulk runs an instruction whose time grows with a buffer's size, so it checks the context.
// It ignores the alignment that a program asks for, since no instruction reveals an address.
func (m *module) runBulk(ctx context.Context, f *frame, in *bytecode.Instruction) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	switch in.Op {
	case bytecode.BufferAlloc:
		return m.allocBuffer(f, in.Result, f.words[in.Operands[0]], nil)
	case bytecode.BufferCopy, bytecode.BufferCompare:
		return copyOrCompare(f, in)
	}
	data, err := f.span(in, 0, f.words[in.Operands[2]], in.Op == bytecode.BufferFill)
	if err != nil {
		return err
	}
	switch in.Op {
	case bytecode.BufferClone:
		return m.allocBuffer(f, in.Result, uint64(len(data)), data)
	case bytecode.BufferHash:
		f.words[in.Result] = sipHash(data)
	default:
		store(data, in.Scalar, f.words[in.Operands[3]])
		raw.Repeat(data, in.Scalar.Size())
	}
	return nil
}

func (m *module) allocBuffer(f *frame, to bytecode.Register, size uint64, content []byte) error {
	b, err := m.heap.newBuffer(size)
	if err != nil {
		return err
	}
	copy(b.data, content)
	f.setRef(to, b)
	return nil
}

func copyOrCompare(f *frame, in *bytecode.Instruction) error {
	n := f.words[in.Operands[4]]
	first, err := f.span(in, 0, n, reading)
	if err != nil {
		return err
	}
	second, err := f.span(in, 2, n, in.Op == bytecode.BufferCopy)
	if err != nil {
		return err
	}
	if in.Op == bytecode.BufferCopy {
		copy(second, first)
	} else {
		f.words[in.Result] = truth(bytes.Equal(first, second))
	}
	return nil
}
