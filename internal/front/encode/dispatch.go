package encode

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// sharedAlign suits any scalar or common vector, where a kernel does not say.
const sharedAlign = 16

// noBatch is the id of no batch.
const noBatch = math.MaxUint64

// Dispatch builds a dispatch.
func (b *Builder) Dispatch(f *core.Function, grid *Grid, args []Arg) error {
	_, err := b.DispatchIn(noBatch, f, grid, args)
	return err
}

// DispatchIn builds a dispatch that may join only the batch with that id, so memory that is
// ready there gets no access. It reports ready only for a direct dispatch that uses nothing
// which the batch lacks.
func (b *Builder) DispatchIn(batch uint64, f *core.Function, grid *Grid, args []Arg) (ready bool, err error) {
	if f == nil || f.Executable == nil {
		return false, fmt.Errorf("dispatch: %w: the function is nil", hal.ErrInvalidArgument)
	}
	if e := &f.Executable.Resource; e.Device() != b.Device || e.Closed() {
		return false, dispatchError(f, b.Device.Owns(e))
	}
	if allowed := b.launch(f, grid); !allowed {
		return false, dispatchError(f, b.launchError(f, grid.Size.Form))
	}
	c, plan, size := &b.Command, &f.Plan, int(f.Info.ArgumentBytes)
	if !plan.IsPlain || grid.Extras != nil || grid.Counts.SharedBytes > plan.MaxSharedBytes || len(args) != len(plan.Fields) || size > cap(c.Data) {
		if err := b.launchExtras(grid.Extras); err != nil {
			return false, dispatchError(f, err)
		}
		c.Data = append(c.Data, make([]byte, size)...)
		return false, b.finishDispatch(f, grid, args, 0)
	}
	// All that is left to check is each argument by itself.
	c.Data = c.Data[:size]
	if plan.HasPadding {
		clear(c.Data)
	}
	if packed := b.packCommon(batch, plan.Fields, args, 0); packed < len(args) {
		return false, b.finishDispatch(f, grid, args, packed)
	}
	if isSet := b.setDispatch(f); !isSet {
		return false, nil
	}
	b.isDirect = true
	return len(b.Accesses) == 0 && f.Kernels.LastBatch.Is(batch), nil
}

// setDispatch makes the command a dispatch of f, unless it has no workgroups.
func (b *Builder) setDispatch(f *core.Function) (isSet bool) {
	c := &b.Command
	if groups := &c.Launch.Groups; groups[0] != 0 && groups[1] != 0 && groups[2] != 0 || c.Launch.Indirect.Length != 0 {
		c.Op, c.Function, b.Function = hal.OpDispatch, f.HAL, f
		return true
	}
	return false
}

func dispatchError(f *core.Function, err error) error { return failed("dispatch "+f.Info.Name, err) }

// finishDispatch packs the arguments after the first so many, and checks the dispatch as a whole.
func (b *Builder) finishDispatch(f *core.Function, grid *Grid, args []Arg, packed int) error {
	shared, err := b.pack(f, args, packed, uint64(f.Info.SharedBytes)+uint64(grid.Counts.SharedBytes))
	if err != nil {
		return dispatchError(f, err)
	}
	l := &b.Command.Launch
	l.SharedBytes = uint32(shared) - f.Info.SharedBytes
	if f.Contract != nil {
		if err := b.meetContract(f, grid, args); err != nil {
			return dispatchError(f, err)
		}
	} else if limit := b.Device.Info.Limits.SharedBytes; shared > uint64(limit) {
		return dispatchError(f, fmt.Errorf("%w: the workgroup needs %d bytes of shared memory, %d of them the kernel's own, and the device has %d",
			hal.ErrOutOfRange, shared, f.Info.SharedBytes, limit))
	}
	if f.Typed != nil {
		b.Command.Mistyped = firstMistyped(f.Typed, args) + 1
	}
	if l.Cooperative || f.Info.Cooperative {
		if err := b.checkCooperation(f); err != nil {
			return dispatchError(f, err)
		}
	}
	if isSet := b.setDispatch(f); isSet {
		b.needsScratch = f.Contract != nil && len(f.Contract.Scratch) > 0
		b.isDirect = !b.needsScratch && l.Indirect.Length == 0 && !l.Cooperative
	}
	return nil
}

