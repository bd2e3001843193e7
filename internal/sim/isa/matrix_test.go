package isa

import (
	"cmp"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// firstSum is the first register of C and D in these tests.
const firstSum = decode.V0 + 32

// compileRow compiles an instruction that has registers for operands, after edit has changed it.
func compileRow(tb testing.TB, target, mnemonic string, edit func(*decode.Inst)) (step, error) {
	tb.Helper()
	c := chip.ByName(target)
	table, err := optable.For(c.Generation)
	require.NoError(tb, err)
	return compileOp(c, table.Lookup(mnemonic), edit)
}

func compileOp(c chip.Chip, op *optable.Operation, edit func(*decode.Inst)) (step, error) {
	in := decode.Inst{
		Op: op, Format: decode.VOP3P, Dst: firstSum, Src: [3]decode.Operand{decode.V0, decode.V0 + 8, firstSum},
		Modifiers: decode.Modifiers{OpSelHi: 7},
	}
	edit(&in)
	return (&compiler{isa: c.ISA, lanes: int(c.WaveSize)}).compile(&in)
}

// productName captures the type of the result, k, and the types of A and B.
var productName = regexp.MustCompile(`^v_[a-z]+_(?:scale_)?(\w+)_\d+x\d+x(\d+)_?(?:\d+b_)?([a-z]+\d+)(?:f6f4|_1k|_([a-z]+8))?$`)

// A product of ones counts its terms, so it shows a row whose depth or types are not those of its mnemonic.
func TestEveryMatrixProductSumsOnes(t *testing.T) {
	for _, target := range instructionSets() {
		ones := map[string]uint64{
			"f64": 0x3ff << 52, "f32": 0x3f800000, "xf32": 0x3f800000, "f16": 0x3c003c00, "bf16": 0x3f803f80,
			"i8": 0x01010101, "iu8": 0x01010101, "iu4": 0x11111111, "f8": 0x38383838, "fp8": 0x38383838, "bf8": 0x3c3c3c3c,
		}
		if target.ISA.FP8 == chip.FNUZ {
			ones["fp8"], ones["bf8"] = 0x40404040, 0x40404040
		}
		decoder, err := decode.New(target)
		require.NoError(t, err)
		w := startWave(t, &variant{target: target.Name, lanes: int(target.WaveSize)}, make([]byte, 4))
		for _, op := range decoder.Operations() {
			if op.Name != "mfma" && op.Name != "wmma" {
				continue
			}
			name := productName.FindStringSubmatch(op.Mnemonic)
			require.NotNil(t, name, op.Mnemonic)
			run, err := compileOp(target, op, func(*decode.Inst) {})
			require.NoError(t, err, op.Mnemonic)
			clear(w.V[:])
			for i := range 16 * maxLanes {
				r, one := i/maxLanes, ones[choose(i < 8*maxLanes, name[3], cmp.Or(name[4], name[3]))]
				w.V[r][i%maxLanes] = uint32(one >> (32 * bit(one > math.MaxUint32 && r%2 == 1)))
			}
			run(w)
			k, _ := strconv.Atoi(name[2])
			assert.Equal(t, float64(choose(op.Has(optable.Sparse), k/2, k)), firstSumAs(w, name[1]), "%s on %s", op.Mnemonic, target.Name)
		}
	}
}

func firstSumAs(w *wave, typeName string) float64 {
	low, high := w.reg(firstSum)[0], w.reg(firstSum + 1)[0]
	switch typeName {
	case "i32":
		return float64(low)
	case "f64":
		return math.Float64frombits(uint64(high)<<32 | uint64(low))
	}
	return map[string]floats.Format{"f32": floats.Single, "f16": floats.Half, "bf16": floats.BFloat}[typeName].Decode(low)
}

func TestProductsRefuseWhatHasNoMeaning(t *testing.T) {
	for _, c := range []struct {
		target, mnemonic string
		edit             func(*decode.Inst)
		want             error
	}{
		{"gfx942", "v_mfma_f32_32x32x8_f16", func(in *decode.Inst) { in.Matrix.CBSZ = 1 }, errOperand},
		{"gfx942", "v_mfma_f32_4x4x4_16b_f16", func(in *decode.Inst) { in.Matrix = decode.Matrix{CBSZ: 1, ABID: 2} }, errOperand},
		{"gfx942", "v_mfma_f32_32x32x8_f16", func(in *decode.Inst) { in.Src[0] = decode.IntZero }, errOperand},
		{"gfx942", "v_mfma_f32_32x32x8_f16", func(in *decode.Inst) { in.Src[2] = decode.Literal }, errOperand},
		{"gfx942", "v_smfmac_f32_16x16x32_f16", func(in *decode.Inst) { in.Src[2] = decode.IntZero }, errOperand},
		{"gfx950", "v_mfma_f32_16x16x128_f8f6f4", func(in *decode.Inst) { in.Matrix.BLGP = 5 }, errModifier},
		{"gfx1201", "v_wmma_f32_16x16x16_fp8_fp8", func(in *decode.Inst) { in.Neg = 1 }, errModifier},
		{"gfx1201", "v_dot4_f32_fp8_fp8", func(in *decode.Inst) { in.NegHi = 2 }, errModifier},
	} {
		_, err := compileRow(t, c.target, c.mnemonic, c.edit)
		assert.ErrorIs(t, err, c.want, c.mnemonic)
	}
}

// LLVM does not assemble this, but gfx11 and gfx12 do select halves in a dot product of bytes.
func TestDotOfBytesSelectsHalves(t *testing.T) {
	run, err := compileRow(t, "gfx1201", "v_dot4_u32_u8", func(in *decode.Inst) { in.OpSel = 1 })
	require.NoError(t, err)
	w := startWave(t, &variant{target: "gfx1201", lanes: 32}, make([]byte, 4))
	w.reg(decode.V0)[0], w.reg(decode.V0 + 8)[0], w.reg(firstSum)[0] = 0x04030201, 0x01000a64, 0
	run(w)
	assert.Equal(t, uint32(3*100+4*10+4*1), w.reg(firstSum)[0])
}

// LLVM 22 does not assemble this either. The rules are from CDNA 4's manual.
func TestConstantScalesCountByTheirExponents(t *testing.T) {
	const four, minusHalf, fp4, ones = decode.FloatFirst + 6, decode.FloatFirst + 1, 4, 0x22222222
	for abid, want := range []float32{128, 128 * 4 * 0.5} { // only ABID 1 turns the scales on
		run, err := compileRow(t, "gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4", func(in *decode.Inst) {
			in.Format, in.Src = decode.VOP3PX2, [3]decode.Operand{decode.V0, decode.V0, decode.IntZero}
			in.Matrix = decode.Matrix{CBSZ: fp4, BLGP: fp4, ABID: uint8(abid), Scale: [2]decode.Operand{four, minusHalf}}
		})
		require.NoError(t, err)
		w := startWave(t, &variant{target: "gfx950", lanes: maxLanes}, make([]byte, 4))
		for i := range 4 * maxLanes {
			w.V[i/maxLanes][i%maxLanes] = ones
		}
		run(w)
		assert.Equal(t, want, math.Float32frombits(w.reg(firstSum)[0]))
	}
}

// BenchmarkProduct times one instruction of each family, on factors between -1 and 1.
func BenchmarkProduct(b *testing.B) {
	const one = 0x7f7f7f7f // as four scales
	for _, c := range []struct {
		target, mnemonic string
		factors          floats.Format // any will do for integers
	}{
		{"gfx90a", "v_mfma_f32_32x32x8f16", floats.Half},
		{"gfx90a", "v_mfma_f32_16x16x16bf16_1k", floats.BFloat},
		{"gfx942", "v_mfma_f32_32x32x8_f16", floats.Half},
		{"gfx942", "v_mfma_f32_16x16x16_f16", floats.Half},
		{"gfx942", "v_mfma_f32_4x4x4_16b_f16", floats.Half},
		{"gfx942", "v_mfma_f32_16x16x4_f32", floats.Single},
		{"gfx942", "v_mfma_f64_16x16x4_f64", floats.Single},
		{"gfx942", "v_mfma_f32_16x16x32_fp8_fp8", floats.E4M3FNUZ},
		{"gfx942", "v_mfma_i32_16x16x32_i8", floats.Single},
		{"gfx942", "v_smfmac_f32_16x16x32_f16", floats.Half},
		{"gfx950", "v_mfma_f32_32x32x16_bf16", floats.BFloat},
		{"gfx950", "v_mfma_scale_f32_16x16x128_f8f6f4", floats.E4M3FN},
		{"gfx1100", "v_wmma_f32_16x16x16_f16", floats.Half},
		{"gfx1100", "v_wmma_f16_16x16x16_f16", floats.Half},
		{"gfx1100", "v_wmma_i32_16x16x16_iu8", floats.Single},
		{"gfx1201", "v_wmma_f32_16x16x16_f16", floats.Half},
		{"gfx1201", "v_wmma_f32_16x16x16_fp8_fp8", floats.E4M3FN},
		{"gfx1030", "v_dot2_f32_f16", floats.Half},
		{"gfx1100", "v_dot2_f32_f16", floats.Half},
		{"gfx1201", "v_dot2_f32_f16", floats.Half},
		{"gfx1100", "v_dot4_i32_iu8", floats.Single},
	} {
		b.Run(c.target+"/"+c.mnemonic, func(b *testing.B) {
			target, rng := chip.ByName(c.target), rand.New(rand.NewPCG(1, 2))
			w := startWave(b, &variant{target: c.target, lanes: int(target.WaveSize)}, make([]byte, 4))
			for i := range 16 * maxLanes {
				var word uint64
				for range 32 / c.factors.Bits() {
					word = word<<c.factors.Bits() | uint64(c.factors.Encode(2*rng.Float64()-1, floats.NearestEven))
				}
				w.V[i/maxLanes][i%maxLanes], w.V[16][i%maxLanes] = uint32(word), one
			}
			for r := 0; c.target == "gfx1100" && r < 16; r++ { // its WMMA wants two copies of the factors
				copy(w.V[r][laneGroup:2*laneGroup], w.V[r][:])
			}
			run, err := compileRow(b, c.target, c.mnemonic, func(in *decode.Inst) {
				if c.mnemonic == "v_mfma_scale_f32_16x16x128_f8f6f4" {
					in.Format, in.Matrix = decode.VOP3PX2, decode.Matrix{ABID: 1, Scale: [2]decode.Operand{decode.V0 + 16, decode.V0 + 16}}
				}
			})
			require.NoError(b, err)
			for i := 0; b.Loop(); i++ {
				if i%math.MaxUint8 == 0 { // before the sums can overflow
					clear(w.V[firstSum-decode.V0:][:32])
				}
				run(w)
			}
		})
	}
}
