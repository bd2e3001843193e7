package isa

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// trial runs random instructions both ways, on random registers.
type trial struct {
	*rand.Rand
	*wave
	memory []byte // at the address in s[10:11]
}

// trialRegisters is so few that operands often overlap.
const trialRegisters = 6

// state is all that an instruction can change.
type state struct {
	vectors       [trialRegisters + 8]avx2.Register
	scalars       [decode.IntZero]uint32
	branched, scc bool
	lds, memory   []byte
	accesses      []access.Access
	fault         string
}

// lane prints one lane of the vector registers.
func (s *state) lane(lane int) string {
	return fmt.Sprintf("%08x", generate(len(s.vectors), func(r int) uint32 { return s.vectors[r][lane] }))
}

func (x *trial) save() *state {
	s := &state{branched: x.branched, scc: x.SCC, lds: bytes.Clone(x.lds), memory: bytes.Clone(x.memory), accesses: x.recorder.drain(nil)}
	copy(s.vectors[:], x.V[:])
	copy(s.scalars[:], x.S[:])
	return s
}

// outcome runs a step from the given state.
func (x *trial) outcome(from *state, run step) (s *state) {
	copy(x.V[:], from.vectors[:])
	copy(x.S[:], from.scalars[:])
	copy(x.lds, from.lds)
	copy(x.memory, from.memory)
	x.SCC, x.branched = from.scc, false
	defer func() {
		s = x.save()
		if failure := recover(); failure != nil {
			s.fault = fmt.Sprint(failure)
		}
	}()
	run(x.wave)
	return nil
}

// compare requires both steps to have one effect. It reports whether the specialised one did without the general one.
func (x *trial) compare(t *testing.T, in *decode.Inst) (specialised bool) {
	t.Helper()
	b, c := new(block), newCompiler(&x.processor.chip, x.lanes)
	c.program = &b.program
	fast, err := c.compile(in)
	if err != nil {
		return false
	}
	b.steps = []step{fast}
	b.program.Add(c.plain...)
	b.program.Finish()
	c.stepsOnly = true
	general, err := c.compile(in)
	require.NoError(t, err)
	before := x.save()
	want := x.outcome(before, general)
	x.outcome(before, fast)                  // from which a step may learn
	x.frame.Lanes, x.addresses = 0, buffer{} // only general steps use these
	got := x.outcome(before, func(w *wave) { w.runFrom(b) })
	if want.vectors != got.vectors || want.scalars != got.scalars || want.scc != got.scc || want.branched != got.branched || want.fault != got.fault ||
		!bytes.Equal(want.lds, got.lds) || !bytes.Equal(want.memory, got.memory) || !slices.Equal(want.accesses, got.accesses) {
		for lane := range x.lanes {
			require.Equal(t, want.lane(lane), got.lane(lane), "lane %d of %+v in mode %#x, from %s", lane, in, x.mode, before.lane(lane))
		}
		require.Equal(t, want, got, "%+v", in)
	}
	require.Zero(t, x.pair(scalarZero))
	return x.exec() != 0 && x.frame.Lanes == 0 && x.addresses == buffer{}
}

func pick[T any](x *trial, values ...T) T { return values[x.IntN(len(values))] }

// rarely returns a number below n once in four times, and otherwise 0.
func (x *trial) rarely(n int) uint8 { return uint8(choose(x.IntN(4) == 0, x.IntN(n), 0)) }

var edges = []uint32{
	0, 1, 2, 31, 32, 33, 63, 64, 0xff, 0x0c0d0809, 0x0a0b0704, 0xffffff, 1 << 23, 1<<23 - 1, 1<<31 - 1, 1 << 31, 1<<31 + 1, math.MaxUint32,
	0x3f000000, 0x3f800000, 0xbfc00000, 0x40200000, 0x4f000000, 0xcf000000, 0x4f7fffff, 0x4f800000, 0x7f7fffff, 0x7e800001, // floats
	0x33000000, 0x477ff000, 0x3c00bc00, 0x7bff0001, 0x03ff8400, 0x3c011001, 0x00100000, 0x3ff00000, // halves and doubles
}

var nonFinite = []uint32{0x7f800000, 0xff800000, 0x7fc00000, 0xff800001, 0x7c00fc00, 0x7d007e00, 0x7ff00000, 0xfff80000}

