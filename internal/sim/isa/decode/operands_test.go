package decode

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// randomInstruction returns a probe for some opcode of e's format, with a few runs of its bits changed.
func randomInstruction(random *rand.Rand, e *encoding, opcodes []uint32) []uint32 {
	all := probes(e)
	fields := slices.Clone(all[random.IntN(len(all))])
	extension := []Operand{withDPP, withDPP8, withDPP8Inactive, withSDWA}[random.IntN(4)]
	if VOP1 <= e.format && e.format <= VOP3P && random.IntN(2) == 0 {
		fields = append(fields[:e.words], random.Uint32()&random.Uint32())
		fields[e.words-1] = fields[e.words-1]&^0x1ff | uint32(extension)
	}
	for range 1 + random.IntN(5) {
		fields[random.IntN(len(fields))] ^= random.Uint32N(1<<(1+random.IntN(8))) << random.IntN(32)
	}
	fields[0] &^= e.mask
	fields[e.opcode.low/32] &^= (1<<e.opcode.width - 1) << (e.opcode.low % 32)
	return withOpcode(e, opcodes[random.IntN(len(opcodes))]%(1<<e.opcode.width), fields)
}

// randomListing returns valid instructions of every format, as LLVM lists and encodes them.
func randomListing(t *testing.T, processor string, d *Decoder, samples int) []line {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var candidates [][]uint32
	for _, e := range d.encodings {
		opcodes := slices.Sorted(maps.Keys(d.operations[e.format]))
		for range samples {
			words := randomInstruction(random, &e, opcodes)
			if in, err := d.Decode(words); !crashesLLVM(e.format, words, &in, err) {
				candidates = append(candidates, words[:cmp.Or(in.Words, len(words))])
			}
		}
	}
	// The disassembler takes much that the chip does not have, so the assembler gets the last word.
	var source []byte
	for _, l := range disassemble(t, processor, candidates) {
		source = append(append(source, l.text...), '\n')
	}
	return llvmMC(t, processor, "-assemble", source)
}

// crashesLLVM reports whether an instruction is invalid in one of the ways that LLVM 22's disassembler does not survive.
func crashesLLVM(format Format, words []uint32, in *Inst, err error) bool {
	const lastMatrixFormat, beyondScalars = 4, 0x80
	switch {
	case err != nil:
		return format == VOP3PX2 || format < VOP3 && Operand(words[0]&0x1ff) == withSDWA ||
			format >= MUBUF && Operand(words[1]>>24) == Literal || format == VOP3P
	case in.Op.Has(optable.FromAcc):
		return !in.Src[0].IsVector()
	case in.Op.Has(optable.MFMA):
		return !in.Src[0].IsVector() || !in.Src[1].IsVector() ||
			strings.HasSuffix(in.Name, "f8f6f4") && max(in.Matrix.CBSZ, in.Matrix.BLGP) > lastMatrixFormat
	}
	return format == VOP3 && !in.Dst.IsVector() && words[0]&beyondScalars != 0
}

// slot is a place for an operand in an instruction's text.
type slot struct {
	Operand
	source    int  // the index in Src, or -1
	immediate bool // it stands for Imm
}

// slots returns the operands that an instruction's text may have, in their order.
func slots(in *Inst) (all []slot) {
	add := func(operands ...Operand) {
		for _, o := range operands {
			all = append(all, slot{Operand: o, source: -1})
		}
	}
	immediate := slot{source: -1, immediate: true}
	switch in.Format {
	case SMEM:
		add(in.Dst, in.SBase, in.SOffset)
		return append(all, immediate)
	case DS:
		add(in.Dst, in.VAddr, in.Src[0], in.Src[1])
	case FLAT, GLOBAL, SCRATCH:
		add(in.Dst, in.VAddr, in.Src[0], in.SBase)
	case MUBUF, MTBUF:
		vaddr := None
		if in.Indexed || in.Offset {
			vaddr = in.VAddr
		}
		add(in.Dst, vaddr, in.SBase, in.SOffset)
	default:
		add(in.Dst, in.MaskDst)
		for i, o := range in.Src {
			all = append(all, slot{Operand: o, source: i})
		}
		if in.Format == VOP3PX2 {
			add(in.Matrix.Scale[:]...)
		}
		if in.Format.IsScalar() {
			all = append(all, immediate)
		}
	}
	return all
}

// holds reports whether the slot has the listed operand.
func (s slot) holds(in *Inst, o listedOperand) bool {
	const lastPositive, highHalf = IntZero + 64, 0x80
	switch {
	case o.high && in.Format < VOP3:
		return s.Operand == o.Operand|highHalf
	case o.Operand != Literal:
		return !s.immediate && s.Operand == o.Operand
	case s.immediate:
		return o.number == int64(in.Imm) || in.Format != SMEM && o.number == int64(uint16(in.Imm))
	case s.Operand == Literal:
		return uint32(o.number) == in.Literal || uint32(o.number>>32) == in.Literal
	case IntZero <= s.Operand && s.Operand <= lastPositive:
		return o.number == int64(s.Operand-IntZero)
	case lastPositive < s.Operand && s.Operand <= IntLast:
		return o.number == -int64(s.Operand-lastPositive)
	}
	// LLVM lists a floating-point constant by its bits where the operand is an integer.
	return FloatFirst <= s.Operand && s.Operand <= FloatLast && o.number > 64
}

