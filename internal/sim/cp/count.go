package cp

import (
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/gpumem"
	"github.com/gohal/gohal/internal/sim/hostos"
	"github.com/gohal/gohal/internal/sim/ledger"
)

func placeOf(m *gpumem.Mapping) ledger.Place {
	switch {
	case m.Local:
		return ledger.VRAM
	case m.Caching == gpumem.Uncached:
		return ledger.Uncached
	}
	return ledger.Cached
}

// countArguments counts the next packet's block of arguments.
func (e *aqlEngine) countArguments(size uint32) {
	if m := e.gpu.Space.Find(e.packet.Dispatch().KernargAddress); m != nil && size > 0 {
		e.gpu.system.Ledger.Arguments(placeOf(m), size)
	}
}

// skippedKernel remembers the size of the arguments of the last kernel that was completed without running.
type skippedKernel struct {
	kernel *UserKernel
	size   uint32
}

// countSkipped counts the arguments of the next packet, whose kernel would have run but for [Options.ExecOff].
func (e *aqlEngine) countSkipped(user *UserKernel) {
	if e.skipped.kernel != user {
		e.skipped = skippedKernel{kernel: user}
		// A kernel that is not run cannot fault.
		_ = e.gpu.use(e.packet.Dispatch().KernelObject, descriptorSize, access.PermRead, func(b []byte) {
			e.skipped.size = hostos.As[kernelDescriptor](b).kernargSize
		})
	}
	e.countArguments(e.skipped.size)
}

// countAccesses counts what a kernel has moved across the bus, but for its arguments.
func (e *aqlEngine) countAccesses(d *dispatch, view *gpumem.View) {
	const line = 64 // a wide load of the last argument brings in no more than this
	argsStart, argsEnd := d.launch.Kernarg, d.launch.Kernarg
	if len(d.args) > 0 {
		argsEnd = (argsStart + uint64(len(d.args)) + line - 1) &^ (line - 1)
	}
	var read, written int64
	for _, a := range e.accesses.Accesses {
		end := a.Addr + a.Size
		n := remoteBytes(view, a.Addr, min(end, argsStart)) + remoteBytes(view, max(a.Addr, argsEnd), end)
		if a.Kind != access.Write {
			read += n
		}
		if a.Kind != access.Read {
			written += n
		}
	}
	traffic := &e.gpu.system.Ledger.Kernels
	traffic.Read.Add(read)
	traffic.Written.Add(written)
}

// remoteBytes returns how many of the bytes from addr to end are across the bus.
func remoteBytes(view *gpumem.View, addr, end uint64) (n int64) {
	for addr < end {
		m := view.Find(addr)
		if m == nil {
			break
		}
		if !m.Local {
			n += int64(min(end, m.End()) - addr)
		}
		addr = m.End()
	}
	return n
}

// countCommands counts all that a doorbell has covered. It cannot wait for each command's turn,
// as the host sees a copy's signal before the commands that raise the interrupt.
func (e *sdmaEngine) countCommands() {
	book := &e.gpu.system.Ledger
	for e.counted = max(e.counted, e.next); e.counted < e.limit; {
		header := e.word(e.counted)
		words, known := sdmaLength(header)
		if !known {
			return
		}
		e.counted += 4 * words
		switch uint16(header) {
		case sdmaNop:
			continue
		case sdmaAtomic:
			book.Signals.Add(1)
		case sdmaTrap:
			book.Interrupts.Add(1)
		}
		book.DMAPackets.Add(1)
	}
}
