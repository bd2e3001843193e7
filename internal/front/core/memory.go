package core

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

// Placement says when memory gets its address.
type Placement uint8

// The placements.
const (
	// Fixed memory has an address from the start.
	Fixed Placement = iota
	// Transient memory gets and loses its address in queue order.
	Transient
	// Slot is a placeholder for an entry of a list's binding table.
	Slot
)

// Memory is one allocation or import, as the application sees it.
type Memory struct {
	Resource
	// Whole is the first buffer to own the memory.
	Whole Buffer
	Name  string
	// AccessibleBy has a bit for each GPU that can access the memory.
	AccessibleBy uint64
	GPU          int
	Flags        hal.MemoryFlags
	Type         hal.MemoryType
	Placement    Placement
	// Imported is set if other memory may lie at the same addresses.
	Imported bool
	// Exposed is as [Exposure.Exposed]. Memory that GPUs do not cache never is.
	Exposed bool
	// user is the only queue that has used transient memory, or a special [QueueID].
	user atomic.Int32
	// otherOwners counts the open buffers that own the memory, less one.
	otherOwners atomic.Int32

	// ReadyIn is the last batch whose dispatches need nothing more for this memory: the batch
	// keeps it alive, its GPU can access it, and it is ordinary.
	ReadyIn LastBatch

	// Base is where the memory lies. It is set once. For transient memory, read it
	// only after Use or CheckAllocated has succeeded.
	Base hal.Range
	// Pages is set for memory of which only parts are backed.
	Pages Pages
}

// Pages knows which parts of reserved memory are backed.
type Pages interface {
	// CheckNow returns an error unless the whole range allows the access.
	CheckNow(offset, length int64, write bool) error
	// Check is CheckNow, but passes the pages that a waiting operation will map.
	Check(offset, length int64, write bool) error
	// Hold is CheckNow, and keeps the range's pages as they are until release.
	Hold(ctx context.Context, offset, length int64, write bool) (release func(), err error)
}

// AsMemory finds the memory in an [Object] that embeds it.
func (m *Memory) AsMemory() *Memory { return m }

// Describe fills in all that is known before memory has an address.
func (m *Memory) Describe(d *Device, a hal.Allocation) {
	m.Whole.Span = Span{Memory: m, Length: a.Size}
	m.Type, m.Flags, m.GPU = a.Type, a.Flags, a.GPU
	m.Exposed = a.Flags&hal.Uncached == 0 && (a.Type != hal.DeviceLocal || a.Flags&hal.Shareable != 0 || m.Imported)
	m.AccessibleBy = ^uint64(0)
	if a.Type != hal.HostPinned {
		m.AccessibleBy = 1<<a.GPU | d.Info.GPUs[a.GPU].Peers
	}
}

// IsOrdinary reports whether work needs nothing for m but a reference: it has an address,
// all of it is backed, and only the front's own work writes it.
func (m *Memory) IsOrdinary() bool {
	return m.Placement == Fixed && m.Type != hal.HostVisible && !m.Exposed && m.Pages == nil
}

// SetBase says that the memory starts at offset in b.
func (m *Memory) SetBase(b hal.Buffer, offset int64) {
	m.Base = hal.Range{Buffer: b, Address: b.Address() + uint64(offset), Offset: offset, Length: m.Whole.Length}
}

// String describes the memory for errors.
func (m *Memory) String() string {
	switch {
	case m.Placement == Slot:
		return m.Name
	case m.Name != "":
		return fmt.Sprintf("the %v buffer %q of %d bytes", m.Type, m.Name, m.Whole.Length)
	}
	return fmt.Sprintf("the %v buffer of %d bytes", m.Type, m.Whole.Length)
}

// QueueID identifies a hardware queue, from 1. Transient memory tracks which queue
// uses it, since it can be reused early only if there is just one.
type QueueID int32

// The values that stand for no one queue.
const (
	notAllocated QueueID = 0
	// ManyQueues is more than one queue, or the host.
	ManyQueues  QueueID = -1
	deallocated QueueID = -2
)

// MarkAllocated makes transient memory usable, once Base is set.
func (m *Memory) MarkAllocated(queue QueueID) {
	m.user.CompareAndSwap(int32(notAllocated), int32(queue))
}

// Use records that user is about to access the memory, and fails if it has no
// address now.
func (m *Memory) Use(user QueueID) error {
	if m.Placement == Fixed {
		return nil
	}
	for {
		last, err := m.lastUser()
		if err != nil || last == user || last == ManyQueues {
			return err
		}
		if m.user.CompareAndSwap(int32(last), int32(ManyQueues)) {
			return nil
		}
	}
}

// Heir is an [Object] whose memory earlier work may still be using.
type Heir interface {
	AwaitsEarlierWork() bool
}

