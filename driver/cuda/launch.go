package cuda

import (
	"encoding/binary"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/base/raw"
)

// launch is a command, or a part of one, as a launch of a kernel. It lives on the
// heap, where nothing moves, and CUDA reads it only during a call.
type launch struct {
	node kernelNode
	args []byte
	// extra describes args to CUDA, by way of size.
	extra [5]uintptr
	size  uintptr
	// params replaces extra in a cooperative launch.
	params []uintptr
}

// parts returns the number of launches that a command takes.
func parts(c *hal.Command) int {
	if c.Op == hal.OpUpdate {
		return (len(c.Data) + updateBytes - 1) / updateBytes
	}
	return 1
}

// set makes l one of c's parts, with what s binds to its slots. Those that s
// does not bind are zero.
func (l *launch) set(b *blits, c *hal.Command, part int, s *hal.Submission) error {
	table := s.Table
	switch c.Op {
	case hal.OpDispatch:
		f, err := own[*function](c.Function)
		if err != nil {
			return err
		}
		l.dispatch(f, c, table)
		if c.Launch.Cooperative {
			l.cooperate(f)
		}
		if len(s.Scalars) > 0 {
			l.setScalars(f, c, s.Scalars)
		}
	case hal.OpFill:
		l.blit(b.fill, c.Target.Length/vectorBytes, 1, locate(&c.Target, table), uint64(c.Target.Length), uint64(c.Pattern))
	case hal.OpUpdate:
		start := part * updateBytes
		data := c.Data[start:min(start+updateBytes, len(c.Data))]
		copy(l.blit(b.update, int64(len(data)), 1, locate(&c.Target, table)+uint64(start), uint64(len(data))), data)
	case hal.OpCopy, hal.OpCopyRect:
		r := c.Rect
		if c.Op == hal.OpCopy {
			r = hal.Rect{Width: c.Target.Length, Rows: 1}
		}
		l.blit(b.copy, r.Width/vectorBytes, r.Rows, locate(&c.Target, table), locate(&c.Source, table),
			uint64(r.Width), uint64(r.Rows), uint64(r.TargetPitch), uint64(r.SourcePitch))
	default:
		return &hal.UnsupportedError{Feature: "the command " + c.Op.String()}
	}
	return nil
}

func (l *launch) dispatch(f *function, c *hal.Command, table []hal.Range) {
	l.begin(f)
	l.node.Groups, l.node.Size, l.node.SharedBytes = c.Launch.Groups, c.Launch.Size, f.ownDynamicShared+c.Launch.SharedBytes
	copy(l.args, c.Data)
	for i := range c.Bindings {
		binding := &c.Bindings[i]
		binary.LittleEndian.PutUint64(l.args[f.info.Params[binding.Param].Offset:], locate(&binding.Range, table))
	}
}

func (l *launch) setScalars(f *function, c *hal.Command, values []uint64) {
	for _, scalar := range c.Scalars {
		param := &f.info.Params[scalar.Param]
		raw.PutLow(l.args[param.Offset:][:param.Size], values[scalar.Slot])
	}
}

// locate returns a range's address, or null for a slot while there is no table.
func locate(r *hal.Range, table []hal.Range) uint64 {
	switch {
	case r.Buffer != nil:
		return r.Address
	case table == nil:
		return 0
	}
	return table[r.Slot].Address + uint64(r.Offset)
}

// begin starts a launch of f, with room for its arguments.
func (l *launch) begin(f *function) {
	if l.node.Function = f.handle; l.size != uintptr(f.info.ArgumentBytes) || l.isCooperative() {
		l.resize(int(f.info.ArgumentBytes))
	}
}

func (l *launch) resize(size int) {
	l.args, l.size, l.node.Params, l.node.Extra = slices.Grow(l.args[:0], size)[:size], uintptr(size), 0, 0
	if size > 0 {
		l.extra = [...]uintptr{extraBlock, ffi.AddressOf(&l.args[0]), extraBlockBytes, ffi.AddressOf(&l.size), extraEnd}
		l.node.Extra = ffi.AddressOf(&l.extra)
	}
}

// blit starts a launch of one of the driver's kernels over rows of items, and
// returns the argument block after words. A large one loops.
func (l *launch) blit(f *function, items, rows int64, words ...uint64) []byte {
	const groupItems, mostGroups = 256, 8192
	l.begin(f)
	x := min(items/groupItems+1, mostGroups)
	l.node.Groups, l.node.Size = [3]uint32{uint32(x), uint32(min(rows, mostGroups/x)), 1}, [3]uint32{groupItems, 1, 1}
	l.node.SharedBytes = 0
	return l.args[copy(l.args, raw.Bytes(words)):]
}

// submit appends l to a stream.
func (l *launch) submit(a *api, f *frame, stream uintptr) error {
	n := &l.node
	f.Args = [...]uintptr{
		n.Function,
		uintptr(n.Groups[0]), uintptr(n.Groups[1]), uintptr(n.Groups[2]), uintptr(n.Size[0]), uintptr(n.Size[1]), uintptr(n.Size[2]),
		uintptr(n.SharedBytes), stream, n.Params, n.Extra,
	}
	e := &a.launchKernel
	if l.isCooperative() {
		e = &a.launchCooperativeKernel // It takes the same, but for the last.
	}
	return e.check(f.Call(e.address))
}
