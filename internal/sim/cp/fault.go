package cp

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/isa"
)

// Fault is why a queue stopped.
type Fault struct {
	GPUID   uint32
	QueueID uint32
	Packet  uint64 // its index; on an SDMA queue, its byte count

	Kernel     uint64 // address of the descriptor, or 0 if the packet is no dispatch
	KernelName string // of a user's kernel

	// Err is the cause: an [*isa.Fault] with the instruction and work-item, a [*gpumem.PageFault] of the
	// packet processor, a [*coherence.Report], or a description of a bad packet.
	Err error
}

func (f *Fault) Error() string {
	origin := coherence.Origin{Queue: f.QueueID, Index: f.Packet, Kernel: f.KernelName}
	return fmt.Sprintf("%s: %v", origin, f.Err)
}

// Unwrap returns Err.
func (f *Fault) Unwrap() error { return f.Err }

// PageFault is what a GPU's interrupt says of an access that its page table does not allow.
type PageFault struct {
	Addr          uint64
	Mapped, Write bool
}

// writeError marks a packet processor's page fault as that of a write.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

// Page returns the page fault that f is, or nil.
func (f *Fault) Page() *PageFault {
	if page, ok := errors.AsType[*gpumem.PageFault](f.Err); ok {
		_, write := errors.AsType[writeError](f.Err)
		return &PageFault{Addr: page.Addr, Mapped: page.Lacking != 0, Write: write}
	}
	wave, ok := errors.AsType[*isa.Fault](f.Err)
	if !ok || wave.Kind != isa.FaultUnmapped && wave.Kind != isa.FaultPermission {
		return nil
	}
	kind := wave.Access.Kind
	return &PageFault{Addr: wave.Access.Addr, Mapped: wave.Kind == isa.FaultPermission, Write: kind == access.Write || kind == access.Atomic}
}

// Route is a way to tell a process of a queue error.
type Route uint8

// The routes.
const (
	ByInactiveSignal Route = iota
	BySaveArea             // once the process has made [kfd.RuntimeEnable]
)

// packetError is a packet that the processor refuses.
type packetError struct {
	exception kfd.Exception
	error
}

func refuse(e kfd.Exception, format string, args ...any) error {
	return &packetError{e, fmt.Errorf(format, args...)}
}

// abortTrap is the operand of the s_trap that llvm.trap compiles to.
const abortTrap = 2

// exceptionOf returns the queue error for a cause that is no page fault.
func exceptionOf(err error) kfd.Exception {
	if bad, ok := errors.AsType[*packetError](err); ok {
		return bad.exception
	}
	wave, ok := errors.AsType[*isa.Fault](err)
	switch {
	case !ok, wave.Kind == isa.FaultDeadlock, wave.Kind == isa.FaultTrap && wave.TrapID == abortTrap:
		return kfd.ExceptionWaveAbort
	case wave.Kind == isa.FaultTrap:
		return kfd.ExceptionWaveTrap
	case wave.Kind == isa.FaultIllegal:
		return kfd.ExceptionWaveIllegalInstruction
	case wave.Kind == isa.FaultLaunch:
		return kfd.ExceptionPacketCode
	}
	// Runtimes ignore a memory violation, as they expect a page fault to come with it.
	return kfd.ExceptionWaveApertureViolation
}

// inactiveCode returns what stands for e in a queue's inactive signal.
func inactiveCode(e kfd.Exception) int64 {
	switch {
	case e >= kfd.ExceptionPacketDimensions:
		return 2 << (e - kfd.ExceptionPacketDimensions)
	case e == kfd.ExceptionWaveApertureViolation:
		return 1 << 29
	case e == kfd.ExceptionWaveIllegalInstruction:
		return 1 << 30
	}
	return 1 << 31
}
