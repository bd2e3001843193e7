package core

import (
	"sync/atomic"

	"github.com/gohal/gohal/hal"
)

// Exposure says whether some memory can be written without the front hearing of it: by the
// host through a mapping, or by whoever else has it. A GPU's caches may then be out of date.
type Exposure struct {
	Exposed bool
	// HostVisible has a bit for each GPU that holds such memory for the host to write.
	HostVisible uint64
}

// Add adds m to the memory that e describes.
func (e *Exposure) Add(m *Memory) {
	e.Exposed = e.Exposed || m.Exposed
	if m.Type == hal.HostVisible {
		e.HostVisible |= 1 << m.GPU
	}
}

// Writers follows what could change memory behind a GPU's caches, beyond what its work is given.
type Writers struct {
	// Endings rises whenever the host learns that work has ended, and before it acts on that.
	// Only then may others write what that work used.
	Endings atomic.Uint64
	// Revealed counts the exposed memory whose address the application has. Any kernel may
	// reach that through a pointer in other memory.
	Revealed atomic.Int64
	// Known has a bit for each GPU of whose host-visible memory a kernel may know an address.
	Known atomic.Uint64
}

// HostWrote follows an upload or a mapping. Writes to host-visible memory need a flush even
// for a kernel that has the address only from an earlier kernel.
func (m *Memory) HostWrote() {
	if m.Type == hal.HostVisible {
		m.device.Writers.Endings.Add(1)
	}
}

// Reveal records that the application has m's address, for as long as m lives.
func (m *Memory) Reveal() {
	if m.Exposed && m.Retain() == nil {
		m.reveal(m)
		m.Release()
	}
}

// Reveal records that other code can write the memory, whatever its type, until the loan ends.
func (l *Loan) Reveal() { l.reveal(l.Memory) }

// reveal counts m as revealed until r is destroyed.
func (r *Resource) reveal(m *Memory) {
	w := &r.device.Writers
	if m.Type == hal.HostVisible {
		w.Known.Or(1 << m.GPU)
	}
	// Counting first means that no caller returns before the memory is counted.
	w.Revealed.Add(1)
	if already := r.revealed.Swap(true); already {
		w.Revealed.Add(-1)
	}
}

// conceal undoes reveal. The last writes have yet to be seen, so it counts as an ending.
func (r *Resource) conceal() {
	r.device.Writers.Endings.Add(1)
	r.device.Writers.Revealed.Add(-1)
}
