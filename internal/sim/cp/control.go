package cp

import (
	"slices"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// control handles the next packet, which is no dispatch, and reports whether that is over.
func (e *aqlEngine) control() (done bool, err error) {
	header := e.packet.Header
	vendor, format := header.Type() == aql.TypeVendor, uint8(header.Setup())
	switch {
	case header.Type() == aql.TypeBarrierAnd, header.Type() == aql.TypeBarrierOr:
		done, err = e.barrier()
	case vendor && format == aql.FormatBarrierValue:
		done, err = e.barrierValue()
	case vendor && format == aql.FormatPM4:
		done, err = true, e.indirectBuffer()
	case vendor:
		err = refuse(kfd.ExceptionPacketVendorUnsupported, "unknown format %d of a vendor packet", format)
	default:
		err = refuse(kfd.ExceptionPacketUnsupported, "a GPU has no packets of type %d", header.Type())
	}
	if !done || err != nil {
		return false, err
	}
	return true, e.retire()
}

// barrier reports whether all, or any, of a barrier's signals have been seen at zero. A null signal
// counts for a barrier-AND, and not for a barrier-OR.
func (e *aqlEngine) barrier() (bool, error) {
	and := e.packet.Header.Type() == aql.TypeBarrierAnd
	for i, handle := range e.packet.BarrierSignals().Signals {
		if handle == 0 {
			e.met[i] = and
		} else if !e.met[i] {
			value, err := e.gpu.loadSignal(handle)
			if err != nil {
				return false, err
			}
			e.met[i] = value == 0
		}
	}
	if and {
		return !slices.Contains(e.met[:], false), nil
	}
	return slices.Contains(e.met[:], true), nil
}

func (e *aqlEngine) barrierValue() (bool, error) {
	p := e.packet.BarrierValue()
	switch {
	case !e.gpu.Chip.BarrierValue:
		return false, refuse(kfd.ExceptionPacketVendorUnsupported, "%s has no barrier-value packet", e.gpu.Chip.Name)
	case p.Condition > aql.GreaterOrEqual:
		return false, refuse(kfd.ExceptionPacketVendorUnsupported, "unknown condition %d in a barrier-value packet", p.Condition)
	case p.Signal == 0:
		return true, nil
	}
	value, err := e.gpu.loadSignal(p.Signal)
	value &= p.Mask
	return [...]bool{
		aql.Equal: value == p.Value, aql.NotEqual: value != p.Value,
		aql.Less: value < p.Value, aql.GreaterOrEqual: value >= p.Value,
	}[p.Condition], err
}

// The PM4 commands that runtimes send through an AQL queue.
const (
	pm4Nop            = 0x10
	pm4IndirectBuffer = 0x3f
	pm4AcquireMem     = 0x58
)

// pm4Header decodes the first word of a type-3 command. The length counts that word too.
func pm4Header(word uint32) (opcode uint8, length int, ok bool) {
	return uint8(word >> 8), int(word>>16&0x3fff) + 2, word>>30 == 3
}

// indirectBuffer runs the PM4 commands that the next packet points to.
func (e *aqlEngine) indirectBuffer() error {
	const validBit, sizeMask = 1 << 23, 1<<20 - 1
	jump := e.packet.Body[:4]
	if opcode, _, ok := pm4Header(jump[0]); !ok || opcode != pm4IndirectBuffer || jump[3]&validBit == 0 {
		return refuse(kfd.ExceptionPacketVendorUnsupported, "%08x is no jump to a PM4 indirect buffer", jump)
	}
	addr, count := uint64(jump[1]&^3)|uint64(jump[2]&0xffff)<<32, int(jump[3]&sizeMask)
	var words []uint32
	err := e.gpu.use(addr, 4*uint64(count), access.PermRead, func(b []byte) {
		words = slices.Clone(hostos.Slice[uint32](hostos.Address(b), count))
	})
	for err == nil && len(words) > 0 {
		opcode, length, ok := pm4Header(words[0])
		switch {
		case !ok || length > len(words):
			return refuse(kfd.ExceptionPacketVendorUnsupported, "malformed PM4 command %#08x", words[0])
		case opcode == pm4AcquireMem:
			err = e.acquireMem(words[:length])
		case opcode != pm4Nop:
			return refuse(kfd.ExceptionPacketVendorUnsupported, "the virtual GPU has no PM4 command %#02x", opcode)
		}
		words = words[length:]
	}
	return err
}

// acquireMem invalidates and writes back whole caches, whatever range the command names. What it
// does to the L2 cache is added to the packet's own fences.
func (e *aqlEngine) acquireMem(words []uint32) error {
	// The caches are named in COHER_CNTL, or in GCR_CNTL where the chip has that.
	length, control := 7, 1
	var instructions, invalidateL2, writeBackL2 uint32 = 1 << 29, 1 << 23, 1 << 18
	if e.gpu.Chip.GeneralCacheControl {
		length, control = 8, 7
		instructions, invalidateL2, writeBackL2 = 3, 1<<14, 1<<15
	}
	if len(words) != length {
		return refuse(kfd.ExceptionPacketVendorUnsupported, "ACQUIRE_MEM has %d words on %s, not %d", length, e.gpu.Chip.Name, len(words))
	}
	if words[control]&instructions != 0 {
		e.gpu.invalidateCode()
	}
	if words[control]&invalidateL2 != 0 {
		e.packet.Header = e.packet.Header.WithAcquire(aql.ScopeSystem)
	}
	if words[control]&writeBackL2 != 0 {
		e.packet.Header = e.packet.Header.WithRelease(aql.ScopeSystem)
	}
	return nil
}
