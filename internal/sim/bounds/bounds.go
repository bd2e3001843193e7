// Package bounds holds a user's kernel to the exact bytes that it was given.
//
// Page tables are too coarse for that, as many buffers share a page. So the layer above says where
// the buffers are and which parts of them are passed to kernels. A dispatch is matched to those
// parts by the pointers in its arguments.
package bounds

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/addrmap"
	"github.com/gohal/gohal/internal/sim/access"
)

// maxFreed is how many freed buffers are remembered, to name them in a report.
const maxFreed = 1024

// Range is a range of GPU addresses.
type Range struct{ Addr, Size uint64 }

func (r Range) end() uint64 { return r.Addr + r.Size }

func (r Range) contains(addr, size uint64) bool {
	return addr >= r.Addr && size <= r.Size && addr-r.Addr <= r.Size-size
}

// pages returns the whole pages that r touches.
func (r Range) pages() Range {
	start := r.Addr &^ (kfd.PageSize - 1)
	return Range{start, (r.end() - start + kfd.PageSize - 1) &^ (kfd.PageSize - 1)}
}

func (r Range) distance(addr uint64) uint64 {
	if addr < r.Addr {
		return r.Addr - addr
	}
	return max(addr, r.end()) - r.end()
}

// Checker knows the users' buffers of one machine. The zero value knows none. It and its buffers
// are safe for concurrent use.
type Checker struct {
	mu       sync.Mutex
	exposed  map[*Buffer]struct{}
	bindings map[bindingKey][]*binding
	// argSizes holds each length of arguments that a binding has had.
	argSizes []int
	freed    []*Buffer // oldest first
}

// Buffer is a user's buffer.
type Buffer struct {
	checker *Checker
	bytes   Range
	label   string
	freed   bool // guarded by checker.mu
}

// bindingKey is where a binding starts, and the arguments of the kernels that it is for.
type bindingKey struct {
	addr uint64
	args string
}

// binding is a part of a buffer that some commands pass to kernels.
type binding struct {
	buffer *Buffer
	bytes  Range
	args   string
	uses   int // guarded by checker.mu
}

// Track adds a buffer. Its label, which may be empty, appears in reports. A kernel may use none of
// it until it is bound or exposed.
func (c *Checker) Track(addr, size uint64, label string) *Buffer {
	return &Buffer{checker: c, bytes: Range{addr, size}, label: label}
}

// Bind says that a pointer to offset reaches size bytes, for kernels whose arguments start with
// args. It lasts until unbind is called, once. If several bindings apply, a kernel may use the longest.
func (b *Buffer) Bind(offset, size uint64, args string) (unbind func()) {
	c, bytes := b.checker, Range{b.bytes.Addr + offset, size}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bindings == nil {
		c.bindings = map[bindingKey][]*binding{}
	}
	if !slices.Contains(c.argSizes, len(args)) {
		c.argSizes = append(c.argSizes, len(args))
	}
	key := bindingKey{bytes.Addr, args}
	list := c.bindings[key]
	i := slices.IndexFunc(list, func(other *binding) bool { return other.buffer == b && other.bytes == bytes })
	if i < 0 {
		i, list = len(list), append(list, &binding{buffer: b, bytes: bytes, args: args})
		c.bindings[key] = list
	}
	bound := list[i]
	bound.uses++
	return func() { c.unbind(bound) }
}

func (c *Checker) unbind(b *binding) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.uses--; b.uses > 0 {
		return
	}
	key := bindingKey{b.bytes.Addr, b.args}
	c.bindings[key] = slices.DeleteFunc(c.bindings[key], func(other *binding) bool { return other == b })
	if len(c.bindings[key]) == 0 {
		delete(c.bindings, key)
	}
}

// Expose says that the user knows the buffer's address, so that any kernel may reach all of it,
// unless that kernel was given a part of it.
func (b *Buffer) Expose() {
	c := b.checker
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.exposed == nil {
		c.exposed = map[*Buffer]struct{}{}
	}
	if !b.freed {
		c.exposed[b] = struct{}{}
	}
}

