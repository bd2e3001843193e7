package hazard

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// llvm runs one of LLVM's tools for a chip.
func llvm(t *testing.T, tool, target, input string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, tool), append(args, "-mcpu="+target)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

var (
	listedBytes = regexp.MustCompile(`encoding: \[(.*)\]`)
	repetition  = regexp.MustCompile(`(\d+) times ([^;]*)`)
)

// assemble returns a block for each program. Semicolons part its instructions, and "3 times" repeats one.
func assemble(t *testing.T, target string, programs []string) (blocks []*Block) {
	t.Helper()
	source := repetition.ReplaceAllString(strings.Join(programs, ";s_endpgm;")+";s_endpgm;", ".rept $1;$2;.endr")
	listing := llvm(t, "llvm-mc-22", target, strings.ReplaceAll(source, ";", "\n"), "-triple=amdgcn", "-show-encoding")
	c := chip.ByName(target)
	k := kernel{decoder: decoderOf(t, c), lanes: int(c.WaveSize)}
	for _, match := range listedBytes.FindAllStringSubmatch(listing, -1) {
		raw, err := hex.DecodeString(strings.NewReplacer("0x", "", ",", "").Replace(match[1]))
		require.NoError(t, err)
		for word := range slices.Chunk(raw, 4) {
			k.code = append(k.code, binary.LittleEndian.Uint32(word))
		}
	}
	for pc := uint64(0); len(blocks) < len(programs); {
		n := k.node(pc)
		blocks, pc = append(blocks, n.Block), n.last+4
	}
	return blocks
}

const toTheEnd = ^uint64(0)

// assertFindings checks that each program has a finding with the text that goes with it, or none if that is empty.
func assertFindings(t *testing.T, target string, rows [][2]string) {
	t.Helper()
	var programs []string
	for _, row := range rows {
		programs = append(programs, row[0])
	}
	for i, b := range assemble(t, target, programs) {
		switch _, f := b.walk(nil, Path{Last: toTheEnd}); {
		case f == nil:
			assert.Empty(t, rows[i][1], "%s: %s has no finding", target, programs[i])
		case rows[i][1] == "":
			assert.NoError(t, f.Err, "%s: %s", target, programs[i])
		default:
			assert.ErrorContains(t, f.Err, rows[i][1], "%s: %s", target, programs[i])
		}
	}
}

