package halmodule

import (
	"fmt"
	"sync"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// commandBuffer keeps a program's commands until it executes them. They cannot go
// into a list at once: a list must know the size of each slot, and IREE gives only their number.
type commandBuffer struct {
	vm.Count
	module    *Module
	reusable  bool
	finalized bool
	// openGroups counts the debug groups that have not ended.
	openGroups int

	steps []step
	// operands and constants hold those of all steps.
	operands  []operand
	constants []uint32
	// held keeps alive the buffers and executables of the steps.
	held []vm.Ref

	// list is the commands made ready for the device, or nil if they are issued one by one.
	list *command.List
}

func (*commandBuffer) TypeName() string { return "hal.command_buffer" }

// commandBuffers spares a program with dynamic shapes, which records at every call,
// from growing the slices again.
var commandBuffers = sync.Pool{New: func() any { return new(commandBuffer) }}

func (b *commandBuffer) Release() {
	if last := b.Drop(); !last {
		return
	}
	if b.list != nil {
		b.module.close(b.list)
	}
	for _, ref := range b.held {
		ref.Release()
	}
	clear(b.steps)
	clear(b.operands)
	clear(b.held)
	*b = commandBuffer{steps: b.steps[:0], operands: b.operands[:0], constants: b.constants[:0], held: b.held[:0]}
	commandBuffers.Put(b)
}

type stepKind uint8

const (
	stepDispatch stepKind = iota
	// stepIndirectDispatch has the workgroup counts as its first operand.
	stepIndirectDispatch
	stepFill
	stepUpdate
	// stepCopy has the source, and then the target.
	stepCopy
	stepBarrier
	stepPushGroup
	stepPopGroup
)

// step is one command.
type step struct {
	kind stepKind
	// operandsEnd and constantsEnd are where its own end. They start where the step before ends.
	operandsEnd, constantsEnd int
	function                  *executable.Function
	groups                    [3]uint32
	pattern                   command.Pattern
	// data is an update's bytes, or a group's name.
	data []byte
}

// operand is a range of a buffer or, with no memory, of a slot of the binding table.
type operand struct {
	memory         *memory
	slot           int32
	offset, length int64
}

func commandBufferCreate(c *call) error {
	const modeOneShot = 1
	_, mode := required[*gpu](c), c.I32()
	if c.err != nil {
		return c.err
	}
	b, _ := commandBuffers.Get().(*commandBuffer)
	b.module, b.reusable = c.module, mode&modeOneShot == 0
	c.ReturnRef(b)
	return nil
}

// recording reads a command buffer that still takes commands.
func (c *call) recording() *commandBuffer {
	b := required[*commandBuffer](c)
	if c.err == nil && b.finalized {
		c.err = fmt.Errorf("%w: the command buffer is finalized", hal.ErrState)
	}
	return b
}

// hold keeps ref alive. Steps in a row mostly use the same few, so it looks among the latest.
func (b *commandBuffer) hold(ref vm.Ref) {
	const latest = 4
	for _, held := range b.held[max(0, len(b.held)-latest):] {
		if held == ref {
			return
		}
	}
	ref.Retain()
	b.held = append(b.held, ref)
}

func (b *commandBuffer) use(o operand) {
	if o.memory != nil {
		b.hold(o.memory)
	}
	b.operands = append(b.operands, o)
}

// record appends a step to b, unless an argument was wrong.
func (c *call) record(b *commandBuffer, s step, operands ...operand) error {
	if c.err != nil {
		return c.err
	}
	for _, o := range operands {
		b.use(o)
	}
	s.operandsEnd, s.constantsEnd = len(b.operands), len(b.constants)
	b.steps = append(b.steps, s)
	return nil
}

// target reads the operand of a fill or an update.
func (c *call) target() operand {
	return operand{memory: optional[*memory](c), offset: c.I64(), length: c.I64(), slot: c.I32()}
}

func recordFill(c *call) error {
	b, target := c.recording(), c.target()
	return c.record(b, step{kind: stepFill, pattern: c.pattern()}, target)
}

func recordUpdate(c *call) error {
	b, source, offset, target := c.recording(), required[*vm.Buffer](c), c.I64(), c.target()
	return c.record(b, step{kind: stepUpdate, data: c.contents(source, offset, target.length)}, target)
}

func recordCopy(c *call) error {
	b := c.recording()
	var source, target operand
	source.slot, target.slot = c.I32(), c.I32()
	source.memory, source.offset = optional[*memory](c), c.I64()
	target.memory, target.offset = optional[*memory](c), c.I64()
	source.length = c.I64()
	target.length = source.length
	return c.record(b, step{kind: stepCopy}, source, target)
}

func recordBarrier(c *call) error { return c.record(c.recording(), step{kind: stepBarrier}) }

func recordPushGroup(c *call) error {
	b, label := c.recording(), required[*vm.Buffer](c)
	name := c.contents(label, 0, wholeBuffer)
	if c.err == nil {
		b.openGroups++
	}
	return c.record(b, step{kind: stepPushGroup, data: name})
}

func recordPopGroup(c *call) error {
	b := c.recording()
	if c.err == nil {
		b.openGroups--
	}
	return c.record(b, step{kind: stepPopGroup})
}

func recordDispatch(c *call) error {
	b, function := c.kernel()
	groups := [3]uint32{uint32(c.I32()), uint32(c.I32()), uint32(c.I32())}
	return c.finishDispatch(b, step{kind: stepDispatch, function: function, groups: groups})
}

func recordIndirectDispatch(c *call) error {
	b, function := c.kernel()
	counts := operand{slot: c.I32(), memory: optional[*memory](c), offset: c.I64(), length: 3 * wordBytes}
	if c.err == nil {
		b.use(counts)
	}
	return c.finishDispatch(b, step{kind: stepIndirectDispatch, function: function})
}

// kernel reads a dispatch's command buffer, executable and function.
func (c *call) kernel() (b *commandBuffer, function *executable.Function) {
	b, exe, id := c.recording(), required[*code](c), c.I64()
	if c.err == nil {
		b.hold(exe)
		function, c.err = exe.function(id)
	}
	return b, function
}

// finishDispatch reads a dispatch's flags, constants and bindings.
func (c *call) finishDispatch(b *commandBuffer, s step) error {
	if c.err != nil {
		return c.err
	}
	_ = c.I64() // The flags say when indirect counts may change, and they are always read late.
	for range c.Count() {
		b.constants = append(b.constants, uint32(c.I32()))
	}
	for range c.Count() {
		_ = c.I32() // reserved
		b.use(operand{slot: c.I32(), memory: optional[*memory](c), offset: c.I64(), length: c.I64()})
	}
	return c.record(b, s)
}

func commandBufferFinalize(c *call) error {
	b := c.recording()
	switch {
	case c.err != nil:
		return c.err
	case b.openGroups != 0:
		return fmt.Errorf("%w: the command buffer's debug groups do not all begin and end", hal.ErrState)
	}
	b.finalized = true
	return c.prepareList(b)
}
