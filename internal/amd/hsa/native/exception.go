//go:build linux

package native

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// The values of the inactive signal that are requests and not errors.
const (
	needScratchWave64 = 1 << 0
	scratchUsedOnce   = 1 << 9
	needScratchWave32 = 1 << 10

	scratchRequests = needScratchWave64 | scratchUsedOnce | needScratchWave32
)

// causes are the reasons for which a queue stops, each with its bit in the inactive signal.
var causes = []struct {
	exception kfd.Exception
	inactive  uint64
	kind      hal.FaultKind
	detail    string
}{
	{kfd.ExceptionWaveIllegalInstruction, 1 << 30, hal.FaultInstruction, "a kernel has an instruction that this GPU lacks"},
	{kfd.ExceptionWaveApertureViolation, 1 << 29, hal.FaultMemory, "a kernel used an address outside every address space"},
	{kfd.ExceptionWaveAbort, 0, hal.FaultTrap, "a kernel aborted"},
	{kfd.ExceptionWaveTrap, 1 << 31, hal.FaultTrap, "a kernel raised a trap"},
	{kfd.ExceptionWaveMathError, 0, hal.FaultTrap, "a kernel raised an arithmetic exception"},
	{kfd.ExceptionPacketDimensions, 1 << 1, hal.FaultQueue, "a dispatch has invalid dimensions"},
	{kfd.ExceptionPacketGroupSegment, 1 << 2, hal.FaultQueue, "a dispatch asks for too much shared memory"},
	{kfd.ExceptionPacketCode, 1 << 3, hal.FaultQueue, "a dispatch names no valid kernel"},
	{kfd.ExceptionPacketUnsupported, 1 << 5, hal.FaultQueue, "a packet has an invalid format"},
	{kfd.ExceptionPacketWorkgroupSize, 1 << 6, hal.FaultQueue, "a dispatch has too large a workgroup"},
	{kfd.ExceptionPacketRegisters, 1 << 7, hal.FaultQueue, "a dispatch needs too many registers"},
	{kfd.ExceptionPacketVendorUnsupported, 1 << 8, hal.FaultQueue, "this GPU lacks a vendor packet"},
}

// service attends to whatever the queue has stopped for.
func (q *queue) service() {
	if fault := q.attend(); fault != nil && q.onError != nil {
		q.onError(fault)
	}
}

// attend returns the error that has newly stopped the queue for good, if any.
func (q *queue) attend() (fault *hal.FaultError) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return nil
	}
	// A page fault also comes as an event, which has the address.
	exceptions := q.exceptions.Load() &^ kfd.ExceptionWaveMemoryViolation.Mask()
	inactive := uint64(q.inactive.Load())
	var err error
	switch {
	case exceptions != 0 || inactive&^scratchRequests != 0:
		fault = classify(exceptions, inactive)
		fault.Confined = q.dedicated && onlyHaltsWaves(q.exceptions.Load(), inactive)
	case inactive&needScratchWave32 != 0:
		err = q.growScratch(32)
	case inactive&needScratchWave64 != 0:
		err = q.growScratch(64)
	case inactive == scratchUsedOnce:
		err = q.returnScratch()
	default:
		return nil
	}
	if err != nil {
		fault = &hal.FaultError{Kind: hal.FaultQueue, Detail: "scratch memory: " + err.Error(), Confined: q.dedicated}
	}
	if q.stopped = fault != nil; q.stopped {
		return fault
	}
	q.inactive.Add(-int64(inactive))
	if inactive == scratchUsedOnce {
		// It is this that lets the queue go on, so it comes last.
		q.descriptor.Properties.And(^uint32(aql.PropertyScratchOnce))
	}
	return nil
}

// onlyHaltsWaves reports whether all that stopped a queue came through the trap handler, and has
// nothing to do with memory. A bad packet does not count: Linux may reset the GPU to remove its queue.
func onlyHaltsWaves(exceptions, inactive uint64) bool {
	for _, c := range causes {
		if c.kind == hal.FaultTrap || c.kind == hal.FaultInstruction {
			exceptions, inactive = exceptions&^c.exception.Mask(), inactive&^c.inactive
		}
	}
	return exceptions == 0 && inactive&^scratchRequests == 0
}

func classify(exceptions, inactive uint64) *hal.FaultError {
	for _, c := range causes {
		if exceptions&c.exception.Mask() != 0 || inactive&c.inactive != 0 {
			return &hal.FaultError{Kind: c.kind, Detail: c.detail, AddressUnknown: c.kind == hal.FaultMemory}
		}
	}
	return &hal.FaultError{Kind: hal.FaultQueue, Detail: fmt.Sprintf("the queue stopped with exceptions %#x and code %#x", exceptions, inactive)}
}
