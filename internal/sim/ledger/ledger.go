// Package ledger counts what would cost time on hardware. [hal.Ledger] says what each count means.
//
// Whoever counts does so before the host can learn that the work has ended. So a reading after
// a wait is complete.
package ledger

import (
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

// Ledger is the counts of one machine. The zero value is empty. It is safe for concurrent use.
type Ledger struct {
	DMAPackets          atomic.Int64
	Signals, Interrupts atomic.Int64
	Doorbells           atomic.Int64
	Ioctls, EventIoctls atomic.Int64
	Kernels, DMA        Traffic

	ComputeQueues, DMAQueues atomic.Int64

	// packets counts by all that matters of a header at once, so that a packet costs one addition.
	packets   [packetKinds][2][scopes][scopes]atomic.Int64 // kind, barrier bit, acquire, release
	arguments [places]struct{ blocks, bytes atomic.Int64 }
}

// Traffic is the bytes that cross the bus.
type Traffic struct{ Read, Written atomic.Int64 }

// Place is where memory lies, for the GPU that uses it.
type Place uint8

// The places.
const (
	VRAM     Place = iota // its own
	Cached                // across the bus
	Uncached              // across the bus
	places
)

// The kinds of compute packet.
const (
	dispatchPacket = iota
	barrierPacket
	otherPacket
	packetKinds
)

const scopes = aql.ScopeSystem + 1

func kindOf(h aql.Header) int {
	switch t := h.Type(); {
	case t == aql.TypeDispatch:
		return dispatchPacket
	case t == aql.TypeBarrierAnd, t == aql.TypeBarrierOr, t == aql.TypeVendor && uint8(h.Setup()) == aql.FormatBarrierValue:
		return barrierPacket
	}
	return otherPacket
}

// Packet counts a packet of a compute queue, with its fences and its barrier bit. The header must be valid.
func (l *Ledger) Packet(h aql.Header) {
	bit := 0
	if h&aql.Barrier != 0 {
		bit = 1
	}
	l.packets[kindOf(h)][bit][h.Acquire()][h.Release()].Add(1)
}

// Arguments counts a block of kernel arguments.
func (l *Ledger) Arguments(place Place, size uint32) {
	l.arguments[place].blocks.Add(1)
	l.arguments[place].bytes.Add(int64(size))
}

// Read returns the counts so far.
func (l *Ledger) Read() hal.Ledger {
	var kinds [packetKinds]int64
	var bits [2]int64
	var fences [scopes]int64
	for kind := range kinds {
		for bit := range bits {
			for acquire := range scopes {
				for release := range scopes {
					n := l.packets[kind][bit][acquire][release].Load()
					kinds[kind] += n
					bits[bit] += n
					fences[acquire] += n
					fences[release] += n
				}
			}
		}
	}
	vram, cached, uncached := &l.arguments[VRAM], &l.arguments[Cached], &l.arguments[Uncached]
	return hal.Ledger{
		Simulated:       true,
		DispatchPackets: kinds[dispatchPacket], BarrierPackets: kinds[barrierPacket], OtherPackets: kinds[otherPacket],
		DMAPackets:  l.DMAPackets.Load(),
		AgentFences: fences[aql.ScopeAgent], SystemFences: fences[aql.ScopeSystem], BarrierBits: bits[1],
		VRAMArguments: vram.blocks.Load(), VRAMArgumentBytes: vram.bytes.Load(),
		CachedArguments: cached.blocks.Load(), CachedArgumentBytes: cached.bytes.Load(),
		UncachedArguments: uncached.blocks.Load(), UncachedArgumentBytes: uncached.bytes.Load(),
		Signals: l.Signals.Load(), Interrupts: l.Interrupts.Load(), Doorbells: l.Doorbells.Load(),
		Ioctls: l.Ioctls.Load(), EventIoctls: l.EventIoctls.Load(),
		KernelBytesRead: l.Kernels.Read.Load(), KernelBytesWritten: l.Kernels.Written.Load(),
		DMABytesRead: l.DMA.Read.Load(), DMABytesWritten: l.DMA.Written.Load(),
		ComputeQueues: l.ComputeQueues.Load(), DMAQueues: l.DMAQueues.Load(),
	}
}