// The rows follow the section "Data Dependency Resolution" of AMD's manuals, and LLVM's SIInsertWaitcnts.
func TestCounters(t *testing.T) {
	const (
		load, other = "global_load_dword v1, v0, s[0:1];", "global_load_dword v2, v0, s[0:1];"
		store, use  = "global_store_dword v0, v0, s[0:1];", ";v_mov_b32 v9, v1"
		local       = "ds_swizzle_b32 v1, v0;"
		otherLocal  = "ds_swizzle_b32 v2, v0;"
		scalar      = "s_load_dword s4, s[0:1], 0;"
	)
	unsplit := [][2]string{
		{load + use, "v1 is read before its load has been waited for: s_waitcnt vmcnt(0) is missing"},
		{load + "v_mov_b32 v1, 0", "v1 is overwritten"},
		{load + "s_waitcnt lgkmcnt(0)" + use, "vmcnt(0)"},
		{load + other + "s_waitcnt vmcnt(1)" + use, ""},
		{other + load + "s_waitcnt vmcnt(1)" + use, "vmcnt(0)"},
		{load + "17 times " + other + "s_waitcnt vmcnt(17)" + use, ""},
		{load + "17 times " + other + "s_waitcnt vmcnt(18)" + use, "vmcnt(17)"},
		{load + "62 times " + other + use, "vmcnt(62)"},
		{load + "63 times " + other + use, ""},
		{load + load, ""},
		{load + local, "vmcnt(0)"},
		{local + otherLocal + scalar + "s_waitcnt lgkmcnt(1)" + use, ""},
		{local + scalar + "s_waitcnt lgkmcnt(1)" + use, "lgkmcnt(0)"},
		{scalar + otherLocal + "s_load_dword s5, s[0:1], 0; s_waitcnt lgkmcnt(1); s_mov_b32 s9, s4", "s4 is read"},
		{scalar + scalar, "s4 is overwritten"},
	}
	cdna := append(slices.Clip(unsplit), [][2]string{
		{load + store + "s_waitcnt vmcnt(1)" + use, ""},
		{local + "15 times " + otherLocal + use, ""},
		{local + "flat_load_dword v2, v[4:5]; s_waitcnt lgkmcnt(1)" + use, "lgkmcnt(0)"},
		{"ds_read_u16_d16_hi v1, v0; v_add_f16 v2, v1, v1", "lgkmcnt(0)"},
	}...)
	rdna := append(slices.Clip(unsplit), [][2]string{
		{load + store + "s_waitcnt vmcnt(1)" + use, "vmcnt(0)"},
		{load + "s_waitcnt_vmcnt null, 0" + use, ""},
		{load + "s_waitcnt_vscnt null, 0" + use, "vmcnt(0)"},
		{local + "16 times " + otherLocal + use, "lgkmcnt(16)"},
		{local + "16 times " + otherLocal + "s_waitcnt lgkmcnt(16)" + use, ""},
		{local + "flat_load_dword v2, v[4:5]; s_waitcnt lgkmcnt(1)" + use, ""},
		{"ds_read_u16_d16_hi v1, v0; v_add_f16 v2, v1, v1", ""},
	}...)
	assertFindings(t, "gfx942", cdna)
	assertFindings(t, "gfx1030", rdna)
	assertFindings(t, "gfx1100", rdna)
	assertFindings(t, "gfx1201", [][2]string{
		{load + other + store + "s_wait_loadcnt 2" + use, "s_wait_loadcnt 1 is missing"},
		{load + other + "s_wait_loadcnt_dscnt 0x100" + use, ""},
		{load + load, "s_wait_loadcnt 0"},
		{local + "s_wait_kmcnt 0" + use, "s_wait_dscnt 0"},
		{local + "s_wait_storecnt_dscnt 0x100" + use, ""},
		{scalar + "s_wait_dscnt 0; s_mov_b32 s9, s4", "s_wait_kmcnt 0"},
		{"s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_REALTIME); s_mov_b32 s9, s4", "s_wait_kmcnt 0"},
		{load + scalar + "s_wait_idle; v_add_f32 v9, s4, v1", ""},
	})
}