// word returns a value that is likely to find a difference. One NaN makes a routine decline, so only some trials have them.
func (x *trial) word(withNaNs bool) uint32 {
	switch kind := x.IntN(8); {
	case withNaNs && kind == 0:
		return pick(x, nonFinite...)
	case withNaNs && kind < 4:
		return pick(x, edges...)
	case withNaNs:
		return x.Uint32()
	case kind < 3:
		return pick(x, edges...) &^ (1<<30 | 1<<14)
	case kind == 3:
		return uint32(x.IntN(200))
	}
	return x.Uint32()&^(1<<30|1<<14) | 0x38003000&-x.Uint32N(2) // finite, and often near 1
}

func (x *trial) randomiseRegisters() {
	withNaNs, positive := x.IntN(3) == 0, choose[uint32](x.IntN(4) == 0, 0x7fff7fff, math.MaxUint32)
	for r := range trialRegisters + 1 {
		x.S[r] = x.word(withNaNs)
		for lane := range x.lanes {
			x.V[r][lane] = choose(r > 0 && x.IntN(8) == 0, x.V[max(r-1, 0)][lane], x.word(withNaNs)&positive)
		}
	}
	x.setPair(decode.VCC, pick(x, x.Uint64(), x.Uint64(), 1<<32, 0))
	x.setPair(decode.Exec, pick(x, math.MaxUint64, math.MaxUint64, math.MaxUint32, x.Uint64(), x.Uint64()<<32, 1<<x.IntN(64), 0))
	x.SCC, x.mode = x.IntN(2) == 0, x.program.mode^alu.Mode(x.rarely(2))<<pick(x, 0, 2, 4, 5, 6, 7, 8, 9, 23)
}

func (x *trial) vector() decode.Operand { return decode.V0 + decode.Operand(x.IntN(trialRegisters)) }

func (x *trial) scalar() decode.Operand {
	register := decode.Operand(x.IntN(trialRegisters))
	return pick(x, register, register, register, decode.Literal, decode.Exec, decode.SCC,
		decode.IntZero+decode.Operand(x.IntN(81)), decode.FloatFirst+decode.Operand(x.IntN(9)))
}

// arithmetic returns an instruction with random operands and modifiers, also some that no encoding has.
func (x *trial) arithmetic(format decode.Format, op *optable.Operation) *decode.Inst {
	in := &decode.Inst{Name: op.Mnemonic, Op: op, Format: format, Dst: x.vector(), MaskDst: decode.None, Address: decode.Address{VAddr: x.vector()}, Literal: x.word(false), Imm: int32(int16(x.Uint32()))}
	if format.IsScalar() {
		in.Dst, in.Src = pick(x, 0, 2, decode.Exec, decode.Null), [3]decode.Operand{x.scalar(), x.scalar(), x.scalar()}
		return in
	}
	for i := range in.Src {
		in.Src[i] = pick(x, x.vector(), x.vector(), x.scalar())
	}
	if op.Has(optable.ScalarResult) {
		in.Dst = 2
	}
	operation, _ := alu.Lookup(op.Name)
	if operation.ReadsMask {
		in.Src[2] = pick(x, decode.VCC, 2)
	}
	if operation.Dst == alu.None || op.Has(optable.WritesMask) {
		in.MaskDst = pick(x, decode.VCC, 2, decode.Null)
	}
	in.Modifiers = decode.Modifiers{Neg: x.rarely(8), NegHi: x.rarely(8), Abs: x.rarely(8), OpSel: x.rarely(16), OpSelHi: 7 ^ x.rarely(8)}
	if op.Has(optable.Packed) {
		in.OpSel &= 7
		return in
	}
	if format == decode.VOPD {
		second := *in
		second.Op, second.Dst, second.Src[x.IntN(2)] = &optable.Operation{Name: pick(x, "v_mul_f32", "v_add_u32")}, in.Dst^1, x.vector()
		in.Second = &second
		return in
	}
	switch part := func() decode.Select { return decode.Select(x.IntN(int(decode.Dword) + 1)) }; x.IntN(10) {
	case 0:
		in.Clamp, in.OutputScale = x.IntN(2) == 0, x.rarely(4)
	case 1:
		in.SDWA = &decode.SDWA{Dst: part(), Unused: decode.Unused(x.IntN(3)), Src: [2]decode.Select{part(), part()}, Signed: [2]bool{x.IntN(2) == 0}}
	case 2, 3:
		in.Src[0], in.DPP = x.vector(), &decode.DPP{
			Control: pick(x, x.Uint32N(0x170), 0x130+4*x.Uint32N(4), 0x140+x.Uint32N(4)), Eight: x.IntN(8) == 0,
			RowMask: 15 ^ x.rarely(16), BankMask: 15 ^ x.rarely(16), ZeroInvalid: x.IntN(2) == 0, FetchInactive: x.IntN(4) == 0,
		}
	}
	return in
}

var errRefused = errors.New("refused")

