package isa

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// registerFile holds the words of each register that a trial's instruction can reach.
type registerFile map[decode.Operand][]uint32

// snapshot returns a copy of the wave's registers.
func (x *trial) snapshot() registerFile {
	const widest = 32
	f := registerFile{decode.SCC: {uint32(bit(x.SCC))}}
	for _, o := range []decode.Operand{decode.VCC, decode.VCC + 1, decode.Exec, decode.Exec + 1} {
		f[o] = []uint32{x.S[o]}
	}
	for o := range decode.Operand(trialRegisters + 2) {
		f[o] = []uint32{x.S[o]}
	}
	for o := decode.V0; o < decode.V0+trialRegisters+widest; o++ {
		f[o] = slices.Clone(x.reg(o)[:x.lanes])
	}
	return f
}

// runOn returns the registers that a step makes of the given ones.
func (x *trial) runOn(f registerFile, run step) registerFile {
	for o, words := range f {
		switch {
		case o == decode.SCC:
			x.SCC = words[0]&1 != 0
		case o.IsVector():
			copy(x.reg(o)[:], words)
		default:
			x.S[o] = words[0]
		}
	}
	run(x.wave)
	return x.snapshot()
}

// usedBits returns the bits of each register that an instruction reads, and those that it writes.
func usedBits(uses []decode.Use) (read, written map[decode.Operand]uint32) {
	read, written = map[decode.Operand]uint32{}, map[decode.Operand]uint32{}
	for _, u := range uses {
		for o := range decode.Operand(u.Count) {
			for b := range lanesOf(uint64(u.Bytes)) {
				choose(u.Role == decode.Writes, written, read)[u.First+o] |= 0xff << (8 * b)
			}
		}
	}
	return read, written
}

// checkUses runs an instruction twice, the second time with other bits wherever it is said to read nothing.
func (x *trial) checkUses(t *testing.T, in *decode.Inst) (ran bool) {
	t.Helper()
	c := newCompiler(&x.processor.chip, x.lanes)
	c.stepsOnly = true
	run, err := c.compile(in)
	if err != nil {
		return false
	}
	read, written := usedBits(x.decoder.Operands(in, x.lanes))
	read[decode.Exec], read[decode.Exec+1] = ^uint32(0), ^uint32(0)
	x.setPair(decode.Exec, x.AllLanes)
	before, scrambled := x.snapshot(), x.snapshot()
	for o, words := range scrambled {
		for i := range words {
			words[i] ^= ^read[o]
		}
	}
	after, other := x.runOn(before, run), x.runOn(scrambled, run)
	for o, words := range after {
		for i, word := range words {
			if (word^before[o][i])&^written[o] != 0 || (word^other[o][i])&written[o] != 0 {
				t.Errorf("%v of %+v went from %#x to %#x, or to %#x; its uses are %+v",
					o, in, before[o][i], word, other[o][i], x.decoder.Operands(in, x.lanes))
				return true
			}
		}
	}
	return true
}

// encodable removes from a random instruction what its format has no room for.
func (x *trial) encodable(in *decode.Inst) *decode.Inst {
	isa, short := x.processor.chip.ISA, in.Format >= decode.VOP1 && in.Format < decode.VOP3
	if in.Format == decode.SOPK {
		in.Src = [3]decode.Operand{in.Dst, decode.None, decode.None}
	}
	op, arithmetic := alu.Lookup(in.Op.Name)
	if !short || !isa.SDWA || !arithmetic && in.Op.Name != "convert" {
		in.SDWA = nil
	}
	if short || in.Format == decode.VOPD {
		in.OpSel = 0
	}
	if in.Format == decode.VOP3P {
		in.OpSel &= 7
	}
	if !arithmetic || op.Dst != alu.None && !in.Op.Has(optable.WritesMask) {
		in.MaskDst = decode.None
	}
	return in
}

func TestStepsUseTheRegistersThatDecodeLists(t *testing.T) {
	for _, v := range variantsIn(t, choose(testenv.Full(), "all w64", "gfx950 gfx1201")) {
		t.Run(v.name, func(t *testing.T) {
			x := &trial{Rand: rand.New(rand.NewPCG(11, 12)), wave: startWave(t, v, nil)}
			var all []opcode
			for format, op := range x.decoder.Operations() {
				_, scalar := alu.LookupScalar(op.Name)
				vector := !format.IsScalar() && format < decode.VOPD && format != decode.VOP3PX2
				if scalar || vector && !op.Has(optable.RelativeSource|optable.RelativeDestination|optable.OneLane) {
					all = append(all, opcode{format, op})
				}
			}
			slices.SortFunc(all, func(a, b opcode) int {
				return cmp.Or(cmp.Compare(a.op.Mnemonic, b.op.Mnemonic), cmp.Compare(a.format, b.format))
			})
			ran := 0
			for _, each := range all {
				for range choose(testenv.Full(), 8, 1) {
					x.randomiseRegisters()
					ran += int(bit(x.checkUses(t, x.encodable(x.arithmetic(each.format, each.op)))))
				}
			}
			require.Greater(t, ran, len(all)/2)
		})
	}
}
