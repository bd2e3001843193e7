package encode

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/core"
)

// ArgKind says what an [Arg] holds.
type ArgKind uint8

// The kinds of argument.
const (
	// ArgNumber is Size bytes of Low and High.
	ArgNumber ArgKind = iota + 1
	// ArgBytes is Data.
	ArgBytes
	// ArgBlock is Data, for all parameters together.
	ArgBlock
	// ArgBuffer is all of Buffer.
	ArgBuffer
	// ArgRange is High bytes at offset Low of Buffer.
	ArgRange
	// ArgPointer is the address Low.
	ArgPointer
	// ArgShared is Low bytes of workgroup-shared memory.
	ArgShared
)

var argNames = [...]string{
	"an empty Arg", "a value", "a value", "a raw block, which must be the only argument",
	"a buffer", "a buffer", "a pointer", "shared memory",
}

// Arg is a kernel argument, as the caller gave it.
type Arg struct {
	Kind      ArgKind
	Size      uint8
	Low, High uint64
	Buffer    *core.Buffer
	Data      []byte
}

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
	shared, err := b.pack(&f.Info, args, uint64(f.Info.SharedBytes)+uint64(grid.SharedBytes))
	if err != nil {
		return err
	}
	if limit := b.Device.Info.Limits.SharedBytes; shared > uint64(limit) {
		return fmt.Errorf("%w: the workgroup needs %d bytes of shared memory, %d of them the kernel's own, and the device has %d",
			hal.ErrOutOfRange, shared, f.Info.SharedBytes, limit)
	}
	c := &b.Command
	c.Launch.SharedBytes = uint32(shared) - f.Info.SharedBytes
	if groups := &c.Launch.Groups; grid.IsIndirect || groups[0] != 0 && groups[1] != 0 && groups[2] != 0 {
		c.Op, c.Function, b.Function = hal.OpDispatch, f.HAL, f
	}
	return nil
}

// pack builds the argument block and the bindings. It returns shared, the
// workgroup's shared memory, with the arguments' part added.
func (b *Builder) pack(f *hal.FunctionInfo, args []Arg, shared uint64) (uint64, error) {
	block := slices.Grow(b.Command.Data, int(f.ArgumentBytes))[:f.ArgumentBytes]
	b.Command.Data = block
	if len(args) == 1 && args[0].Kind == ArgBlock {
		return shared, packBlock(block, args[0].Data)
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
		var err error
		// The first two cases are nearly all arguments, so they come before the general rules.
		switch {
		case arg.Kind == ArgBuffer && param.Kind == hal.ParamBuffer && param.Size == pointerBytes && arg.Buffer.IsOpenOn(b.Device):
			b.bind(i, param, arg.Buffer.Span, arg.Buffer.ReadOnly)
		case arg.Kind == ArgNumber && param.Kind == hal.ParamValue && param.Size == 4 && arg.Size == 4:
			binary.LittleEndian.PutUint32(block[param.Offset:], uint32(arg.Low))
		default:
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
	if !fits(arg.Kind, param) {
		return 0, fmt.Errorf("%w: the kernel takes a %v parameter of %d bytes, and got %s",
			hal.ErrInvalidArgument, param.Kind, param.Size, argNames[arg.Kind])
	}
	field := b.Command.Data[param.Offset : param.Offset+param.Size]
	switch arg.Kind {
	case ArgBuffer, ArgRange:
		span, err := b.Span(arg.Buffer, 0)
		if err == nil && arg.Kind == ArgRange {
			span, err = span.Sub(int64(arg.Low), int64(arg.High))
		}
		if err == nil {
			b.bind(index, param, span, arg.Buffer.ReadOnly)
		}
		return shared, err
	case ArgPointer:
		binary.LittleEndian.PutUint64(field, arg.Low)
		return shared, nil
	case ArgShared:
		return packShared(field, param, arg.Low, shared)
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
		return (p.Kind == hal.ParamBuffer || p.Kind == hal.ParamUntyped) && p.Size == pointerBytes
	case ArgShared:
		return p.Kind == hal.ParamShared && p.Size >= 4
	}
	return false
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
	size := int(arg.Size) + len(arg.Data)
	switch {
	case size != len(field):
		return fmt.Errorf("%w: the kernel takes %d bytes, and the value has %d", hal.ErrInvalidArgument, len(field), size)
	case arg.Kind == ArgBytes:
		copy(field, arg.Data)
	default:
		var words [16]byte
		binary.LittleEndian.PutUint64(words[:], arg.Low)
		binary.LittleEndian.PutUint64(words[8:], arg.High)
		copy(field, words[:])
	}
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