// access returns a load or a store, and points its registers at memory, or sometimes just past it.
func (x *trial) access(format decode.Format, op *optable.Operation) *decode.Inst {
	const vaddr, descriptor = decode.V0 + trialRegisters - 2, 12
	in := &decode.Inst{Name: op.Mnemonic, Op: op, Format: format, Dst: x.vector(), Src: [3]decode.Operand{x.vector(), x.vector()}}
	in.Address = decode.Address{VAddr: vaddr, SBase: pick(x, decode.None, 10), SOffset: pick(x, decode.IntZero, decode.IntZero+8), Offset: true}
	in.Imm, in.GLC = int32(x.IntN(8)|int(x.rarely(2))<<8), x.IntN(8) == 0
	size, start, stride := uint32(len(x.memory)), uint64(0), pick[uint32](x, 0, 1, 4, 8, 16, 36)
	switch {
	case format == decode.DS:
		size = uint32(len(x.lds))
	case format == decode.MUBUF:
		const float32s, rawCheck = 0x24000, 3 << 28
		in.SBase = descriptor
		copy(x.S[descriptor:], []uint32{x.S[10], x.S[11], size >> x.rarely(3), float32s | rawCheck})
	case format == decode.FLAT || in.SBase == decode.None:
		in.SBase, start = decode.None, choose(format == decode.FLAT && x.IntN(8) == 0, x.launch.LDSAperture, x.pair(10))
	}
	limit, scattered := size/2+uint32(x.rarely(2))*size/2, x.IntN(3) == 0
	for lane := range uint32(x.lanes) {
		addr := start + uint64(choose(scattered, x.Uint32(), 5+lane*stride)%limit)
		x.reg(vaddr)[lane], x.reg(vaddr + 1)[lane] = uint32(addr), uint32(addr>>32)^uint32(bit(x.IntN(1000) == 0))
	}
	x.launch.Check = nil
	if refused := x.pair(10) + x.Uint64N(8*uint64(size)); x.IntN(3) == 0 {
		x.launch.Check = func(a access.Access) error { return choose(refused-a.Addr < a.Size, errRefused, nil) }
	}
	return in
}

func TestSpecialisedStepsEqualTheGeneralOnes(t *testing.T) {
	hasAVX2 := hasRoutine("v_mov_b32")
	for _, v := range variantsIn(t, choose(testenv.Full(), "all w64", "gfx950 gfx1201")) {
		t.Run(v.name, func(t *testing.T) {
			x := &trial{Rand: rand.New(rand.NewPCG(9, 10)), wave: startWave(t, v, nil)}
			x.memory, _ = x.bytesAt(x.pair(10), access.Write)
			x.launch.Footprint, x.recorded = new(access.Footprint), new(recorder)
			for _, each := range specialisable(x.decoder) {
				format, op, specialised := each.format, each.op, 0
				transfers := op.Name == "load" || op.Name == "store"
				for range choose(testenv.Full(), 150, 20) {
					x.randomiseRegisters()
					specialised += int(bit(x.compare(t, choose(transfers, x.access, x.arithmetic)(format, op))))
				}
				// Every routine must have been compared, and not only have declined.
				if hasAVX2 && !format.IsScalar() && testenv.Full() && (!transfers || slices.Contains(op.Args, "b32")) && !op.Has(optable.ByLane|optable.Stride64|optable.Block) && (format != decode.VOPD || v.lanes == 32) {
					require.Positive(t, specialised, op.Mnemonic)
				}
			}
		})
	}
}

func hasRoutine(operation string) bool { return avx2.Runnable(avx2.VectorOp(operation, 0, 0)) }

type opcode struct {
	format decode.Format
	op     *optable.Operation
}

// specialisable returns the opcodes that may have a specialised step, in a fixed order.
func specialisable(d *decode.Decoder) (all []opcode) {
	for format, op := range d.Operations() {
		_, scalar := alu.LookupScalar(op.Name)
		transfers := (op.Name == "load" || op.Name == "store") && slices.Contains([]decode.Format{decode.DS, decode.FLAT, decode.GLOBAL, decode.MUBUF}, format)
		moves := slices.Contains([]string{"v_permlane16_b32", "v_permlane64_b32", "ds_swizzle_b32"}, op.Name)
		if scalar || moves || transfers && !op.Has(optable.ToLDS) || hasRoutine(op.Name) && !op.Has(optable.OneLane) {
			all = append(all, opcode{format, op})
		}
	}
	slices.SortFunc(all, func(a, b opcode) int {
		return cmp.Or(cmp.Compare(a.op.Mnemonic, b.op.Mnemonic), cmp.Compare(a.format, b.format))
	})
	return all
}
