package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// everyOpcode returns an instruction or several for each opcode, as LLVM lists them.
func everyOpcode(t *testing.T, processor string, d *Decoder, options ...string) []line {
	t.Helper()
	var candidates [][]uint32
	for _, e := range d.encodings {
		for _, opcode := range slices.Sorted(maps.Keys(d.operations[e.format])) {
			for _, fields := range probes(&e) {
				candidates = append(candidates, withOpcode(&e, opcode%(1<<e.opcode.width), fields))
			}
		}
	}
	return disassemble(t, processor, candidates, options...)
}

// compareUses checks that the registers in an instruction's text are those of its uses.
func compareUses(t *testing.T, d *Decoder, l line, lanes int) bool {
	t.Helper()
	in, err := d.Decode(l.words)
	if err != nil || slices.Contains([]string{"", "nop", "hint", "release_system"}, in.Op.Name) ||
		in.TFE || in.GDS || strings.Contains(l.text, "/*") {
		return false
	}
	if d.chip.Generation == chip.GFX9 && strings.Contains(l.text, "null") { // LLVM lists it, but the chip has none
		return false
	}
	if in.Op.Name == "v_permlane64_b32" && lanes == 32 { // it does nothing
		return false
	}
	type run struct {
		first Operand
		count int
	}
	want, got, implied := map[run]bool{}, map[run]bool{}, map[run]bool{}
	for text := range strings.SplitSeq(l.text, " :: ") {
		operands, _ := parseListed(text)
		for _, o := range operands {
			if o.Operand != Null && (o.IsScalar() || o.IsVector()) {
				want[run{o.Operand, o.count}] = true
			}
		}
	}
	for _, u := range d.Operands(&in, lanes) {
		r := run{u.First, u.Count}
		switch field := u.Place; {
		case field == Implied, in.Format == VOPD && u.First == VCC, strings.Contains(l.text, "src_") && (u.First == VCC || u.First == Exec || u.First == SCC):
			implied[r] = true
			continue
		case in.Op.Has(optable.Packed) && field <= InSrc2 && want[run{in.Src[field], 2}]:
			r = run{in.Src[field], 2} // it may read only one of the pair
		case (in.Format == SMEM || in.Format >= MUBUF) && field == InDst && in.Op.Name == "cmpswap":
			r.count *= 2 // the result replaces half of the data
		}
		got[r] = true
	}
	for r := range implied {
		if want[r] {
			got[r] = true
		}
	}
	assert.Equal(t, fmt.Sprint(want), fmt.Sprint(got), l.text)
	return true
}

func TestUsesHaveLLVMsWidths(t *testing.T) {
	for _, processor := range processors {
		t.Run(processor, func(t *testing.T) {
			t.Parallel()
			c := chip.ByName(processor)
			d, err := New(c)
			require.NoError(t, err)
			compared := 0
			for _, l := range append(everyOpcode(t, processor, d), randomListing(t, processor, d, samplesOfEachFormat())...) {
				compared += count(compareUses(t, d, l, int(c.WaveSize)))
			}
			if c.WaveSize != 64 {
				for _, l := range everyOpcode(t, processor, d, "-mattr=+wavefrontsize64") {
					compared += count(!strings.Contains(l.text, "::") && compareUses(t, d, l, 64))
				}
			}
			assert.Greater(t, compared, 2000)
		})
	}
}

// describe lists uses as in "v1:3 @s0+2 =v0": data, an address of two registers, and a result. A colon gives the bytes.
func describe(uses []Use) string {
	var words []string
	for _, u := range uses {
		word := [...]string{ReadsData: "", ReadsAddress: "@", Writes: "="}[u.Role] + u.First.String()
		if u.Count > 1 {
			word += fmt.Sprintf("+%d", u.Count)
		}
		if u.Bytes != AllBytes {
			word += fmt.Sprintf(":%x", u.Bytes)
		}
		words = append(words, word+strings.Repeat("[m0]", count(u.Indexed))+strings.Repeat("'", count(u.Second)))
	}
	return strings.Join(words, " ")
}

