package local

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// dispatch is what all workgroups of one launch have in common.
type dispatch struct {
	function    *function
	launch      hal.Launch // with an indirect launch's counts filled in
	arguments   []byte
	sharedBytes uint32
	buffers     [][]byte // by parameter
	patched     []byte   // stands behind arguments if they have scalars
}

// prepare returns the number of workgroups.
func (d *dispatch) prepare(c *hal.Command, m *memory, b *bindings) (uint64, error) {
	f, ok := hal.Extension[*function](c.Function)
	if !ok {
		return 0, fmt.Errorf("%w: a %T is another driver's kernel", hal.ErrInvalidArgument, c.Function)
	}
	d.function, d.launch, d.arguments = f, c.Launch, c.Data
	d.sharedBytes = f.info.SharedBytes + c.Launch.SharedBytes
	err := d.resolve(c.Bindings, m, b.table)
	if err == nil && d.launch.Indirect.Length != 0 {
		err = d.readGroups(m, b.table)
	}
	if err != nil {
		return 0, fmt.Errorf("kernel %q: %w", f.info.Name, err)
	}
	if len(c.Scalars) > 0 {
		d.setScalars(c.Scalars, b.takeScalars(c))
	}
	groups := d.launch.Groups
	return uint64(groups[0]) * uint64(groups[1]) * uint64(groups[2]), nil
}

// setScalars changes a copy of the arguments, since other queues may be running the same command.
func (d *dispatch) setScalars(scalars []hal.Scalar, values []uint64) {
	d.patched = append(d.patched[:0], d.arguments...)
	d.arguments = d.patched
	for i, scalar := range scalars {
		param := &d.function.info.Params[scalar.Param]
		raw.PutLow(d.arguments[param.Offset:][:param.Size], values[i])
	}
}

// resolve finds the memory of each pointer parameter.
func (d *dispatch) resolve(bound []hal.Binding, m *memory, table []hal.Range) (err error) {
	info := &d.function.info
	if len(d.arguments) < int(info.ArgumentBytes) {
		return fmt.Errorf("%w: %d bytes of arguments, and it takes %d", hal.ErrInvalidArgument, len(d.arguments), info.ArgumentBytes)
	}
	d.buffers = slices.Grow(d.buffers[:0], len(info.Params))[:len(info.Params)]
	for _, b := range bound {
		if d.buffers[b.Param], err = m.bytes(b.Range, table); err != nil {
			return fmt.Errorf("argument %d: %w", b.Param, err)
		}
	}
	for i := range info.Params {
		switch p := &info.Params[i]; {
		case p.Kind == hal.ParamBuffer && d.buffers[i] == nil:
			if address := binary.LittleEndian.Uint64(d.arguments[p.Offset:]); address != 0 {
				d.buffers[i], err = m.rest(address)
			}
		case p.Kind == hal.ParamShared && d.sharedOffset(p) > d.sharedBytes:
			err = fmt.Errorf("%w: offset %d into %d bytes of shared memory", hal.ErrOutOfRange, d.sharedOffset(p), d.sharedBytes)
		}
		if err != nil {
			return fmt.Errorf("argument %d: %w", i, err)
		}
	}
	return nil
}

func (d *dispatch) readGroups(m *memory, table []hal.Range) error {
	counts, err := m.bytes(d.launch.Indirect, table)
	if err != nil {
		return fmt.Errorf("indirect workgroup counts: %w", err)
	}
	groups := &d.launch.Groups
	copy(groups[:], view[uint32](counts))
	if slices.Contains(groups[:], 0) {
		return nil
	}
	for axis, count := range groups {
		limit := min(uint64(limits.Groups[axis]), limits.GridItems[axis]/uint64(max(1, d.launch.Size[axis])))
		if uint64(count) > limit {
			return fmt.Errorf("%w: indirect workgroup counts %v, and the limit on axis %d is %d", hal.ErrOutOfRange, *groups, axis, limit)
		}
	}
	return nil
}

func (d *dispatch) sharedOffset(p *hal.Param) uint32 {
	return binary.LittleEndian.Uint32(d.arguments[p.Offset:])
}

// sharedPart returns p's part of shared memory, which ends where another's starts.
func (d *dispatch) sharedPart(p *hal.Param) (start, end uint32) {
	start, end = d.sharedOffset(p), d.sharedBytes
	params := d.function.info.Params
	for i := range params {
		if other := &params[i]; other.Kind == hal.ParamShared && d.sharedOffset(other) > start {
			end = min(end, d.sharedOffset(other))
		}
	}
	return start, end
}
