package isa

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

var (
	errUnsupported = errors.New("the virtual GPU does not implement this instruction")
	errModifier    = errors.New("the virtual GPU does not implement this modifier")
	errOperand     = errors.New("invalid operand")
)

// compiler turns the instructions of one block into steps. Its methods return nil
// for an instruction that they do not know, and call refuse for one that is invalid.
type compiler struct {
	chip      *chip.Chip
	isa       *chip.ISA
	lanes     int
	checks    access.Checks
	pc        uint64 // of the current instruction
	endsBlock bool
	spins     bool  // the current instruction waits for memory to change; known only if races are checked
	err       error // why the current instruction cannot run

	// loopPart tells of the load or the compare-and-swap at an address. It may be nil.
	loopPart func(pc uint64) loopPart

	program *avx2.Program // the block's
	// stepsOnly keeps ops out of the steps themselves, so that a test can compare the two.
	stepsOnly bool
	plain     plain // the current instruction's ops, if it has any
}

func newCompiler(c *chip.Chip, lanes int) *compiler {
	return &compiler{chip: c, isa: c.ISA, lanes: lanes, program: new(avx2.Program)}
}

func (c *compiler) compile(in *decode.Inst) (step, error) {
	var run step
	name := in.Op.Name
	c.plain = nil
	if in.Op.Reason != "" {
		return nil, fmt.Errorf("%w: %s", errUnsupported, in.Op.Reason)
	} else if name == "" {
		return nil, errUnsupported
	}
	switch in.Format {
	case decode.SOP1, decode.SOP2, decode.SOPC, decode.SOPK, decode.SOPP:
		run = c.control(name, in)
		if run == nil {
			run = c.scalar(name, in)
		}
	case decode.VOP1, decode.VOP2, decode.VOPC, decode.VOP3, decode.VOP3P, decode.VOP3PX2, decode.VOPD:
		run = c.vector(name, in)
	case decode.SMEM:
		run = c.scalarMemory(in)
	case decode.DS:
		run = c.dataShare(in)
	case decode.FLAT, decode.GLOBAL, decode.SCRATCH:
		run = c.flatMemory(in)
	case decode.MUBUF, decode.MTBUF:
		run = c.bufferMemory(in)
	}
	if run == nil {
		c.refuse(errUnsupported)
	}
	return run, c.err
}

// refuse marks the current instruction as illegal. The first reason is kept.
func (c *compiler) refuse(err error) {
	if c.err == nil {
		c.err = err
	}
}

// register returns o, and refuses the instruction unless that is a vector register.
func (c *compiler) register(o decode.Operand) decode.Operand {
	if !o.IsVector() {
		c.refuse(errOperand)
	}
	return o
}

func nothing(*wave) {}