// pack packs the arguments from i on. It returns shared, the workgroup's shared
// memory, with the arguments' part added.
func (b *Builder) pack(f *core.Function, args []Arg, i int, shared uint64) (uint64, error) {
	fields := f.Plan.Fields
	if len(args) == 1 && args[0].kind() == ArgBlock {
		b.hasRawPointers = true
		return shared, packBlock(b.Command.Data, args[0].bytes())
	}
	if len(args) != len(fields) {
		return 0, fmt.Errorf("%w: %d arguments were given, and the kernel takes %d", hal.ErrInvalidArgument, len(args), len(fields))
	}
	for i = b.packCommon(noBatch, fields, args, i); i < len(args); i = b.packCommon(noBatch, fields, args, i+1) {
		var err error
		if shared, err = b.packArg(f, i, &args[i], shared); err != nil {
			return 0, argumentError(i, &f.Info.Params[i], err)
		}
	}
	if !f.Plan.HasRestrict {
		return shared, nil
	}
	return shared, b.checkNoAlias(b.Accesses)
}

// packCommon is a faster packArg for the commonest arguments: values of 32 or 64
// bits, and buffers other than slots. It packs from argument i on, and returns
// the index of the first that it leaves to packArg, which also reports all errors.
// It makes no calls, and so is twice as fast. The batch is as for [Builder.DispatchIn].
//
//nolint:gocognit // Any part that became a function would be a call.
func (b *Builder) packCommon(batch uint64, fields []core.Field, args []Arg, i int) int {
	if len(fields) != len(args) {
		return i // This spares a bounds check for each argument.
	}
	for ; uint(i) < uint(len(args)); i++ {
		arg, field := &args[i], &fields[i]
		if tag := arg.tag; tag > uint16(ArgRange) || tag < uint16(ArgBuffer) {
			switch {
			case tag == numberTag(4) && field.WordBytes == 4:
				binary.LittleEndian.PutUint32(b.argumentBytes(field.Offset, 4), uint32(arg.low))
			case tag == numberTag(8) && field.WordBytes == 8:
				binary.LittleEndian.PutUint64(b.argumentBytes(field.Offset, 8), arg.low)
			default:
				return i
			}
			continue
		}
		buf := arg.buffer()
		if buf == nil || buf.Memory == nil || !field.TakesAddress {
			return i
		}
		m, offset, length := buf.Memory, buf.Offset, buf.Length
		if arg.tag == uint16(ArgRange) {
			if arg.low > uint64(length) || arg.high > uint64(length)-arg.low {
				return i
			}
			offset, length = offset+int64(arg.low), int64(arg.high)
		}
		// Joined by ||, these two tests would take more instructions.
		if buf.Closed() {
			return i
		}
		if m.Closed() {
			return i
		}
		if !m.ReadyIn.Is(batch) {
			n := len(b.Accesses)
			if m.Device() != b.Device || m.Placement == core.Slot || length == 0 || n == cap(b.Accesses) {
				return i
			}
			b.Accesses = b.Accesses[:n+1]
			access := &b.Accesses[n]
			access.Memory, access.Offset, access.Length = m, offset, length
			access.Mode, access.Align, access.Param = bindingMode(field, buf), 0, int32(i)
			b.AccessibleBy &= m.AccessibleBy
			if m.Placement == core.Transient {
				b.HasUnresolvedAddress = true
				binary.LittleEndian.PutUint64(b.argumentBytes(field.Offset, 8), 0)
				continue
			}
		}
		binary.LittleEndian.PutUint64(b.argumentBytes(field.Offset, 8), m.Base.Address+uint64(offset))
	}
	return i
}

// argumentBytes returns a part of the argument block.
func (b *Builder) argumentBytes(offset uint32, size int) []byte {
	return b.Command.Data[offset : int(offset)+size : int(offset)+size]
}

func (b *Builder) packArg(f *core.Function, index int, arg *Arg, shared uint64) (uint64, error) {
	param, plan := &f.Info.Params[index], &f.Plan.Fields[index]
	if !fits(arg.kind(), param, plan) {
		return 0, fmt.Errorf("%w: the kernel takes a %v parameter of %d bytes, and got %s",
			hal.ErrInvalidArgument, param.Kind, param.Size, argNames[arg.kind()])
	}
	field := b.argumentBytes(param.Offset, int(param.Size))
	clear(field)
	switch arg.kind() {
	case ArgBuffer, ArgRange:
		span, err := b.Span(arg.buffer(), 0)
		if err == nil && arg.kind() == ArgRange {
			span, err = span.Sub(int64(arg.low), int64(arg.high))
		}
		// An empty buffer has no address. Its field stays zero, a null pointer.
		if err == nil && span.Memory.Whole.Length > 0 {
			b.bindParam(index, param.Offset, span, bindingMode(plan, arg.buffer()))
		}
		return shared, err
	case ArgPointer:
		if arg.low != 0 {
			b.hasRawPointers = true
		}
		binary.LittleEndian.PutUint64(field, arg.low)
		return shared, nil
	case ArgShared:
		return packShared(field, param, arg.low, shared)
	case ArgScalar:
		return shared, b.packScalar(index, param, arg)
	}
	return shared, packValue(field, arg)
}

