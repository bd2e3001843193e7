package isa

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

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
			for i := range 16 * w.lanes * int(bit(target.Generation == 11)) { // each 16 lanes have the same factors
				w.V[i/w.lanes][i%w.lanes] = w.V[i/w.lanes][i%laneGroup]
			}
			table, err := optable.For(target.Generation)
			require.NoError(b, err)
			const v0, sums = decode.V0, decode.V0 + 32
			in := decode.Inst{
				Op: table.Lookup(c.mnemonic), Format: decode.VOP3P, Dst: sums, Src: [3]decode.Operand{v0, v0 + 8, sums},
				Modifiers: decode.Modifiers{OpSelHi: 7},
			}
			if c.mnemonic == "v_mfma_scale_f32_16x16x128_f8f6f4" {
				in.Format, in.Matrix = decode.VOP3PX2, decode.Matrix{ABID: 1, Scale: [2]decode.Operand{v0 + 16, v0 + 16}}
			}
			run, err := (&compiler{isa: target.ISA, lanes: w.lanes}).compile(&in)
			require.NoError(b, err)
			for i := 0; b.Loop(); i++ {
				if i%math.MaxUint8 == 0 { // before the sums can overflow
					clear(w.V[sums-v0:][:32])
				}
				run(w)
			}
		})
	}
}