// LLVM's text shows neither roles nor implied operands. These follow the pseudocode of AMD's manuals.
func TestRolesAndImpliedOperands(t *testing.T) {
	for processor, rows := range map[string][][2]string{
		"gfx942": {
			{"s_addc_u32 s0, s1, s2", "s1 s2 =s0 scc =scc"},
			{"s_cselect_b64 s[0:1], -1, 0", "=s0+2 scc"},
			{"s_mul_i32 s0, s1, 3", "s1 =s0"},
			{"s_addk_i32 s3, 1", "s3 =s3 =scc"},
			{"s_movk_i32 s3, 1", "=s3"},
			{"s_bitset1_b64 s[2:3], s0", "s0 s2+2 =s2+2"},
			{"s_and_saveexec_b64 s[0:1], vcc", "vcc_lo+2 exec_lo+2 =exec_lo+2 =s0+2 =scc"},
			{"s_cbranch_vccz 1", "vcc_lo+2"},
			{"s_swappc_b64 s[30:31], s[4:5]", "@s4+2 =s30+2"},
			{"s_movrels_b32 s0, s4", "@m0 s4[m0] =s0"},
			{"s_buffer_load_dwordx2 s[0:1], s[4:7], s8", "@s4+4 @s8 =s0+2"},
			{"v_fmac_f32 v0, v1, v2", "v1 v2 v0 =v0"},
			{"v_addc_co_u32 v0, vcc, v1, v2, vcc", "v1 v2 =v0 vcc_lo+2 =vcc_lo+2"},
			{"v_div_fmas_f32 v0, v1, v2, v3", "v1 v2 v3 =v0 vcc_lo+2"},
			{"v_cmpx_lt_f32 vcc, v1, v2", "v1 v2 =exec_lo+2 =vcc_lo+2"},
			{"v_add_f16 v0, v1, v2", "v1:3 v2:3 =v0"},
			{"v_fma_mixhi_f16 v0, v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[1,0,0]", "v1:c v2 v3 v0:3 =v0:c"},
			{"v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3", "v1:8 v0:d =v0:2"},
			{"v_mov_b32_dpp v0, v1 row_shr:1", "v1 =v0 v0"},
			{"v_pk_mul_f32 v[0:1], v[2:3], v[4:5] op_sel:[0,1] op_sel_hi:[1,1]", "v2+2 v5 =v0+2"},
			{"v_writelane_b32 v0, s1, m0", "@m0 v0 s1 =v0"},
			{"v_swap_b32 v0, v1", "v1 =v0 =v1 v0"},
			{"v_smfmac_f32_16x16x32_f16 a[0:3], v[0:1], v[2:5], v6", "v0+2 v2+4 @v6 a0+4 =a0+4"},
			{"ds_write2_b64 v0, v[2:3], v[4:5]", "@v0 v2+2 v4+2"},
			{"ds_read_u16_d16_hi v1, v0", "@v0 =v1"},
			{"global_atomic_cmpswap v0, v1, v[2:3], s[0:1] sc0", "@v1 @s0+2 v2+2 =v0"},
			{"global_store_byte_d16_hi v[0:1], v2, off", "@v0+2 v2:4"},
			{"buffer_load_dword v1, s[0:3], s4 offen lds", "@v1 @s0+4 @s4 @m0"},
		},
		"gfx1100": {
			{"v_cmpx_lt_f32 v1, v2", "v1 v2 =exec_lo"},
			{"v_add_f16 v0.h, v1.l, v2.h", "v1:3 v2:c v0:3 =v0:c"},
			{"v_dual_fmac_f32 v0, v1, v2 :: v_dual_cndmask_b32 v3, v4, v5", "v1 v2 v0 =v0 v4' v5' =v3' vcc_lo'"},
			{"v_movreld_b32 v0, v1", "@m0 v1 =v0[m0]"},
			{"ds_load_u16_d16_hi v1, v0", "@v0 v1:3 =v1:c"},
		},
	} {
		c := chip.ByName(processor)
		d, err := New(c)
		require.NoError(t, err)
		var source []byte
		for _, row := range rows {
			source = fmt.Appendln(source, row[0])
		}
		listing := llvmMC(t, processor, "-assemble", source)
		require.Len(t, listing, len(rows))
		for i, l := range listing {
			in, err := d.Decode(l.words)
			require.NoError(t, err)
			assert.Equal(t, rows[i][1], describe(d.Operands(&in, int(c.WaveSize))), l.text)
		}
	}
}
