package isa

import (
	"math"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/unwritten"
)

// followGlobal follows an access to global memory, which holds no taints: only bytes that are written, or not yet.
func (w *wave) followGlobal(t *transfer, lanes *access.Lanes) {
	buffers := w.launch.Unwritten.Within(lanes.Bounds())
	if t.kind == access.Write && t.storesTaint(w) {
		t.storeTainted(w, lanes, buffers)
		return
	} else if len(buffers) == 0 {
		return
	}
	for addr, end := range lanes.Ranges() {
		if t.kind != access.Write && buffers.Any(addr, end) {
			t.readUnwritten(w, lanes, buffers)
			break
		}
	}
	if t.kind != access.Read {
		for addr, end := range lanes.Ranges() {
			buffers.Write(addr, end)
		}
	}
}

func (t *transfer) readUnwritten(w *wave, lanes *access.Lanes, buffers unwritten.Snapshot) {
	for lane := range lanesOf(lanes.Active) {
		var read *unwrittenRead
		for n := range t.size {
			addr := lanes.Addr(lane) + n
			if !buffers.Any(addr, addr+1) || !t.means(w, lane, n) {
				continue
			}
			if read == nil {
				read = w.newRead(lane, inDeviceMemory, addr)
			}
			if t.kind == access.Atomic && !t.replaces {
				w.reportTaint("this atomic's result", lane, read)
			}
			t.taintByte(w, lane, n, byteTaint{math.MaxUint8, cause{unwrittenRead: read}})
		}
	}
}

// storeTainted reports a taint that goes to global memory, unless it is a mere copy: of other global
// memory, or of a part of a value, which is how a struct's padding moves. That leaves its target unwritten.
func (t *transfer) storeTainted(w *wave, lanes *access.Lanes, buffers unwritten.Snapshot) {
	for lane := range lanesOf(lanes.Active) {
		var tainted uint64
		for n := range t.size {
			b := t.storedTaint(w, lane, n)
			if b.bits == 0 {
				buffers.Write(lanes.Addr(lane)+n, lanes.Addr(lane)+n+1)
			} else if tainted++; b.computed || tainted == t.size && b.memory != inDeviceMemory {
				w.reportTaint("the value stored here", lane, b.unwrittenRead)
			}
		}
	}
}
