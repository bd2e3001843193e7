package kfd

import (
	"structs"
	"unsafe"
)

// EventType is what an event reports (KFD_IOC_EVENT_*).
type EventType uint32

// The types of event.
const (
	EventSignal      EventType = 0
	EventHWException EventType = 3
	EventDebug       EventType = 5
	EventMemory      EventType = 8
)

// SignalEventLimit is the number of mailboxes in the event page, and so of signal events.
const SignalEventLimit = 4096

// EventPageSize is the size of the event page.
const EventPageSize = 8 * SignalEventLimit

// WaitForever is the timeout that never ends.
const WaitForever = 0xffffffff

// WaitResult is how a wait ended (KFD_IOC_WAIT_RESULT_*).
type WaitResult uint32

// The results of a wait.
const (
	WaitComplete WaitResult = 0
	WaitTimeout  WaitResult = 1
	WaitFail     WaitResult = 2
)

// EventData is one event of a wait (kfd_event_data).
type EventData struct {
	_ structs.HostLayout
	// Payload is a union: see [EventData.Age] and [EventData.MemoryException].
	Payload [4]uint64
	Ext     uint64
	EventID uint32
	_       uint32
}

// Age is the payload of a signal event, from interface 1.14 on. If it is not 0, it is the age that
// the caller last saw: the wait ends at once if the event was set since, and stores its new age.
// A new event has age 1.
func (d *EventData) Age() *uint64 { return &d.Payload[0] }

// MemoryException is the payload of a memory event.
func (d *EventData) MemoryException() *MemoryException {
	return (*MemoryException)(unsafe.Pointer(&d.Payload))
}

// MemoryException describes a page fault of a GPU (kfd_hsa_memory_exception_data).
type MemoryException struct {
	_          structs.HostLayout
	NotPresent uint32
	ReadOnly   uint32 // from gfx9 on, set for any write
	NoExecute  uint32
	Imprecise  uint32 // from gfx9 on, set only with no address
	Address    uint64 // of the page
	GPUID      uint32
	ErrorType  uint32
}

// CreateEventArgs makes an event.
type CreateEventArgs struct {
	_           structs.HostLayout
	PageOffset  uint64 // in, once: the handle of the event page. Out: its mmap offset
	TriggerData uint32 // out
	Type        EventType
	AutoReset   uint32
	NodeID      uint32
	EventID     uint32 // out
	SlotIndex   uint32 // out: the mailbox is this 64-bit word of the event page
}

// Request returns [CreateEvent].
func (*CreateEventArgs) Request() Request { return CreateEvent }

// DestroyEventArgs removes an event and fails its waiters.
type DestroyEventArgs struct {
	_       structs.HostLayout
	EventID uint32
	_       uint32
}

// Request returns [DestroyEvent].
func (*DestroyEventArgs) Request() Request { return DestroyEvent }

// SetEventArgs sets a signal event from the host.
type SetEventArgs struct {
	_       structs.HostLayout
	EventID uint32
	_       uint32
}

// Request returns [SetEvent].
func (*SetEventArgs) Request() Request { return SetEvent }

// ResetEventArgs clears a signal event.
type ResetEventArgs struct {
	_       structs.HostLayout
	EventID uint32
	_       uint32
}

// Request returns [ResetEvent].
func (*ResetEventArgs) Request() Request { return ResetEvent }

// WaitEventsArgs blocks until any or all of some events are set.
type WaitEventsArgs struct {
	_          structs.HostLayout
	Events     uint64 // address of Count [EventData]
	Count      uint32
	WaitForAll uint32
	Timeout    uint32 // in milliseconds, or [WaitForever]
	Result     WaitResult
}

// Request returns [WaitEvents].
func (*WaitEventsArgs) Request() Request { return WaitEvents }
