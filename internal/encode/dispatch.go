package encode

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/core"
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
	if err := b.dispatch(f, grid, args); err != nil {
		return fmt.Errorf("dispatch %s: %w", f.Info.Name, err)
	}
	return nil
}

func (b *Builder) dispatch(f *core.Function, grid *Grid, args []Arg) error {
	if e := &f.Executable.Resource; e.Device() != b.Device || e.Closed() {
		return b.Device.Owns(e)
	}
	if err := b.launch(&f.Info, grid); err != nil {
		return err
	}
	shared, err := b.pack(&f.Info, args, uint64(f.Info.SharedBytes)+uint64(grid.Counts.SharedBytes))
	if err != nil {
		return err
	}
	if limit := b.Device.Info.Limits.SharedBytes; shared > uint64(limit) {
		return fmt.Errorf("%w: the workgroup needs %d bytes of shared memory, %d of them the kernel's own, and the device has %d",
			hal.ErrOutOfRange, shared, f.Info.SharedBytes, limit)
	}
	c := &b.Command
	c.Launch.SharedBytes = uint32(shared) - f.Info.SharedBytes
	if groups := &c.Launch.Groups; c.Launch.Indirect.Length != 0 || groups[0] != 0 && groups[1] != 0 && groups[2] != 0 {
		c.Op, c.Function, b.Function = hal.OpDispatch, f.HAL, f
	}
	return nil
}

// pack builds the argument block and the bindings. It returns shared, the
// workgroup's shared memory, with the arguments' part added.
func (b *Builder) pack(f *hal.FunctionInfo, args []Arg, shared uint64) (uint64, error) {
	block := slices.Grow(b.Command.Data, int(f.ArgumentBytes))[:f.ArgumentBytes]
	b.Command.Data = block
	if len(args) == 1 && args[0].kind() == ArgBlock {
		return shared, packBlock(block, args[0].bytes())
	}
	if len(args) != len(f.Params) {
		return 0, fmt.Errorf("%w: %d arguments were given, and the kernel takes %d", hal.ErrInvalidArgument, len(args), len(f.Params))
	}
	clear(block)
	b.Command.Bindings = slices.Grow(b.Command.Bindings, len(args))
	restricted := false
	for i := range args {
		arg, param := &args[i], &f.Params[i]
		restricted = restricted || param.Restrict
		// The first two cases are nearly all arguments, so they come before the general rules.
		switch {
		case arg.kind() == ArgBuffer && takesAddress(param) && arg.buffer().IsOpenOn(b.Device):
			b.bind(i, param, arg.buffer().Span, arg.buffer().ReadOnly)
		case arg.tag == numberTag(4) && param.Kind == hal.ParamValue && param.Size == 4:
			binary.LittleEndian.PutUint32(block[param.Offset:], uint32(arg.low))
		default:
			var err error
			if shared, err = b.packArg(i, param, arg, shared); err != nil {
				return 0, fmt.Errorf("argument %d%s: %w", i, describe(param), err)
			}
		}
	}
	if restricted {
		return shared, checkAlone(b.Accesses)
	}
	return shared, nil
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
		if err == nil {
			b.bind(index, param, span, arg.buffer().ReadOnly)
		}
		return shared, err
	case ArgPointer:
		binary.LittleEndian.PutUint64(field, arg.low)
		return shared, nil
	case ArgShared:
		return packShared(field, param, arg.low, shared)
	}
	return shared, packValue(field, arg)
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
	case ArgNumber, ArgBytes:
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
	// C pads a struct to its alignment, and that tail is no argument.
	const mostPadding = 15
	if len(data) < len(block) || len(data) > len(block)+mostPadding {
		return fmt.Errorf("%w: the raw block has %d bytes, and the kernel's own arguments take %d", hal.ErrInvalidArgument, len(data), len(block))
	}
	copy(block, data)
	return nil
}

func packValue(field []byte, arg *Arg) error {
	var words [16]byte
	value := words[:arg.tag>>8]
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

func (b *Builder) bind(index int, p *hal.Param, span core.Span, readOnly bool) {
	// An empty buffer has no address, so the kernel gets the block's null.
	if span.Memory.Whole.Length == 0 {
		return
	}
	var mode Mode
	if !p.ReadOnly && !readOnly {
		mode = Write
	}
	if p.Restrict {
		mode |= Alone
	}
	c, count := &b.Command, len(b.Command.Bindings)
	c.Bindings = c.Bindings[:count+1]
	c.Bindings[count].Param = index
	b.useAs(&c.Bindings[count].Range, span, mode)
}