// UseOnHost is Use for the host, which no queue's order keeps behind earlier work.
func (m *Memory) UseOnHost() error {
	if err := m.CheckAllocated(); err != nil {
		return err
	}
	if heir, ok := m.object.(Heir); ok && heir.AwaitsEarlierWork() {
		return m.notAllocatedError()
	}
	return m.Use(ManyQueues)
}

func (m *Memory) notAllocatedError() error {
	return fmt.Errorf("%w: %v has no memory yet; wait for its alloca's signal", hal.ErrState, m)
}

// CheckAllocated returns an error unless the memory has an address now.
func (m *Memory) CheckAllocated() error {
	if m.Placement == Fixed {
		return nil
	}
	_, err := m.lastUser()
	return err
}

func (m *Memory) lastUser() (QueueID, error) {
	switch user := QueueID(m.user.Load()); {
	case m.Placement == Slot:
		return 0, fmt.Errorf("%w: %v is a placeholder, which only its own recorder takes", hal.ErrInvalidArgument, m)
	case user == notAllocated:
		return 0, m.notAllocatedError()
	case user == deallocated:
		return 0, fmt.Errorf("%v is %w: its dealloca came first", m, hal.ErrClosed)
	default:
		return user, nil
	}
}

// MarkDeallocated makes transient memory unusable. It returns the only queue that
// used it, or ManyQueues.
func (m *Memory) MarkDeallocated() QueueID {
	return max(QueueID(m.user.Swap(int32(deallocated))), ManyQueues)
}

// Span is a part of some memory.
type Span struct {
	Memory         *Memory
	Offset, Length int64
}

// Part returns a part of s that is known to be in bounds.
func (s Span) Part(offset, length int64) Span {
	return Span{Memory: s.Memory, Offset: s.Offset + offset, Length: length}
}

// Sub returns a part of s, or an error if that is out of bounds.
func (s Span) Sub(offset, length int64) (Span, error) {
	if offset < 0 || length < 0 || offset > s.Length || length > s.Length-offset {
		return Span{}, fmt.Errorf("%w: %d bytes at offset %d of a buffer of %d bytes", hal.ErrOutOfRange, length, offset, s.Length)
	}
	return s.Part(offset, length), nil
}

// Range returns s as a driver sees it. The memory has an address.
func (s Span) Range() hal.Range {
	base := &s.Memory.Base
	return hal.Range{Buffer: base.Buffer, Address: base.Address + uint64(s.Offset), Offset: base.Offset + s.Offset, Length: s.Length}
}

// Bytes returns the host's view of s, or nil if there is none. The memory has
// an address.
func (s Span) Bytes() []byte {
	if s.Memory.Type == hal.DeviceLocal || s.Length == 0 {
		return nil
	}
	r := s.Range()
	return r.Buffer.Bytes()[r.Offset : r.Offset+r.Length : r.Offset+r.Length]
}

// Buffer is the application's handle on a span.
type Buffer struct {
	Span
	ReadOnly bool
	// retained is set for an owner other than the memory's Whole.
	retained bool
	// closed is set once this buffer is closed. Its memory may have other owners.
	closed atomic.Bool
}

var errNoBuffer = fmt.Errorf("%w: the buffer is nil", hal.ErrInvalidArgument)

// Closed reports whether b itself was closed. Its memory may have been too.
func (b *Buffer) Closed() bool { return b.closed.Load() }

// Check returns an error unless b is an open buffer.
func (b *Buffer) Check() error {
	switch {
	case b == nil || b.Memory == nil:
		return errNoBuffer
	case b.Memory.Closed():
		return b.Memory.ClosedError()
	case b.closed.Load():
		return fmt.Errorf("this view of %v is %w", b.Memory, hal.ErrClosed)
	}
	return nil
}

// Retain returns a new owner of b's memory, with b's span.
func (b *Buffer) Retain() (*Buffer, error) {
	if err := b.Check(); err != nil {
		return nil, err
	}
	m := b.Memory
	if m.Placement == Slot {
		return nil, m.CheckAllocated()
	}
	for {
		others := m.otherOwners.Load()
		if others < 0 {
			return nil, m.ClosedError()
		}
		if m.otherOwners.CompareAndSwap(others, others+1) {
			return &Buffer{Span: b.Span, ReadOnly: b.ReadOnly, retained: true}, nil
		}
	}
}

// Close closes b, and the memory too if b was its last owner.
func (b *Buffer) Close() error {
	if b == nil || b.Memory == nil {
		return nil
	}
	m := b.Memory
	owns := b.retained || b == &m.Whole && m.Placement != Slot
	if wasClosed := b.closed.Swap(true); wasClosed || !owns {
		return nil
	}
	if others := m.otherOwners.Add(-1); others >= 0 {
		return nil
	}
	return m.Close()
}
