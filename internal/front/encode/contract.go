package encode

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// meetContract checks a packed dispatch against its kernel's contract, and adds what
// that asks for. Only the scratch memory is left to bind.
func (b *Builder) meetContract(f *core.Function, grid *Grid, args []Arg) error {
	c, contract := &b.Command, f.Contract
	if asked := grid.Counts.SharedBytes; asked != 0 && asked != contract.SharedBytes {
		return fmt.Errorf("%w: the launch asks for %d bytes of shared memory, and the kernel was compiled for %d; leave it out",
			hal.ErrInvalidArgument, asked, contract.SharedBytes)
	}
	if err := checkScratch(contract, &c.Launch); err != nil {
		return err
	}
	accesses := b.Accesses[b.firstArgument():]
	for i, assumed := range contract.Assumptions {
		param := &f.Info.Params[i]
		var err error
		if len(accesses) > 0 && int(accesses[0].Param) == i {
			err = checkBuffer(&accesses[0], assumed)
			accesses = accesses[1:]
		} else if assumed.Divisor > 1 {
			// A scalar slot is zero here. Each execution checks its own value.
			var word [8]byte
			size := copy(word[:], c.Data[param.Offset:][:param.Size])
			err = checkDivisor(binary.LittleEndian.Uint64(word[:]), size, assumed.Divisor)
		}
		if param.Element != 0 && i < len(args) { // A raw block is one argument.
			err = cmp.Or(checkElement(&args[i], param), err)
		}
		if err != nil {
			return argumentError(i, param, err)
		}
	}
	c.Launch.SharedBytes, c.Launch.Cooperative = contract.SharedBytes, c.Launch.Cooperative || f.Info.Cooperative
	c.Data = append(c.Data, make([]byte, int(contract.ArgumentBytes)-len(c.Data))...)
	return nil
}

func checkBuffer(a *Access, assumed core.Assumption) error {
	if assumed.MaxBytes != 0 && a.Length > assumed.MaxBytes {
		return fmt.Errorf("%w: the kernel was compiled for a buffer of up to %d bytes, and this has %d", hal.ErrOutOfRange, assumed.MaxBytes, a.Length)
	}
	// The lowest bit of the divisor is an alignment. An access cannot record more than 128.
	a.Align = uint8(min(assumed.Divisor&-assumed.Divisor, 128))
	if err := a.checkAlignment(); err != nil {
		return fmt.Errorf("%w, as the kernel was compiled to assume", err)
	}
	return nil
}

// checkDivisor checks the signed integer in the lowest size bytes of word.
func checkDivisor(word uint64, size int, divisor uint32) error {
	unused := 64 - 8*size
	if value := int64(word) << unused >> unused; value%int64(divisor) != 0 {
		return fmt.Errorf("%w: the kernel was compiled for a multiple of %d, and got %d", hal.ErrInvalidArgument, divisor, value)
	}
	return nil
}

func checkElement(arg *Arg, param *hal.Param) error {
	want := param.Element
	// Triton has no types of under 8 bits, and takes them, and unusual FP8, as bytes.
	if got := arg.element(); got != 0 && !got.Matches(want) && (want != hal.Signless8 || got.Bits() > 8) {
		return fmt.Errorf("%w: the kernel takes %s, and the tensor is of %v", hal.ErrInvalidArgument, param.Type, got)
	}
	// Narrower floats are integers to Go.
	if arg.kind() != ArgNumber && arg.kind() != ArgScalar || want.Bits() < 32 || arg.isFloat() == want.IsFloat() {
		return nil
	}
	return fmt.Errorf("%w: the kernel takes %s, and the value is %s", hal.ErrInvalidArgument, param.Type, arg.numberKind())
}

// firstMistyped returns the index of the first number that f does not accept, or -1.
func firstMistyped(f hal.TypedFunction, args []Arg) int {
	for i := range args {
		// Narrower floats are integers to Go.
		arg := &args[i]
		if isNumber := arg.kind() == ArgNumber || arg.kind() == ArgScalar; isNumber && arg.size() >= 4 && !f.Accepts(i, arg.isFloat()) {
			return i
		}
	}
	return -1
}
