// Package aql holds the memory layouts that the host shares with a GPU's packet
// processor: packets (hsa.h, hsa_ext_amd.h), the queue descriptor
// (amd_hsa_queue.h) and signals (amd_hsa_signal.h).
package aql

import (
	"structs"
	"sync/atomic"
	"unsafe"
)

// Type is hsa_packet_type_t.
type Type uint8

// The packet types.
const (
	TypeVendor        Type = 0
	TypeInvalid       Type = 1
	TypeDispatch      Type = 2
	TypeBarrierAnd    Type = 3
	TypeAgentDispatch Type = 4
	TypeBarrierOr     Type = 5
)

// Scope is hsa_fence_scope_t.
type Scope uint8

// The fence scopes, narrowest first.
const (
	ScopeNone   Scope = 0
	ScopeAgent  Scope = 1
	ScopeSystem Scope = 2
)

// The formats of vendor packets, hsa_amd_packet_type_t.
const (
	FormatPM4          = 1
	FormatBarrierValue = 2
)

// Condition is hsa_signal_condition_t.
type Condition uint32

// The conditions.
const (
	Equal          Condition = 0
	NotEqual       Condition = 1
	Less           Condition = 2
	GreaterOrEqual Condition = 3
)

// Header is a packet's first 32 bits: the header proper, and above it a
// dispatch's dimensions or a vendor packet's format.
type Header uint32

// The places of a header's fields, hsa_packet_header_t.
const (
	BarrierShift = 8
	AcquireShift = 9
	ReleaseShift = 11
	setupShift   = 16
)

// Barrier holds a packet back until all earlier ones of its queue have ended.
const Barrier Header = 1 << BarrierShift

// NewHeader returns a header without fences or the barrier bit.
func NewHeader(t Type, setup uint16) Header { return Header(t) | Header(setup)<<setupShift }

// Type returns the packet's type.
func (h Header) Type() Type { return Type(h) }

// Setup returns a dispatch's dimensions or a vendor packet's format.
func (h Header) Setup() uint16 { return uint16(h >> setupShift) }

// Acquire returns the scope of the fence before the packet's work.
func (h Header) Acquire() Scope { return Scope(h >> AcquireShift & 3) }

// Release returns the scope of the fence after the packet's work.
func (h Header) Release() Scope { return Scope(h >> ReleaseShift & 3) }

// WithAcquire returns h with another acquire fence.
func (h Header) WithAcquire(s Scope) Header { return h&^(3<<AcquireShift) | Header(s)<<AcquireShift }

// WithRelease returns h with another release fence.
func (h Header) WithRelease(s Scope) Header { return h&^(3<<ReleaseShift) | Header(s)<<ReleaseShift }

// Packet is one slot of a ring, of any type.
type Packet struct {
	_      structs.HostLayout
	Header Header
	Body   [13]uint32
	// Completion is the handle of the signal to decrement afterwards, or zero.
	Completion uint64
}

// Dispatch is hsa_kernel_dispatch_packet_t.
type Dispatch struct {
	_             structs.HostLayout
	Header        Header
	WorkgroupSize [3]uint16
	_             uint16
	// GridSize counts work-items, not workgroups.
	GridSize           [3]uint32
	PrivateSegmentSize uint32
	GroupSegmentSize   uint32
	KernelObject       uint64
	KernargAddress     uint64
	_                  uint64
	Completion         uint64
}

// BarrierSignals is hsa_barrier_and_packet_t and hsa_barrier_or_packet_t.
type BarrierSignals struct {
	_          structs.HostLayout
	Header     Header
	_          uint32
	Signals    [5]uint64
	_          uint64
	Completion uint64
}

// BarrierValue is hsa_amd_barrier_value_packet_t.
type BarrierValue struct {
	_           structs.HostLayout
	Header      Header
	_           uint32
	Signal      uint64
	Value, Mask int64
	Condition   Condition
	_           uint32
	_           [2]uint64
	Completion  uint64
}

// Dispatch views p as a kernel dispatch.
func (p *Packet) Dispatch() *Dispatch { return (*Dispatch)(unsafe.Pointer(p)) }

// BarrierSignals views p as a barrier-AND or barrier-OR.
func (p *Packet) BarrierSignals() *BarrierSignals { return (*BarrierSignals)(unsafe.Pointer(p)) }

// BarrierValue views p as a barrier-value.
func (p *Packet) BarrierValue() *BarrierValue { return (*BarrierValue)(unsafe.Pointer(p)) }

// Address returns where a GPU finds a packet of a ring.
func (p *Packet) Address() uint64 { return uint64(uintptr(unsafe.Pointer(p))) }

// Publish stores the header, after everything that was written before. From
// that instant the packet is the GPU's.
func (p *Packet) Publish(h Header) {
	RaceEdge()
	Store32((*uint32)(&p.Header), uint32(h))
}

// LoadHeader reads the header, before everything that is read after.
func (p *Packet) LoadHeader() Header {
	h := atomic.LoadUint32((*uint32)(&p.Header))
	RaceEdge()
	return Header(h)
}
