package isa

import "github.com/gohal/gohal/internal/sim/access"

// addressSpace is one worker's view of memory. Like a TLB, it caches a few mappings.
type addressSpace struct {
	memory  access.Memory
	windows [8]access.Window // those looked up most recently
	oldest  int              // the next to be replaced
}

func permissionFor(k access.Kind) access.Perm {
	return [...]access.Perm{
		access.Read:   access.PermRead,
		access.Write:  access.PermWrite,
		access.Atomic: access.PermRead | access.PermWrite,
		access.Fetch:  access.PermExecute,
	}[k]
}

// bytesAt returns the bytes from addr to the end of its window. If the access is
// not allowed, it returns the kind of fault instead.
func (a *addressSpace) bytesAt(addr uint64, kind access.Kind) ([]byte, FaultKind) {
	window := a.find(addr)
	switch needs := permissionFor(kind); {
	case window == nil:
		return nil, FaultUnmapped
	case window.Perm&needs != needs:
		return nil, FaultPermission
	}
	return window.Data[addr-window.Addr:], 0
}

func (a *addressSpace) find(addr uint64) *access.Window {
	for i := range a.windows {
		if window := &a.windows[i]; contains(window, addr) {
			return window
		}
	}
	found, ok := a.memory.Window(addr)
	if !ok || !contains(&found, addr) {
		return nil
	}
	window := &a.windows[a.oldest]
	*window, a.oldest = found, (a.oldest+1)%len(a.windows)
	return window
}

func contains(w *access.Window, addr uint64) bool { return addr-w.Addr < uint64(len(w.Data)) }

// copyMemory writes b to addr if kind is Write, and otherwise reads b from there.
// The range may span several windows.
func (a *addressSpace) copyMemory(b []byte, addr uint64, kind access.Kind) *Fault {
	for len(b) > 0 {
		data, refusal := a.bytesAt(addr, kind)
		if refusal != 0 {
			return &Fault{Kind: refusal, Access: access.Access{Addr: addr, Size: uint64(len(b)), Kind: kind}}
		}
		var n int
		if kind == access.Write {
			n = copy(data, b)
		} else {
			n = copy(b, data)
		}
		b, addr = b[n:], addr+uint64(n)
	}
	return nil
}
