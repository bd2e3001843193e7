package encode

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

const (
	pointerBytes = 8
	// sharedAlign suits any scalar or common vector, where a kernel does not say.
	sharedAlign = 16
)

// Dispatch builds a dispatch.
func (b *Builder) Dispatch(f *core.Function, grid *Grid, args []Arg) error {
	if f == nil || f.Executable == nil {
		return fmt.Errorf("dispatch: %w: the function is nil", hal.ErrInvalidArgument)
	}
	if e := &f.Executable.Resource; e.Device() != b.Device || e.Closed() {
		return dispatchError(f, b.Device.Owns(e))
	}
	if err := b.launch(&f.Info, grid); err != nil {
		return dispatchError(f, err)
	}
	shared, err := b.pack(&f.Info, args, uint64(f.Info.SharedBytes)+uint64(grid.Counts.SharedBytes))
	if err != nil {
		return dispatchError(f, err)
	}
	c := &b.Command
	c.Launch.SharedBytes = uint32(shared) - f.Info.SharedBytes
	if f.Contract != nil {
		if err := b.meetContract(f, grid, args); err != nil {
			return dispatchError(f, err)
		}
	} else if limit := b.Device.Info.Limits.SharedBytes; shared > uint64(limit) {
		return dispatchError(f, fmt.Errorf("%w: the workgroup needs %d bytes of shared memory, %d of them the kernel's own, and the device has %d",
			hal.ErrOutOfRange, shared, f.Info.SharedBytes, limit))
	}
	if groups := &c.Launch.Groups; c.Launch.Indirect.Length != 0 || groups[0] != 0 && groups[1] != 0 && groups[2] != 0 {
		c.Op, c.Function, b.Function = hal.OpDispatch, f.HAL, f
	}
	return nil
}

func dispatchError(f *core.Function, err error) error { return failed("dispatch "+f.Info.Name, err) }

// pack builds the argument block and the bindings. It returns shared, the
// workgroup's shared memory, with the arguments' part added.
func (b *Builder) pack(f *hal.FunctionInfo, args []Arg, shared uint64) (uint64, error) {
	c := &b.Command
	if cap(c.Data) < int(f.ArgumentBytes) || min(cap(c.Bindings), cap(b.Accesses)-len(b.Accesses)) < len(args) {
		c.Data, c.Bindings = slices.Grow(c.Data, int(f.ArgumentBytes)), slices.Grow(c.Bindings, len(args))
		b.Accesses = slices.Grow(b.Accesses, len(args))
	}
	c.Data = c.Data[:f.ArgumentBytes]
	if len(args) == 1 && args[0].kind() == ArgBlock {
		b.modes |= rawPointers
		return shared, packBlock(c.Data, args[0].bytes())
	}
	if len(args) != len(f.Params) {
		return 0, fmt.Errorf("%w: %d arguments were given, and the kernel takes %d", hal.ErrInvalidArgument, len(args), len(f.Params))
	}
	clear(c.Data)
	for i := b.packCommon(f.Params, args, 0); i < len(args); i = b.packCommon(f.Params, args, i+1) {
		var err error
		if shared, err = b.packArg(i, &f.Params[i], &args[i], shared); err != nil {
			return 0, argumentError(i, &f.Params[i], err)
		}
	}
	if b.modes&NoAlias == 0 {
		return shared, nil
	}
	return shared, b.checkNoAlias(b.Accesses)
}

// packCommon is a faster packArg for the commonest arguments: values of 32 or 64
// bits, and buffers with a fixed address. It packs from argument i on, and returns
// the index of the first that it leaves to packArg, which also reports all errors.
// It makes no calls, and so is twice as fast.
func (b *Builder) packCommon(params []hal.Param, args []Arg, i int) int {
	params = params[:len(args)] // This spares a bounds check for each argument.
	for c := &b.Command; uint(i) < uint(len(args)); i++ {
		arg, param := &args[i], &params[i]
		if param.Kind == hal.ParamValue {
			switch {
			case param.Size == 4 && arg.tag == numberTag(4):
				binary.LittleEndian.PutUint32(c.Data[param.Offset:], uint32(arg.low))
			case param.Size == 8 && arg.tag == numberTag(8):
				binary.LittleEndian.PutUint64(c.Data[param.Offset:], arg.low)
			default:
				return i
			}
			continue
		}
		if arg.kind() != ArgBuffer && arg.kind() != ArgRange || !takesAddress(param) {
			return i
		}
		buf := arg.buffer()
		if !buf.IsOpenOn(b.Device) {
			return i
		}
		m, offset, length := buf.Memory, buf.Offset, buf.Length
		if arg.kind() == ArgRange {
			if arg.low > uint64(length) || arg.high > uint64(length)-arg.low {
				return i
			}
			offset, length = offset+int64(arg.low), int64(arg.high)
		}
		if m.Placement != core.Fixed || length == 0 {
			return i
		}
		mode := bindingMode(param, buf)
		b.AccessibleBy &= m.AccessibleBy
		b.modes |= mode
		*extend(&b.Accesses) = Access{Span: core.Span{Memory: m, Offset: offset, Length: length}, Mode: mode}
		binding := extend(&c.Bindings)
		binding.Param, binding.Range.Length = i, length
		binding.Range.Address, binding.Range.Offset, binding.Range.Buffer = m.Base.Address+uint64(offset), m.Base.Offset+offset, m.Base.Buffer
	}
	return i
}

// extend lengthens a slice that has room by one element, and returns that.
func extend[T Access | hal.Binding](s *[]T) *T {
	n := len(*s)
	*s = (*s)[:n+1]
	return &(*s)[n]
}

func (b *Builder) packArg(index int, param *hal.Param, arg *Arg, shared uint64) (uint64, error) {
	if !fits(arg.kind(), param) {
		return 0, fmt.Errorf("%w: the kernel takes a %v parameter of %d bytes, and got %s",
			hal.ErrInvalidArgument, param.Kind, param.Size, argNames[arg.kind()])
	}
	field := b.Command.Data[param.Offset : param.Offset+param.Size]
	switch arg.kind() {
	case ArgBuffer, ArgRange:
		span, err := b.Span(arg.buffer(), 0)
		if err == nil && arg.kind() == ArgRange {
			span, err = span.Sub(int64(arg.low), int64(arg.high))
		}
		// An empty buffer has no address. Its field stays zero, a null pointer.
		if err == nil && span.Memory.Whole.Length > 0 {
			c := &b.Command
			c.Bindings = append(c.Bindings, hal.Binding{Param: index})
			b.useAs(&c.Bindings[len(c.Bindings)-1].Range, span, bindingMode(param, arg.buffer()))
		}
		return shared, err
	case ArgPointer:
		if arg.low != 0 {
			b.modes |= rawPointers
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

func fits(arg ArgKind, p *hal.Param) bool {
	switch arg {
	case ArgNumber, ArgBytes, ArgScalar:
		return p.Kind == hal.ParamValue || p.Kind == hal.ParamUntyped
	case ArgBuffer, ArgRange, ArgPointer:
		return takesAddress(p)
	case ArgShared:
		return p.Kind == hal.ParamShared && p.Size >= 4
	}
	return false
}

func takesAddress(p *hal.Param) bool {
	return (p.Kind == hal.ParamBuffer || p.Kind == hal.ParamUntyped) && p.Size == pointerBytes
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

func bindingMode(p *hal.Param, buf *core.Buffer) (mode Mode) {
	if !p.ReadOnly && !buf.ReadOnly {
		mode = Write
	}
	if p.Restrict {
		mode |= NoAlias
	}
	return mode
}