// Free ends the buffer, for every kernel that starts afterwards.
func (b *Buffer) Free() {
	c := b.checker
	c.mu.Lock()
	defer c.mu.Unlock()
	b.freed = true
	delete(c.exposed, b)
	if len(c.freed) == maxFreed {
		c.freed = c.freed[1:]
	}
	c.freed = append(c.freed, b)
}

func (b *Buffer) String() string {
	name := "buffer"
	if b.label != "" {
		name = fmt.Sprintf("buffer %q", b.label)
	}
	return fmt.Sprintf("%s of %d bytes at %#x", name, b.bytes.Size, b.bytes.Addr)
}

// Dispatch returns the check for a kernel with the given argument bytes. The kernel may also use
// own, which is its arguments, packet, queue and code object. The check's error is a [*Violation]
// or [access.ErrWild].
func (c *Checker) Dispatch(args []byte, own ...Range) func(access.Access) error {
	given := c.reachable(args)
	return func(a access.Access) error {
		// A runtime may put a buffer and a code object in one mapping, but never in one page.
		besideBuffer := false
		for i := range given {
			if given[i].bytes.contains(a.Addr, a.Size) {
				return nil
			}
			besideBuffer = besideBuffer || given[i].buffer.bytes.pages().contains(a.Addr, 1)
		}
		if !besideBuffer && slices.ContainsFunc(own, func(r Range) bool { return r.contains(a.Addr, a.Size) }) {
			return nil
		}
		return c.violation(a, nearestTo(given, a.Addr))
	}
}

// reachable returns what a kernel with these arguments may use.
func (c *Checker) reachable(args []byte) []binding {
	c.mu.Lock()
	defer c.mu.Unlock()
	var given []binding
	var unbound []uint64
	for all := string(args); len(args) >= 8; args = args[8:] {
		word, before := binary.LittleEndian.Uint64(args), len(given)
		for _, size := range c.argSizes {
			if size <= len(all) {
				given = appendLive(given, c.bindings[bindingKey{word, all[:size]}])
			}
		}
		if len(given) == before {
			unbound = append(unbound, word)
		}
	}
	bound := given
	for b := range c.exposed {
		if !slices.ContainsFunc(bound, func(g binding) bool { return g.buffer == b }) ||
			slices.ContainsFunc(unbound, func(word uint64) bool { return b.bytes.contains(word, 1) }) {
			given = append(given, binding{buffer: b, bytes: b.bytes})
		}
	}
	return given
}

func appendLive(given []binding, bindings []*binding) []binding {
	for _, b := range bindings {
		if !b.buffer.freed {
			given = append(given, *b)
		}
	}
	return given
}

// nearestTo returns the binding nearest to addr, or nil if there is none.
func nearestTo(given []binding, addr uint64) *binding {
	if len(given) == 0 {
		return nil
	}
	return new(slices.MinFunc(given, func(a, b binding) int {
		return cmp.Compare(a.bytes.distance(addr), b.bytes.distance(addr))
	}))
}

// Violation is an access to memory that the kernel was not given.
type Violation struct {
	UseAfterFree bool
	detail       string
}

func (v *Violation) Error() string { return v.detail }

func (c *Checker) violation(a access.Access, nearest *binding) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if nearest == nil || nearest.buffer.bytes.distance(a.Addr) > 0 {
		for _, b := range slices.Backward(c.freed) {
			if b.bytes.contains(a.Addr, 1) {
				return &Violation{true, fmt.Sprintf("use after free, at offset %d of the %s", a.Addr-b.bytes.Addr, b)}
			}
		}
	}
	if nearest == nil || !addrmap.IsNear(nearest.buffer.bytes.distance(a.Addr), nearest.buffer.bytes.Size) {
		return access.ErrWild
	}
	r := nearest.bytes
	where := "runs past"
	if a.Addr < r.Addr {
		where = "starts before"
	}
	offset := r.Addr - nearest.buffer.bytes.Addr
	return &Violation{detail: fmt.Sprintf("out of bounds: it %s bytes [%d, %d) of the %s",
		where, offset, offset+r.Size, nearest.buffer)}
}
