package gpumem

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/sim/access"
)

// View is the use of a [Space] by one kernel or copy. What it hands out stays valid until it is
// closed. It implements [access.Memory].
type View struct {
	// Shootdown, while it is allowed, lets the work go on when a mapping that it has used is removed.
	Shootdown access.Shootdown

	space  *Space
	cancel context.CancelCauseFunc
	closed chan struct{}

	mu   sync.Mutex // taken after space.mu
	used map[*Mapping]struct{}
	// shortage is why the view has refused memory that is mapped.
	shortage error
}

// Open returns a view, and a context that ends with a [*PageFault] if a mapping that the view has
// used is removed. The work must then stop and close the view.
func (s *Space) Open(ctx context.Context) (context.Context, *View) {
	ctx, cancel := context.WithCancelCause(ctx)
	v := &View{space: s, cancel: cancel, closed: make(chan struct{}), used: map[*Mapping]struct{}{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.views = append(s.views, v)
	return ctx, v
}

// Close ends the view.
func (v *View) Close() {
	s := v.space
	s.mu.Lock()
	s.views = slices.DeleteFunc(s.views, func(open *View) bool { return open == v })
	s.mu.Unlock()
	v.cancel(nil)
	close(v.closed)
}

// Find returns the mapping that contains addr, or nil.
func (v *View) Find(addr uint64) *Mapping {
	v.space.mu.RLock()
	defer v.space.mu.RUnlock()
	m := v.space.find(addr)
	if m != nil {
		v.mu.Lock()
		v.used[m] = struct{}{}
		v.mu.Unlock()
	}
	return m
}

// Window implements [access.Memory]. It also refuses fresh memory for which the host has no room.
func (v *View) Window(addr uint64) (access.Window, bool) {
	m := v.Find(addr)
	if m == nil {
		return access.Window{}, false
	}
	if m.Memory.fresh(addr - m.Addr + m.Offset) {
		if err := hostmem.Check(chunkSize); err != nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.shortage = fmt.Errorf("the virtual GPU keeps what it touches in the host's memory: %w", err)
			return access.Window{}, false
		}
	}
	return m.window(addr), true
}

// Explain returns the error of the view's work, or the lack of host memory that it took for a page fault.
func (v *View) Explain(err error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err != nil && v.shortage != nil {
		return v.shortage
	}
	return err
}

// ClearFresh writes zeros at no cost to some of the size bytes at addr, and returns to how many.
// That works for fresh VRAM only. It first asks wanted whether that many are to be zeros.
func (v *View) ClearFresh(addr, size uint64, wanted func(size uint64) bool) uint64 {
	m := v.Find(addr)
	if m == nil || m.Perm&access.PermWrite == 0 || min(size, m.End()-addr) < chunkSize {
		return 0
	}
	offset := addr - m.Addr + m.Offset
	if offset%chunkSize != 0 || !m.Memory.fresh(offset) || !wanted(chunkSize) || !m.Memory.clearFresh(offset/chunkSize) {
		return 0
	}
	return chunkSize
}

// Prefix returns from 1 to size of the bytes at addr. The error is a [*PageFault].
func (v *View) Prefix(addr, size uint64, need access.Perm) ([]byte, error) {
	w, ok := v.Window(addr)
	if !ok {
		return nil, &PageFault{Addr: addr}
	}
	if lacking := need &^ w.Perm; lacking != 0 {
		return nil, &PageFault{Addr: addr, Lacking: lacking}
	}
	data := w.Data[addr-w.Addr:]
	return data[:min(size, uint64(len(data)))], nil
}

// revoke stops the view's work if it has used m, unless that can do without. It then returns a
// function that waits until the work cannot reach m.
func (v *View) revoke(m *Mapping) (wait func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, used := v.used[m]; !used {
		return nil
	}
	if v.Shootdown.Allowed() {
		delete(v.used, m)
		return v.Shootdown.Flush
	}
	v.cancel(fmt.Errorf("memory was unmapped while in use: %w", &PageFault{Addr: m.Addr}))
	return func() { <-v.closed }
}
