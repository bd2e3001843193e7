package aql

import (
	"structs"
	"sync/atomic"
	"unsafe"
)

// The values of [Signal.Kind], amd_signal_kind_t.
const (
	SignalUser           = 1
	SignalDoorbell       = -1
	SignalLegacyDoorbell = -2
)

// Signal is amd_signal_t. It is aligned to 64 bytes.
type Signal struct {
	_    structs.HostLayout
	Kind int64
	// Value is the doorbell's address in a doorbell signal.
	Value atomic.Int64
	// MailboxAddress is where a GPU stores EventID before it interrupts, or zero.
	MailboxAddress uint64
	EventID        uint32
	_              uint32
	// Start and End are GPU clock readings, written by queues that profile.
	Start, End   uint64
	QueueAddress uint64
	_            [2]uint32
}

// SignalBytes is the size of a [Signal].
const SignalBytes = uint64(unsafe.Sizeof(Signal{}))

// Handle returns the signal's name in packets, which is its address.
func (s *Signal) Handle() uint64 { return uint64(uintptr(unsafe.Pointer(s))) }

// Load reads the value, before everything that is read after.
func (s *Signal) Load() int64 {
	v := s.Value.Load()
	RaceEdge()
	return v
}

// Add changes the value, after everything that was written before. It wakes nobody.
func (s *Signal) Add(delta int64) {
	RaceEdge()
	s.Value.Add(delta)
}

// Store sets the value, after everything that was written before. It wakes nobody.
func (s *Signal) Store(value int64) {
	RaceEdge()
	s.Value.Store(value)
}