// The numbers are those of the manuals for gfx90a, gfx942 and gfx950, or where LLVM's are lower, those.
func TestWaitStatesOfCDNA(t *testing.T) {
	const (
		halves  = "v_mfma_f32_32x32x8f16 v[0:15], v[32:33], v[32:33], v[16:31]"
		singles = "v_mfma_f32_16x16x4f32 v[0:3], v32, v32, v[16:19]"
		doubles = "v_mfma_f64_16x16x4f64 v[0:7], v[32:33], v[32:33], v[16:23]"
		compare = "v_cmp_eq_u32 vcc, v1, v2"
		setExec = "v_cmpx_eq_u32 vcc, v1, v2"
		dot     = "v_dot2_f32_f16 v0, v1, v1, v0"
	)
	pairs := []struct {
		first, second string
		needed        [3]int
	}{
		{"s_setreg_b32 hwreg(HW_REG_MODE), s0", "s_getreg_b32 s1, hwreg(HW_REG_MODE)", [3]int{2, 2, 2}},
		{"s_setreg_b32 hwreg(HW_REG_MODE), s0", "s_getreg_b32 s1, hwreg(HW_REG_STATUS)", [3]int{}},
		{"s_mov_b32 m0, s0", "s_movrels_b32 s1, s2", [3]int{1, 1, 1}},
		{"s_mov_b32 m0, s0", "s_sendmsg sendmsg(MSG_INTERRUPT)", [3]int{1, 1, 1}},
		{"s_mov_b32 m0, s0", "ds_read_addtid_b32 v0", [3]int{1, 1, 1}},
		{"s_mov_b32 m0, s0", "buffer_load_dword v0, s[0:3], 0 offen lds", [3]int{}},
		{compare, "v_mov_b32 v0, src_vccz", [3]int{5, 5, 5}},
		{compare, "v_div_fmas_f32 v0, v1, v2, v3", [3]int{4, 4, 4}},
		{compare, "v_readlane_b32 s0, v1, vcc_lo", [3]int{4, 4, 4}},
		{compare, "v_addc_co_u32 v0, vcc, v1, v2, vcc", [3]int{}},
		{"v_readfirstlane_b32 s0, v1", "v_add_f32 v0, s0, v1", [3]int{0, 2, 2}},
		{"v_readfirstlane_b32 s0, v1", "global_load_dword v0, v1, s[0:1]", [3]int{5, 5, 5}},
		{"v_readfirstlane_b32 s0, v1; s_mov_b32 s0, 0", "global_load_dword v0, v1, s[0:1]", [3]int{}},
		{setExec, "v_mov_b32 v0, v1 row_shr:1", [3]int{5, 5, 5}},
		{setExec, "v_readfirstlane_b32 s0, v1", [3]int{0, 4, 4}},
		{setExec, singles, [3]int{4, 4, 4}},
		{"v_mov_b32 v1, 0", "v_mov_b32 v0, v1 row_shr:1", [3]int{2, 2, 2}},
		{"v_mov_b32 v1, 0", "v_readlane_b32 s0, v1, 0", [3]int{0, 1, 1}},
		{"v_mov_b32 v32, 0", singles, [3]int{2, 2, 2}},
		{"v_exp_f32 v1, v0", "v_add_f32 v0, v1, v1", [3]int{0, 1, 1}},
		{"v_exp_f32 v1, v0", "v_log_f32 v0, v1", [3]int{}},
		{"v_mov_b32 v1, v0 dst_sel:WORD_1", "v_add_f32 v0, v1, v1", [3]int{0, 1, 1}},
		{"global_store_dwordx4 v0, v[4:7], s[0:1]", "v_mov_b32 v5, 0", [3]int{1, 2, 2}},
		{"global_store_dwordx2 v0, v[4:5], s[0:1]", "v_mov_b32 v5, 0", [3]int{}},
		{"buffer_store_dwordx4 v[4:7], off, s[0:3], s4", "v_mov_b32 v5, 0", [3]int{}},
		{dot, dot, [3]int{}},
		{dot, "v_dot2_f32_f16 v2, v0, v1, v2", [3]int{3, 3, 3}},
		{dot, "v_mov_b32 v0, 0", [3]int{3, 3, 3}},
		{halves, "v_mov_b32 v40, v15", [3]int{19, 11, 12}},
		{halves, "v_mov_b32 v16, 0", [3]int{15, 7, 7}},
		{halves, "v_mfma_f32_32x32x8f16 v[0:15], v[32:33], v[32:33], v[0:15]", [3]int{}},
		{halves, "v_mfma_f32_16x16x16f16 v[40:43], v[32:33], v[32:33], v[0:3]", [3]int{16, 9, 10}},
		{singles, "ds_write_b32 v40, v0", [3]int{11, 10, 10}},
		{singles, "v_mfma_f32_16x16x4f32 v[40:43], v32, v32, v[2:5]", [3]int{8, 8, 8}},
		{doubles, "v_mov_b32 v40, v0", [3]int{11, 11, 19}},
		{doubles, "ds_write_b32 v40, v0", [3]int{18, 18, 18}},
		{doubles, "v_mfma_f64_16x16x4f64 v[40:47], v[32:33], v[32:33], v[2:9]", [3]int{9, 9, 17}},
	}
	for i, target := range targets[:3] {
		var rows [][2]string
		for _, p := range pairs {
			apart := func(states int) string { return fmt.Sprintf("%s; %d times s_nop 0; %s", p.first, states, p.second) }
			n := p.needed[i]
			if rows = append(rows, [2]string{apart(n)}); n > 0 {
				rows = append(rows, [2]string{apart(n - 1), fmt.Sprintf("%d needed, %d found): add s_nop 0", n, n-1)})
			}
		}
		assertFindings(t, target, rows)
	}
	assertFindings(t, "gfx90a", [][2]string{
		{halves + "; v_mov_b32 v40, v0", "v0 is read too soon after v_mfma_f32_32x32x8f16 wrote it " +
			"(wait states between them: 19 needed, 0 found): add s_nop 15 and s_nop 2"},
		// The second MFMA cannot start before the first's 16 passes are over.
		{halves + "; v_mfma_f32_4x4x1f32 v[40:43], v32, v32, 0; s_nop 2; v_mov_b32 v50, v0", ""},
		{halves + "; v_mfma_f32_4x4x1f32 v[40:43], v32, v32, 0; s_nop 1; v_mov_b32 v50, v0", "19 needed, 18 found"},
	})
	assertFindings(t, "gfx950", [][2]string{{"v_mov_b32 v1, 0; v_permlane32_swap_b32 v1, v2", "2 needed"}})
}

