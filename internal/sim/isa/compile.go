package isa

import (
	"errors"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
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
	isa       *chip.ISA
	lanes     int
	pc        uint64 // of the current instruction
	endsBlock bool
	err       error // why the current instruction cannot run
}

func (c *compiler) compile(in *decode.Inst) (step, error) {
	var run step
	name := canonicalName(in.Name)
	switch in.Format {
	case decode.SOP1, decode.SOP2, decode.SOPC, decode.SOPK, decode.SOPP:
		run = c.control(name, in)
		if run == nil {
			run = c.scalar(name, in)
		}
	case decode.VOP1, decode.VOP2, decode.VOPC, decode.VOP3, decode.VOP3P, decode.VOPD:
		run = c.vector(name, in)
	case decode.SMEM:
		run = c.scalarMemory(in)
	case decode.DS:
		run = c.dataShare(in)
	case decode.FLAT, decode.GLOBAL, decode.SCRATCH:
		run = c.flatMemory(in)
	case decode.MUBUF:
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

// aliases gives each operation one name, the gfx9 name under which it is implemented.
// It undoes gfx11's renaming, and turns forms with an implied operand, such as v_fmac,
// into the general form. The entry for smfmac keeps that name from matching fmac.
var aliases = strings.NewReplacer(
	"_dual_", "_", "_nc_", "_", "dx9_zero", "legacy", "pk_rtz", "pkrtz", "pk_norm", "pknorm",
	"and_not1", "andn2", "or_not1", "orn2", "and_not0", "andn1", "or_not0", "orn1",
	"add_co_ci", "addc_co", "sub_co_ci", "subb_co", "subrev_co_ci", "subbrev_co",
	"smfmac_", "smfmac_", "fmac_", "fma_", "fmamk_", "fma_", "fmaak_", "fma_", "mac_", "mad_", "madmk_", "mad_", "madak_", "mad_",
	"legacy_f16", "f16", "legacy_u16", "u16", "legacy_i16", "i16", "exp_legacy", "exp", "log_legacy", "log",
	"dot2acc", "dot2", "dot2c", "dot2", "dot4c", "dot4", "dot8c", "dot8", "rcp_iflag", "rcp",
	"cvt_nearest", "cvt_rpi", "cvt_floor", "cvt_flr",
	"v_clz_i32", "v_ffbh", "v_ctz_i32", "v_ffbl", "v_cls", "v_ffbh",
	"s_clz_i32_u", "s_flbit_i32_b", "s_ctz", "s_ff1", "s_cls", "s_flbit",
	"accvgpr_read", "mov", "accvgpr_write", "mov", "accvgpr_mov", "mov",
)

func canonicalName(name string) string { return aliases.Replace(name) }
