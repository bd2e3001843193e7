package chip_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// compile returns the assembly for OpenCL source, or else clang's complaints.
func compile(t *testing.T, c chip.Chip, source string, flags ...string) string {
	t.Helper()
	args := append([]string{"--target=amdgcn-amd-amdhsa", "-mcpu=" + c.Name, "-nogpulib", "-O2", "-S", "-o", "-"}, flags...)
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, fmt.Sprint("clang-", c.LLVM)), append(args, "-x", "cl", "-")...)
	cmd.Stdin = strings.NewReader(source)
	output, _ := cmd.CombinedOutput() // some sources are meant to fail
	return string(output)
}

// figure returns the number that follows a pattern.
func figure(t *testing.T, text, pattern string) uint32 {
	t.Helper()
	m := regexp.MustCompile(pattern + `(\d+)`).FindStringSubmatch(text)
	require.NotNil(t, m, "no %s in:\n%s", pattern, text)
	n, err := strconv.ParseUint(m[1], 10, 32)
	require.NoError(t, err)
	return uint32(n)
}

// assemble returns the first word of an instruction, or 0 if the chip does not have it.
func assemble(t *testing.T, c chip.Chip, instruction string) uint32 {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.LLVM(t, "llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu="+c.Name, "-show-encoding")
	if c.Generation >= chip.GFX11 && strings.Contains(instruction, ".h") {
		cmd.Args = append(cmd.Args, "-mattr=+real-true16") // LLVM 19 has the syntax only on request
	}
	cmd.Stdin = strings.NewReader(instruction)
	output, _ := cmd.Output() // it fails for an instruction that the chip lacks
	m := regexp.MustCompile(`encoding: \[0x(..),0x(..),0x(..),0x(..)`).FindStringSubmatch(string(output))
	if m == nil {
		return 0
	}
	word, err := strconv.ParseUint(m[4]+m[3]+m[2]+m[1], 16, 32)
	require.NoError(t, err)
	return uint32(word)
}

// forChips runs a test for each chip that a pinned LLVM builds for, and that is wanted.
func forChips(t *testing.T, wanted func(chip.Chip) bool, test func(*testing.T, chip.Chip)) {
	t.Helper()
	names := namesWith(func(c chip.Chip) bool { return c.LLVM != 0 && wanted(c) })
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, chip.ByName(name))
		})
	}
}

func TestLimitsAgreeWithClang(t *testing.T) {
	const tooLarge = `
		kernel void lds(global int *p) { volatile local int a[1 << 20]; a[p[0]] = 1; }
		kernel void stack(global int *p) { volatile int a[1 << 22]; a[p[0]] = 1; }`
	const groupID = `kernel void k(global int *p) { *p = __builtin_amdgcn_workgroup_id_z(); }`
	forChips(t, func(chip.Chip) bool { return true }, func(t *testing.T, c chip.Chip) {
		complaints := compile(t, c, tooLarge)
		assert.Equal(t, figure(t, complaints, `local memory \(\d+\) exceeds limit \(`), c.LDSBytes)
		largestShare := (1<<c.Scratch.SizeBits - 1) * c.Scratch.UnitBytes
		assert.Equal(t, figure(t, complaints, `stack frame size \(\d+\) exceeds limit \(`), largestShare/c.WaveSize)

		assembly := compile(t, c, groupID)
		assert.Equal(t, figure(t, assembly, `\.wavefront_size: `), c.WaveSize)
		zIsHalfARegister := regexp.MustCompile(`s_lshr_b32 \w+, ttmp7, 16`).MatchString(assembly)
		assert.Equal(t, zIsHalfARegister, c.MaxGroupsYZ == 65535)
	})
}

func TestGWSBarrierAgreesWithLLVM(t *testing.T) {
	// gfx12 has no such instruction, and only LLVM 19's assembler is installed.
	forChips(t, func(c chip.Chip) bool { return c.Generation < chip.GFX12 && c.LLVM == 19 }, func(t *testing.T, c chip.Chip) {
		assert.Equal(t, assemble(t, c, "ds_gws_barrier v0 gds"), c.GWSBarrier)
	})
}

func hasISA(c chip.Chip) bool { return c.ISA != nil }

func TestInstructionsAgreeWithLLVM(t *testing.T) {
	forChips(t, hasISA, func(t *testing.T, c chip.Chip) {
		isa := c.ISA
		for instruction, listed := range map[string]bool{
			"v_mov_b32_sdwa v0, v1 dst_sel:BYTE_0":                           isa.SDWA,
			"v_add_f16_e32 v0.h, v1.h, v2.l":                                 isa.True16,
			"v_add3_u32 v0, v1, v2, 0x12345678":                              isa.VOP3Literal,
			"v_add3_u32_e64_dpp v0, v1, v2, v3 quad_perm:[0,1,2,3]":          isa.VOP3DPP,
			"v_mov_b32_dpp v0, v1 dpp8:[0,1,2,3,4,5,6,7]":                    isa.DPP8,
			"v_mov_b32_dpp v0, v1 row_shl:1 fi:1":                            isa.DPP8,
			"v_mov_b32_dpp v0, v1 wave_shl:1":                                isa.DPPAcrossRows,
			"v_mov_b32_dpp v0, v1 row_xmask:1":                               !isa.DPPAcrossRows,
			"v_cmpx_eq_u32_e64 v0, v1":                                       isa.CmpxWritesOnlyExec,
			"s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)":                           isa.DeallocMessage,
			"s_mov_b32 s0, flat_scratch_lo":                                  isa.FlatScratchInSGPRs,
			"scratch_load_dword v0, v1, s0":                                  isa.ScratchVGPRBit,
			"global_load_dword v0, v[0:1], off sc0":                          isa.ScopeBits,
			"v_cvt_f32_fp8 v0, v1":                                           isa.FP8 != chip.NoFP8,
			"v_mfma_f64_4x4x4f64 v[0:1], v[0:1], v[2:3], v[2:3] neg:[1,0,0]": isa.MFMANegatesDoubles,
		} {
			assert.Equal(t, assemble(t, c, instruction) != 0, listed, instruction)
		}

		number := func(name string) uint32 { return assemble(t, c, "s_getreg_b32 s0, hwreg(HW_REG_"+name+")") & 0x3f }
		assert.Equal(t, chip.HardwareRegisters{
			WaveID: max(number("HW_ID"), number("HW_ID1")), XCCID: number("XCC_ID"),
			FlatScratch: number("FLAT_SCR_LO"), ShaderCycles: number("SHADER_CYCLES"),
		}, isa.HardwareRegisters)
	})
}

func TestDescriptorsAgreeWithClang(t *testing.T) {
	const registers = 64
	const source = `kernel void k() { __asm volatile("" ::: "v63"); }`
	forChips(t, hasISA, func(t *testing.T, c chip.Chip) {
		assembly := compile(t, c, source, "-mwavefrontsize64")
		assert.EqualValues(t, registers/(figure(t, assembly, "VGPRBlocks: ")+1), c.ISA.VGPRGranule)
		for directive, listed := range map[string]bool{
			".amdhsa_accum_offset":                     c.ISA.AccVGPRs,
			".amdhsa_user_sgpr_kernarg_preload_length": c.ISA.KernargPreload,
			".amdhsa_enable_private_segment":           c.ISA.ArchitectedFlatScratch,
		} {
			assert.Equal(t, strings.Contains(assembly, directive), listed, directive)
		}
	})
}
