package hazard

import (
	"slices"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// Inst is an instruction, with what the rules need to know of it.
type Inst struct {
	PC    uint64
	Words []uint32

	Op     *optable.Operation
	traits *chip.HazardTraits
	class  class
	uses   []decode.Use
	wait   decode.Wait
	passes int // of an MFMA
}

// class is a set of the properties by which the rules tell instructions apart.
type class uint32

const (
	// An instruction has one of these units.
	salu  class = 1 << iota
	valu        // vector arithmetic, apart from MFMA
	xdl         // an MFMA of narrow types, or on gfx90a of f32
	sgemm       // one of f32
	dgemm       // one of f64
	smem        // a scalar access, or a message
	lds
	vmem

	flat          // it may go to LDS or to vector memory
	store         // it goes to vector memory, and nothing returns
	wideStore     // it reads its data late
	dpp           // it has a DPP word
	trans         // a transcendental function
	dot           // a dot product
	wmma          // RDNA's matrix product
	shiftsResult  // the result goes to an upper part of its register
	laneAccess    // v_readlane, v_readfirstlane or v_writelane
	permlane      // v_permlane in any form
	readsZeroFlag // VCCZ or EXECZ is a source
	readsM0Early  // M0 is not forwarded to it

	mfma   = xdl | sgemm | dgemm
	memory = lds | vmem
)

// is reports whether the instruction has any of the properties.
func (in *Inst) is(c class) bool { return in.class&c != 0 }

// firstHardwareRegister gives the registers of s_setreg numbers after all others, so that the rules can treat them alike.
const firstHardwareRegister = decode.A0 + 512

func newInst(d *decode.Decoder, in *decode.Inst, lanes int, pc uint64, words []uint32) *Inst {
	traits := &d.ISA().HazardTraits
	i := &Inst{PC: pc, Words: words, Op: in.Op, traits: traits, wait: d.Wait(in)}
	i.uses = slices.DeleteFunc(d.Operands(in, lanes), func(u decode.Use) bool {
		return u.Indexed || u.Place == decode.Kept || u.First == decode.SCC
	})
	switch {
	case in.Format.IsScalar():
		i.classifyScalar(in)
	case in.Op.Has(optable.MFMA):
		i.class, i.passes = classifyMFMA(traits, in)
	case in.Format < decode.DS:
		i.classifyVector(in)
	default:
		i.classifyMemory(in)
	}
	if i.is(dpp | laneAccess | permlane | mfma) { // these read EXEC sooner than the others
		i.imply(decode.ReadsData, decode.Exec)
	}
	return i
}

func (in *Inst) imply(role decode.Role, register decode.Operand) {
	in.uses = append(in.uses, decode.Use{First: register, Count: 1, Role: role, Place: decode.Implied, Bytes: decode.AllBytes})
}

func (in *Inst) classifyScalar(decoded *decode.Inst) {
	in.class = salu
	if decoded.Format == decode.SMEM || in.Op.Has(optable.Message) {
		in.class = smem
	}
	switch register := firstHardwareRegister + decode.Operand(decoded.Imm&63); in.Op.Name {
	case "s_get_barrier_state":
		in.class = smem
	case "s_sendmsg", "s_movrel_b32", "s_movrel_b64":
		in.class |= readsM0Early
	case "s_getreg_b32":
		in.imply(decode.ReadsData, register)
	case "s_setreg_b32":
		in.imply(decode.Writes, register)
	}
}

var vectorClasses = map[string]class{
	"dot": dot, "wmma": wmma,
	"v_readlane_b32": laneAccess, "v_readfirstlane_b32": laneAccess, "v_writelane_b32": laneAccess,
	"v_permlane16_b32": permlane, "v_permlane16_var_b32": permlane,
	"v_permlane16_swap_b32": permlane, "v_permlane32_swap_b32": permlane,
}

func (in *Inst) classifyVector(decoded *decode.Inst) {
	in.class = valu | vectorClasses[in.Op.Name]
	in.mark(dpp, decoded.DPP != nil)
	in.mark(trans, in.Op.Has(optable.Transcendental))
	in.mark(readsZeroFlag, slices.Contains(decoded.Src[:], decode.VCCZ) || slices.Contains(decoded.Src[:], decode.ExecZ))
	if s := decoded.SDWA; s != nil {
		in.mark(shiftsResult, s.Dst != 0 && s.Dst != decode.Word0 && s.Dst != decode.Dword)
	} else if decoded.Format == decode.VOP3 {
		in.mark(shiftsResult, slices.ContainsFunc(in.uses, func(u decode.Use) bool { return u.Place == decode.InDst && u.Bytes&1 == 0 }))
	}
}

func (in *Inst) classifyMemory(decoded *decode.Inst) {
	// The manuals leave out a buffer's load to LDS, and AMD's own kernels do not wait before one.
	in.mark(readsM0Early, in.Op.Has(optable.ToLDS|optable.ByLane) || decoded.ToLDS && decoded.Format != decode.MUBUF)
	if decoded.Format == decode.DS {
		in.mark(lds, in.Op.Name != "nop" && !decoded.GDS)
		in.mark(readsM0Early, decoded.GDS)
		return
	}
	in.class |= vmem
	in.mark(flat, decoded.Format == decode.FLAT)
	returns := slices.ContainsFunc(in.uses, func(u decode.Use) bool { return u.Role == decode.Writes })
	in.mark(store, !returns && in.Op.Name != "load" && in.Op.Name != "load_format" && in.Op.Name != "invalidate")
	wide := slices.ContainsFunc(in.uses, func(u decode.Use) bool { return u.Place == decode.InSrc0 && u.Count > 2 })
	in.mark(wideStore, wide && !decoded.SOffset.IsScalar())
}

func (in *Inst) mark(c class, has bool) {
	if has {
		in.class |= c
	}
}

// shared returns the first register that two uses have in common, if they have any bytes of one.
func shared(a, b *decode.Use) (decode.Operand, bool) {
	first := max(a.First, b.First)
	return first, first < min(end(a), end(b)) && a.Bytes&b.Bytes != 0
}

func end(u *decode.Use) decode.Operand { return u.First + decode.Operand(u.Count) }

// overwrites reports whether the instruction writes all that u names.
func (in *Inst) overwrites(u *decode.Use) bool {
	return slices.ContainsFunc(in.uses, func(w decode.Use) bool {
		return w.Role == decode.Writes && w.First <= u.First && end(u) <= end(&w) && u.Bytes&^w.Bytes == 0
	})
}
