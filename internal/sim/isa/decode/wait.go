package decode

import (
	"math"

	"github.com/gohal/gohal/internal/amd/chip"
)

// Wait is what an instruction waits for.
type Wait struct {
	// It goes on when at most so many accesses are in flight: loads from vector memory,
	// accesses to LDS, and scalar ones. Each is NoLimit if it does not wait for that kind.
	Vector, LDS, Scalar int
	// Arithmetic is set if it waits for all results of the vector ALU.
	Arithmetic bool
	// States is how many wait states it adds to the one that any instruction is.
	States int
}

// NoLimit is more accesses than can be in flight.
const NoLimit = math.MaxUint8

// Wait returns what an instruction waits for. Where a register adds to a count, that is taken to be zero.
func (d *Decoder) Wait(in *Inst) Wait {
	w := Wait{Vector: NoLimit, LDS: NoLimit, Scalar: NoLimit}
	if in.Format != SOPP && in.Format != SOPK || len(in.Op.Args) == 0 {
		return w
	}
	imm := uint32(in.Imm)
	count := int(extract(imm, 0, 6))
	switch in.Op.Args[0] {
	case "counters":
		vmcnt, lgkmcnt := d.waitcnt(imm)
		w.Vector, w.LDS, w.Scalar = int(vmcnt), int(lgkmcnt), int(lgkmcnt)
	case "vector":
		w.Vector = count
	case "lds":
		w.LDS = count
	case "scalar":
		w.Scalar = int(extract(imm, 0, 5))
	case "lds_scalar":
		w.LDS, w.Scalar = count, count
	case "vector_lds":
		w.Vector, w.LDS = int(extract(imm, 8, 6)), count
	case "idle":
		w = Wait{Arithmetic: true}
	case "alu":
		w.Arithmetic = extract(imm, 12, 4) == 0
	case "states":
		w.States = int(extract(imm, 0, 4))
	}
	return w
}

func waitcnt9(imm uint32) (vmcnt, lgkmcnt uint32) {
	return extract(imm, 0, 4) | extract(imm, 14, 2)<<4, extract(imm, 8, 4)
}

func waitcnt10(imm uint32) (vmcnt, lgkmcnt uint32) {
	vmcnt, _ = waitcnt9(imm)
	return vmcnt, extract(imm, 8, 6)
}

func waitcnt11(imm uint32) (vmcnt, lgkmcnt uint32) { return extract(imm, 10, 6), extract(imm, 4, 6) }

// ISA returns the traits of the chip whose instructions d decodes.
func (d *Decoder) ISA() *chip.ISA { return d.isa }
