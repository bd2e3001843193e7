// Package access describes a GPU's use of memory. The instruction set, the page
// table and the checkers share these types, and so need not import each other.
package access

import "errors"

// ErrWild is a bounds check's verdict on an access that no buffer explains, as through a null pointer.
var ErrWild = errors.New("out of bounds: the address is far from every buffer that the kernel may use")

// Memory is a GPU's address space. Window is called from several goroutines.
type Memory interface {
	// Window returns a mapping that contains addr, as large as is convenient, or
	// false if there is none. Its bytes must stay valid host memory until the dispatch
	// that asked has ended, or until a [Shootdown]; no window is kept from one dispatch to the next.
	Window(addr uint64) (Window, bool)
}

// Window is a range of GPU addresses and the host bytes behind it.
type Window struct {
	Addr uint64 // the GPU address of Data[0]; both are aligned alike, modulo 8
	Data []byte
	Perm Perm
	// FineGrained is set if the memory is coherent with other devices during a kernel, or not
	// cached at all. Remote is set if it is the host's or another GPU's.
	FineGrained, Remote bool
}

// Perm is a set of page permissions.
type Perm uint8

// The permissions. An atomic operation needs PermRead and PermWrite.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermExecute
)

// Access is a use of a range of global memory by a kernel. Instruction fetches
// and uses of LDS and scratch are not accesses.
type Access struct {
	Addr  uint64
	Size  uint64
	Kind  Kind
	Scope Scope
}

// Kind says what an access does.
type Kind uint8

// The kinds of access. Fetch appears only in a fault.
const (
	Read Kind = iota
	Write
	Atomic
	Fetch
)

// String returns the kind in lower case.
func (k Kind) String() string {
	return [...]string{"read", "write", "atomic", "fetch"}[k]
}

// Scope says how widely an access is coherent without the fences of its packet.
// That follows from the instruction's cache bits, and from the invalidations and
// write-backs that the kernel itself issues.
type Scope uint8

// The scopes. A chip without scope bits encodes agent and system scope alike, and
// the page's caching decides between them. Such an access is reported as ScopeSystem.
const (
	ScopeCached Scope = iota // may hit or stay in a compute unit's cache
	ScopeAgent
	ScopeSystem
)

// Footprint is the global memory that one dispatch used, exact to the byte.
type Footprint struct {
	// Accesses is sorted by kind, scope and address. Ranges of the same kind and
	// scope neither touch nor overlap. A dispatch reuses its capacity.
	Accesses []Access
}