// matchOperands reports whether the listed operands fill some of the slots, in order and with the same modifiers.
func matchOperands(in *Inst, free []slot, listed []listedOperand) bool {
	if len(listed) == 0 {
		return true
	}
	o := listed[0]
	for i, s := range free {
		var neg, abs, sext bool
		if s.source >= 0 {
			neg, abs = in.Neg>>s.source&1 != 0, in.Abs>>s.source&1 != 0
			sext = in.SDWA != nil && s.source < 2 && in.SDWA.Signed[s.source]
		}
		// A packed instruction's negations are compared as modifiers, and so is a truth table.
		same := in.Format == VOP3P || strings.HasPrefix(in.Name, "v_bitop3") || neg == o.neg && abs == o.abs && sext == o.sext
		if same && s.holds(in, o) && matchOperands(in, free[i+1:], listed[1:]) {
			return true
		}
	}
	return false
}

func samplesOfEachFormat() int {
	if testenv.Full() {
		return 4000
	}
	return 120
}

func TestOperandsAgreeWithLLVM(t *testing.T) {
	for _, processor := range processors {
		t.Run(processor, func(t *testing.T) {
			t.Parallel()
			d, err := New(chip.ByName(processor))
			require.NoError(t, err)
			compared, total := map[Format]int{}, 0
			for _, l := range randomListing(t, processor, d, samplesOfEachFormat()) {
				if format, ok := compareWithListing(t, d, l); ok {
					compared[format]++
					total++
				}
			}
			for _, e := range d.encodings {
				assert.Positive(t, compared[e.format], e.format.String())
			}
			t.Log(total, "instructions:", compared)
		})
	}
}

// compareWithListing checks the decoding of one instruction. It returns false for one that cannot be compared.
func compareWithListing(t *testing.T, d *Decoder, l line) (Format, bool) {
	t.Helper()
	// LLVM marks an operand that the instruction does not allow with a comment. It also lists
	// the first half of a scaled MFMA by itself, which hardware does not run.
	name := mnemonic(l.text)
	if d.encodingOf(l.words[0]) == nil || name == "v_illegal" || name == "v_mfma_ld_scale_b32" || strings.Contains(l.text, "/*") {
		return 0, false
	}
	about := fmt.Sprintf("%s %08x", l.text, l.words)
	in, err := d.Decode(l.words)
	if !assert.NoError(t, err, about) {
		return 0, false
	}
	assert.Equal(t, len(l.words), in.Words, about)
	half := &in
	for text := range strings.SplitSeq(l.text, " :: ") {
		assert.Equal(t, mnemonic(text), half.Name, about)
		if hasOwnSyntax(half) {
			break
		}
		operands, modifiers := parseListed(text)
		assert.True(t, matchOperands(half, slots(half), operands), "%s: operands %v", about, slots(half))
		assert.Empty(t, differingModifiers(half, operands, modifiers), about)
		half = half.Second
	}
	return in.Format, true
}

// hasOwnSyntax reports whether LLVM lists an instruction's fields unlike the rest of its format, as in vmcnt(0).
func hasOwnSyntax(in *Inst) bool {
	return in.Op.Has(optable.Message) || in.Format == SOPP && !strings.Contains(in.Name, "branch") || ownSyntax.MatchString(in.Name)
}

var ownSyntax = regexp.MustCompile(`^(s_[gs]etreg|s_version|s_set_gpr_idx_on|s_atc_probe|s_(buffer_)?prefetch|v_interp|ds_gws)`)

// LLVM lists these fields by symbols, so the test above passes over them.
func TestFormatsAndHintsAgreeWithLLVM(t *testing.T) {
	for _, processor := range processors {
		d, err := New(chip.ByName(processor))
		require.NoError(t, err)
		listing := llvmMC(t, processor, "-assemble", []byte(`
			tbuffer_load_format_x v0, off, s[0:3], s0 format:77
			global_load_b32 v0, v[0:1], off th:TH_LOAD_NT_HT
			buffer_atomic_add_u32 v0, off, s[0:3], s0 th:TH_ATOMIC_RETURN
			s_load_b32 s0, s[0:1], 0 th:TH_LOAD_HT`))
		require.NotEmpty(t, listing)
		want := []Address{{BufferFormat: 77}, {Hint: 6}, {Hint: 1}, {Hint: 2}}
		for i, l := range listing {
			in, err := d.Decode(l.words)
			require.NoError(t, err, l.text)
			assert.Equal(t, want[i].Hint, in.Hint, l.text)
			if in.Format == MTBUF {
				assert.Equal(t, want[i].BufferFormat, in.BufferFormat, l.text)
			}
		}
	}
}