// These follow LLVM's GCNHazardRecognizer.
func TestWaitStatesOfRDNA(t *testing.T) {
	const (
		exp, use = "v_exp_f32 v1, v0;", ";v_add_f32 v0, v1, v1"
		product  = "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[8:15], v[0:7];"
		next     = ";v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]"
	)
	assertFindings(t, "gfx1100", [][2]string{
		{exp + "5 times v_mov_b32 v9, 0; s_nop 7" + use, "6 needed, 5 found): add s_waitcnt_depctr 0xfff"},
		{exp + "6 times v_mov_b32 v9, 0" + use, ""},
		{exp + "2 times v_exp_f32 v9, v0" + use, ""},
		{exp + "s_waitcnt_depctr 0xfff" + use, ""},
		{exp + "s_waitcnt_depctr 0xfffe" + use, "6 needed"},
		{exp + "ds_store_b32 v0, v1" + use, ""},
		{product + product, ""},
		{product + "s_nop 7" + next, "add v_nop"},
		{product + "v_nop" + next, ""},
		{"v_cmpx_eq_u32 v0, v1; v_permlane16_b32 v2, v3, s0, s1", "exec_lo is read too soon"},
	})
	assertFindings(t, "gfx1151", [][2]string{{exp + use, ""}, {product + next, "add v_nop"}})
	assertFindings(t, "gfx1030", [][2]string{{exp + use, ""}, {"v_mov_b32 v1, 0; v_mov_b32 v0, v1 row_shr:1", ""}})
}

// llvm-mca lists an instruction's micro-operations, its latency, and how long it occupies its unit.
var occupancy = regexp.MustCompile(`(?m)^ \d+ +\d+ +(\d+)\.00 `)

func TestPassesAgreeWithLLVM(t *testing.T) {
	for _, target := range targets[:3] {
		d := decoderOf(t, chip.ByName(target))
		var lines []string
		for _, op := range d.Operations() {
			// llvm-mca does not see the formats that an f8f6f4 chooses, so testdata/pairs.hip has those.
			if op.Has(optable.MFMA) && op.Args[2] != "f8f6f4" {
				lines = append(lines, product(d, op))
			}
		}
		want := occupancy.FindAllStringSubmatch(llvm(t, "llvm-mca-22", target, strings.Join(lines, "\n"), "-mtriple=amdgcn", "-iterations=1"), -1)
		require.Len(t, want, len(lines))
		for i, b := range assemble(t, target, lines) {
			assert.Equal(t, want[i][1], strconv.Itoa(b.insts[0].passes), "%s: %s", target, lines[i])
		}
	}
}

// product returns the text of an MFMA.
func product(d *decode.Decoder, op *optable.Operation) string {
	in := decode.Inst{Op: op, Format: decode.VOP3P, Dst: decode.V0, Src: [3]decode.Operand{decode.V0, decode.V0, decode.V0}}
	uses := d.Operands(&in, 64)
	last := func(i int) int { return uses[i].Count - 1 }
	return fmt.Sprintf("%s v[0:%d], v[0:%d], v[0:%d], v[0:%d]", op.Mnemonic, last(len(uses)-1), last(0), last(1), last(2))
}
