package halmodule

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// The bits of IREE's memory types and buffer usages that matter here.
const (
	memoryHostVisible = 1 << 1
	memoryDeviceLocal = 1 << 5
	usageImmutable    = 1 << 19
)

// wholeBuffer is the length that stands for the rest of a buffer.
const wholeBuffer = -1

// memory is a buffer of IREE's.
type memory struct {
	vm.Count
	module *Module
	buffer *buffer.Buffer
	// allocation is the memory that owns the buffer: this one, unless it is a subspan.
	allocation *memory
	// preserved counts the claims to the allocation, beside the first, with which a
	// program decides when to deallocate.
	preserved  atomic.Int32
	isVariable bool
	// argument names the caller's tensor, if that is what this is.
	argument string
}

func (*memory) TypeName() string { return "hal.buffer" }

func (m *Module) own(b *buffer.Buffer) *memory {
	mem := &memory{module: m, buffer: b}
	mem.allocation = mem
	return mem
}

func (m *memory) Release() {
	if last := m.Drop(); !last {
		return
	}
	if m.allocation != m {
		m.allocation.Release()
		return
	}
	if m.isVariable {
		m.module.variables.Add(-1)
	}
	m.module.close(m.buffer)
}

// span returns a part of the buffer, which is valid as long as m is.
func (m *memory) span(offset, length int64) (*buffer.Buffer, error) {
	if length == wholeBuffer {
		length = m.buffer.Len() - offset
	}
	if offset == 0 && length == m.buffer.Len() {
		return m.buffer, nil
	}
	return m.buffer.Subspan(offset, length)
}

// subspan returns a new reference to a part of the buffer.
func (m *memory) subspan(offset, length int64) (*memory, error) {
	span, err := m.span(offset, length)
	if err != nil {
		return nil, err
	}
	if span == m.buffer {
		m.Retain()
		return m, nil
	}
	m.allocation.Retain()
	return &memory{module: m.module, buffer: span, allocation: m.allocation}, nil
}

// placement is a request's memory type and usage.
type placement struct{ memoryType, usage int32 }

func (c *call) placement() placement { return placement{memoryType: c.I32(), usage: c.I32()} }

func (s *session) allocate(a *allocator, p placement, size int64) (*memory, error) {
	params := buffer.Params{GPU: a.index}
	if a.hostOnly || p.memoryType&(memoryHostVisible|memoryDeviceLocal) == memoryHostVisible {
		params.Type = hal.HostPinned
	}
	b, err := s.module.config.Device.Allocate(s.ctx, size, params)
	if err != nil {
		return nil, err
	}
	s.round.bytes += size
	mem := s.module.own(b)
	if mem.isVariable = s.mode.Initializer && p.usage&usageImmutable == 0; mem.isVariable {
		s.module.variables.Add(1)
	}
	return mem, nil
}

func allocatorAllocate(c *call) error {
	a, _, p, size := required[*allocator](c), c.I64(), c.placement(), c.I64()
	if c.err != nil {
		return c.err
	}
	mem, err := c.allocate(a, p, size)
	if err == nil {
		c.ReturnRef(mem)
	}
	return err
}

// allocatorImport would use a program's constants where they lie. They lie in its
// file, so it declines if it may, and the program then streams them with queue.read.
func allocatorImport(c *call) error {
	a, mayDecline, _, p := required[*allocator](c), c.I32() != 0, c.I64(), c.placement()
	source := required[*vm.Buffer](c)
	contents := c.section(source, c.I64(), c.I64())
	switch {
	case c.err != nil:
		return c.err
	case mayDecline:
		c.ReturnRef(nil)
		return nil
	case source.Mutable() && p.usage&usageImmutable == 0:
		return &hal.UnsupportedError{Feature: "importing a buffer that the VM may still write"}
	}
	mem, err := c.allocate(a, p, contents.Size())
	if err != nil {
		return err
	}
	c.ReturnRef(mem)
	return c.onHost(mem, func(stream *device.Stream) error { return stream.ReadFile(c.ctx, mem.buffer, contents, 0) })
}

// onHost runs a transfer that the program takes to be over when its import returns.
func (s *session) onHost(mem *memory, transfer func(*device.Stream) error) error {
	var done fence
	if err := s.submit(order{gpu: &s.module.gpus[mem.buffer.Params().GPU], signal: &done}, transfer); err != nil {
		return err
	}
	return done.points.Wait(s.ctx)
}

func bufferAssert(c *call) error {
	mem, label, _, least := required[*memory](c), c.bytes(), c.Ref(), c.I64()
	if c.err != nil || mem.buffer.Len() >= least {
		return c.err
	}
	return fmt.Errorf("%w: %s has %d bytes, and the function needs %d", hal.ErrInvalidArgument, mem.name(label), mem.buffer.Len(), least)
}

// name returns the argument that m is, or else the program's label for it.
func (m *memory) name(label []byte) string {
	if m.argument != "" {
		return m.argument
	}
	return fmt.Sprintf("the program's %q", label)
}

func bufferLength(c *call) error {
	mem := required[*memory](c)
	if c.err == nil {
		c.ReturnI64(mem.buffer.Len())
	}
	return c.err
}

func bufferSubspan(c *call) error {
	mem, offset, length := required[*memory](c), c.I64(), c.I64()
	if c.err != nil {
		return c.err
	}
	part, err := mem.subspan(offset, length)
	if err == nil {
		c.ReturnRef(part)
	}
	return err
}

const wordBytes = 4

// word reads the buffer, offset and length of a load or a store.
func (c *call) word() (*memory, *buffer.Buffer) {
	mem, offset, length := required[*memory](c), c.I64(), c.I32()
	if length < 0 || length > wordBytes {
		c.fail(fmt.Errorf("%w: a load or store of %d bytes, and the most is %d", hal.ErrInvalidArgument, length, wordBytes))
	}
	return mem, c.span(mem, offset, int64(length))
}

// span is [memory.span] for an argument.
func (c *call) span(mem *memory, offset, length int64) (span *buffer.Buffer) {
	if c.err == nil {
		span, c.err = mem.span(offset, length)
	}
	return span
}

func bufferLoad(c *call) error {
	mem, span := c.word()
	if c.err != nil {
		return c.err
	}
	var word [wordBytes]byte
	err := c.onHost(mem, func(stream *device.Stream) error { return device.Read(c.ctx, stream, span, word[:span.Len()]) })
	c.ReturnI32(int32(binary.LittleEndian.Uint32(word[:])))
	return err
}

func bufferStore(c *call) error {
	word := binary.LittleEndian.AppendUint32(nil, uint32(c.I32()))
	mem, span := c.word()
	if c.err != nil {
		return c.err
	}
	return c.onHost(mem, func(stream *device.Stream) error { return stream.Update(c.ctx, span, word[:span.Len()]) })
}

func allocationPreserve(c *call) error {
	if mem := required[*memory](c); c.err == nil {
		mem.allocation.preserved.Add(1)
	}
	return c.err
}

func allocationDiscard(c *call) error {
	if mem := required[*memory](c); c.err == nil {
		left := mem.allocation.preserved.Add(-1)
		c.returnBool(left == -1)
	}
	return c.err
}

func allocationIsTerminal(c *call) error {
	if mem := required[*memory](c); c.err == nil {
		c.returnBool(mem.allocation.preserved.Load() == 0)
	}
	return c.err
}
