package vm

import (
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
)

var errDivideByZero = fmt.Errorf("%w: the program divides by zero", hal.ErrInvalidArgument)

func truth(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// spareBits returns how many bits of a word lie above a value of type s.
func spareBits(s bytecode.Scalar) int { return (64 - 8*s.Size()) & 63 }

func signExtend(word uint64, s bytecode.Scalar) int64 {
	n := spareBits(s)
	return int64(word) << n >> n
}

func zeroExtend(word uint64, s bytecode.Scalar) uint64 {
	n := spareBits(s)
	return word << n >> n
}

// shiftCount takes a count modulo the width of s, as IREE does. Go would shift all the bits out.
func shiftCount(count uint64, s bytecode.Scalar) uint64 { return count & uint64(8*s.Size()-1) }

// divide gives a quotient or a remainder. The least number divided by -1 wraps around.
func divide(f *frame, in *bytecode.Instruction) (uint64, error) {
	if f.unsigned(in, 1) == 0 {
		return 0, errDivideByZero
	}
	switch in.Op {
	case bytecode.DivS:
		return uint64(f.signed(in, 0) / f.signed(in, 1)), nil
	case bytecode.RemS:
		return uint64(f.signed(in, 0) % f.signed(in, 1)), nil
	case bytecode.DivU:
		return f.unsigned(in, 0) / f.unsigned(in, 1), nil
	}
	return f.unsigned(in, 0) % f.unsigned(in, 1), nil
}

// load reads a value of type s from the start of memory.
func load(memory []byte, s bytecode.Scalar) uint64 {
	switch s.Size() {
	case 1:
		return uint64(memory[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(memory))
	case 4:
		return uint64(binary.LittleEndian.Uint32(memory))
	}
	return binary.LittleEndian.Uint64(memory)
}

// store writes a value of type s to the start of memory.
func store(memory []byte, s bytecode.Scalar, word uint64) {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], word)
	copy(memory, b[:s.Size()])
}