// bindParam gives s to the parameter with that index and offset.
func (b *Builder) bindParam(index int, offset uint32, s core.Span, mode Mode) {
	b.Use(s, mode)
	b.Accesses[len(b.Accesses)-1].Param = int32(index)
	if s.Memory.Placement == core.Fixed {
		b.putAddress(offset, s)
	}
}

// PutAddress puts into a dispatch's Data the address of an argument whose memory now has one.
func (b *Builder) PutAddress(a *Access) { b.putAddress(b.Function.Plan.Fields[a.Param].Offset, a.Span) }

func (b *Builder) putAddress(offset uint32, s core.Span) {
	binary.LittleEndian.PutUint64(b.argumentBytes(offset, 8), s.Memory.Base.Address+uint64(s.Offset))
}

// firstArgument returns the index of the first access that is an argument of the dispatch.
// The others follow in the order of the parameters.
func (b *Builder) firstArgument() int {
	if b.Command.Launch.Indirect.Length != 0 {
		return 1
	}
	return 0
}

// ListBindings gives a dispatch the Bindings that a driver's general path needs.
func (b *Builder) ListBindings() {
	first, c := b.firstArgument(), &b.Command
	c.Bindings = slices.Grow(c.Bindings[:0], len(b.Accesses))[:len(b.Accesses)-first]
	for i := range c.Bindings {
		access := &b.Accesses[first+i]
		c.Bindings[i].Param = int(access.Param)
		pointAt(&c.Bindings[i].Range, access.Span, first+i)
	}
}

func argumentError(index int, p *hal.Param, err error) error {
	return fmt.Errorf("argument %d%s: %w", index, describe(p), err)
}

func describe(p *hal.Param) string {
	if p.Name == "" || p.Type == "" {
		if p.Name+p.Type == "" {
			return ""
		}
		return " (" + p.Type + p.Name + ")"
	}
	return " (" + p.Type + " " + p.Name + ")"
}

func fits(arg ArgKind, p *hal.Param, field *core.Field) bool {
	switch arg {
	case ArgNumber, ArgBytes, ArgScalar:
		return p.Kind == hal.ParamValue || p.Kind == hal.ParamUntyped
	case ArgBuffer, ArgRange, ArgPointer:
		return field.TakesAddress
	case ArgShared:
		return p.Kind == hal.ParamShared && p.Size >= 4
	}
	return false
}

func packBlock(block, data []byte) error {
	// C pads a struct to its alignment, so the data may be a little longer than the arguments.
	const mostPadding = 15
	if len(data) < len(block) || len(data) > len(block)+mostPadding {
		return fmt.Errorf("%w: the raw block has %d bytes, and the kernel's own arguments take %d", hal.ErrInvalidArgument, len(data), len(block))
	}
	copy(block, data)
	return nil
}

func packValue(field []byte, arg *Arg) error {
	var words [16]byte
	value := words[:arg.size()]
	if arg.kind() == ArgBytes {
		value = arg.bytes()
	} else {
		binary.LittleEndian.PutUint64(words[:], arg.low)
		binary.LittleEndian.PutUint64(words[8:], arg.high)
	}
	if len(value) != len(field) {
		return fmt.Errorf("%w: the kernel takes %d bytes, and the value has %d", hal.ErrInvalidArgument, len(field), len(value))
	}
	copy(field, value)
	return nil
}

// packShared places size bytes of shared memory after the used ones.
func packShared(field []byte, p *hal.Param, size, used uint64) (uint64, error) {
	if size >= 1<<32 {
		return 0, fmt.Errorf("%w: %d bytes of shared memory", hal.ErrOutOfRange, int64(size))
	}
	align := uint64(p.Align)
	if align == 0 {
		align = sharedAlign
	}
	start := (used + align - 1) / align * align
	binary.LittleEndian.PutUint32(field, uint32(start))
	return start + size, nil
}

func bindingMode(p *core.Field, buf *core.Buffer) (mode Mode) {
	if !p.ReadOnly && !buf.ReadOnly {
		mode = Write
	}
	if p.Restrict {
		mode |= NoAlias
	}
	return mode
}
