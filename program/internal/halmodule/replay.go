package halmodule

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// maxSlots bounds a binding table. IREE's slot numbers have 24 bits, but its compiler uses few.
const maxSlots = 1 << 16

// bindings is a binding table: the buffer of each slot, or nil.
type bindings []*buffer.Buffer

// resolve returns the buffer that an operand lies in, and its length there.
func (table bindings) resolve(o *operand) (b *buffer.Buffer, length int64, err error) {
	switch {
	case o.memory != nil:
		b = o.memory.buffer
	case o.slot < 0 || int(o.slot) >= len(table) || table[o.slot] == nil:
		return nil, 0, fmt.Errorf("%w: a command uses slot %d, and no buffer is bound there", hal.ErrInvalidArgument, o.slot)
	default:
		b = table[o.slot]
	}
	if o.length == wholeBuffer {
		return b, b.Len() - o.offset, nil
	}
	return b, o.length, nil
}

func (table bindings) span(o *operand) (*buffer.Buffer, error) {
	b, length, err := table.resolve(o)
	if err != nil {
		return nil, err
	}
	return b.Subspan(o.offset, length)
}

// replay runs a command buffer on a stream.
func (s *session) replay(stream *device.Stream, b *commandBuffer, table []operand) error {
	s.bindings = s.bindings[:0]
	defer func() { clear(s.bindings) }()
	for _, entry := range table {
		var bound *buffer.Buffer
		if entry.memory != nil {
			var err error
			if bound, err = entry.memory.span(entry.offset, entry.length); err != nil {
				return fmt.Errorf("slot %d: %w", len(s.bindings), err)
			}
		}
		s.bindings = append(s.bindings, bound)
	}
	if b.list == nil {
		return s.issue(stream, b, s.bindings, false)
	}
	return stream.Execute(s.ctx, b.list, s.bindings[:min(len(table), b.list.Slots())]...)
}

// prepareList makes a list of a command buffer, where that is quicker than issuing its commands.
func (s *session) prepareList(b *commandBuffer) (err error) {
	// On the CPU each dispatch of a stream may fail alone, so the next waits for it on the host.
	if !b.reusable && !s.module.isCPU {
		return nil
	}
	work, copies := 0, false
	for i := range b.steps {
		if kind := b.steps[i].kind; kind <= stepCopy {
			work, copies = work+1, copies || kind == stepCopy
		}
	}
	sizes, sized := b.slotSizes()
	// Only a stream can copy between GPUs that are not peers.
	if work < 2 || !sized || copies && !s.module.allPeers {
		return nil
	}
	b.list, err = s.module.config.Device.Record(command.Options{}, func(r *command.Recorder) (err error) {
		slots := make(bindings, len(sizes))
		for i, size := range sizes {
			if slots[i], err = r.Slot(max(size, 1)); err != nil {
				return err
			}
		}
		return s.issue(r, b, slots, true)
	})
	return err
}

// slotSizes returns how many bytes of each slot the commands use. It is not ok if
// that depends on what is bound.
func (b *commandBuffer) slotSizes() (sizes []int64, ok bool) {
	for _, o := range b.operands {
		switch {
		case o.memory != nil || o.length == 0:
		case o.length == wholeBuffer || o.slot < 0 || o.slot >= maxSlots:
			return nil, false
		default:
			if more := int(o.slot) + 1 - len(sizes); more > 0 {
				sizes = append(sizes, make([]int64, more)...)
			}
			sizes[o.slot] = max(sizes[o.slot], o.offset+o.length)
		}
	}
	return sizes, true
}

// issue gives a command buffer's steps to an encoder. Only one whose commands may
// overlap needs barriers.
func (s *session) issue(e command.Encoder, b *commandBuffer, table bindings, overlaps bool) error {
	var previous step
	// since is the kind of the latest command after the latest barrier.
	since := stepBarrier
	for i := range b.steps {
		st := &b.steps[i]
		operands, constants := b.operands[previous.operandsEnd:st.operandsEnd], b.constants[previous.constantsEnd:st.constantsEnd]
		previous.operandsEnd, previous.constantsEnd = st.operandsEnd, st.constantsEnd
		if overlaps && st.kind <= stepBarrier {
			// The compiler widens a kernel's bindings to whole allocations, so a
			// transfer beside it would look like a conflict. Only kernels overlap.
			if since != stepBarrier && (since != stepDispatch || st.kind != stepDispatch) {
				if err := e.Barrier(s.ctx); err != nil {
					return err
				}
			}
			since = st.kind
		}
		if err := s.issueStep(e, st, operands, constants, table); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) issueStep(e command.Encoder, st *step, operands []operand, constants []uint32, table bindings) error {
	switch st.kind {
	case stepDispatch:
		grid := command.Groups(int(st.groups[0]), int(st.groups[1]), int(st.groups[2]))
		return s.dispatch(e, st, grid, operands, constants, table)
	case stepIndirectDispatch:
		counts, err := table.span(&operands[0])
		if err != nil {
			return err
		}
		return s.dispatch(e, st, command.GroupsFrom(counts), operands[1:], constants, table)
	case stepFill, stepUpdate, stepCopy:
		return s.transfer(e, st, operands, table)
	case stepPushGroup:
		return e.PushGroup(string(st.data))
	case stepPopGroup:
		return e.PopGroup()
	}
	return nil
}

func (s *session) dispatch(e command.Encoder, st *step, grid command.Grid, operands []operand, constants []uint32, table bindings) error {
	s.args = slices.Grow(s.args[:0], len(operands)+len(constants))
	for i := range operands {
		o := &operands[i]
		if o.length == 0 {
			s.args = append(s.args, command.Null())
			continue
		}
		b, length, err := table.resolve(o)
		if err != nil {
			return err
		}
		s.args = append(s.args, command.BufferRange(b, o.offset, length))
	}
	for _, constant := range constants {
		s.args = append(s.args, command.Value(constant))
	}
	return e.Dispatch(s.ctx, st.function, grid, s.args...)
}

func (s *session) transfer(e command.Encoder, st *step, operands []operand, table bindings) error {
	last := &operands[len(operands)-1]
	if last.length == 0 {
		return nil
	}
	target, err := table.span(last)
	switch {
	case err != nil:
		return err
	case st.kind == stepFill:
		return e.Fill(s.ctx, target, st.pattern)
	case st.kind == stepUpdate:
		return e.Update(s.ctx, target, st.data)
	}
	source, err := table.span(&operands[0])
	if err != nil {
		return err
	}
	return e.Copy(s.ctx, target, source)
}
