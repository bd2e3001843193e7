package chip_test

import (
	"fmt"
	"maps"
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

// llvmMC returns the assembler's listing for source. That lacks the instructions that the chip does not have.
func llvmMC(t *testing.T, c chip.Chip, source string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "llvm-mc-22"), "-triple=amdgcn-amd-amdhsa", "-mcpu="+c.Name, "-show-encoding")
	if c.Generation >= chip.GFX11 {
		cmd.Args = append(cmd.Args, "-mattr=+real-true16")
	}
	cmd.Stdin = strings.NewReader(source)
	output, _ := cmd.Output() // it fails for an instruction that the chip lacks
	return string(output)
}

// assemble returns the first word of each instruction, or 0 if the chip does not have it.
func assemble(t *testing.T, c chip.Chip, instructions ...string) map[string]uint32 {
	t.Helper()
	const separator = ".byte\t0"
	firstWord := regexp.MustCompile(`encoding: \[0x(..),0x(..),0x(..),0x(..)`)
	listings := strings.Split(llvmMC(t, c, strings.Join(instructions, "\n"+separator+"\n")), separator)
	require.Len(t, listings, len(instructions))
	words := map[string]uint32{}
	for i, listing := range listings {
		if m := firstWord.FindStringSubmatch(listing); m != nil {
			word, err := strconv.ParseUint(m[4]+m[3]+m[2]+m[1], 16, 32)
			require.NoError(t, err)
			words[instructions[i]] = uint32(word)
		}
	}
	return words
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
	const instruction = "ds_gws_barrier v0 gds" // which gfx12 does not have
	forChips(t, func(c chip.Chip) bool { return c.Generation < chip.GFX12 }, func(t *testing.T, c chip.Chip) {
		assert.Equal(t, assemble(t, c, instruction)[instruction], c.GWSBarrier)
	})
}

func hasISA(c chip.Chip) bool { return c.ISA != nil }

func TestInstructionsAgreeWithLLVM(t *testing.T) {
	forChips(t, hasISA, func(t *testing.T, c chip.Chip) {
		isa := c.ISA
		const scaled = "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], v[0:3], v20, v21"
		listed := map[string]bool{
			scaled:            isa.ScaledMFMA,
			"s_setvskip 0, 0": isa.VSkip,
			"s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_SE_AID_ID)":           isa.EngineMessage,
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
		}
		words := assemble(t, c, slices.Collect(maps.Keys(listed))...)
		for instruction, has := range listed {
			assert.Equal(t, words[instruction] != 0, has, instruction)
		}
	})
}

func TestHardwareRegistersAgreeWithLLVM(t *testing.T) {
	byName := map[string]chip.HardwareRegister{
		"MODE": chip.RegisterMode, "WAVE_MODE": chip.RegisterMode,
		"STATUS": chip.RegisterStatus, "WAVE_STATUS": chip.RegisterWaveStatus, "WAVE_STATE_PRIV": chip.RegisterPrivateState,
		"TRAPSTS": chip.RegisterExceptions, "WAVE_EXCP_FLAG_USER": chip.RegisterExceptions,
		"WAVE_TRAP_CTRL": chip.RegisterTrapControl, "WAVE_SCHED_MODE": chip.RegisterSchedulingMode,
		"HW_ID": chip.RegisterWaveID, "HW_ID1": chip.RegisterWaveID, "WAVE_HW_ID1": chip.RegisterWaveID,
		"HW_ID2": chip.RegisterQueueID, "WAVE_HW_ID2": chip.RegisterQueueID, "XCC_ID": chip.RegisterXCCID,
		"LDS_ALLOC": chip.RegisterLDSAllocation, "WAVE_LDS_ALLOC": chip.RegisterLDSAllocation,
		"IB_STS": chip.RegisterCounters, "SH_MEM_BASES": chip.RegisterMemoryBases,
		"FLAT_SCR_LO": chip.RegisterScratchLow, "WAVE_SCRATCH_BASE_LO": chip.RegisterScratchLow,
		"FLAT_SCR_HI": chip.RegisterScratchHigh, "WAVE_SCRATCH_BASE_HI": chip.RegisterScratchHigh,
		"SHADER_CYCLES": chip.RegisterShortCycles, "SHADER_CYCLES_LO": chip.RegisterCyclesLow, "SHADER_CYCLES_HI": chip.RegisterCyclesHigh,
	}
	named := regexp.MustCompile(`s_getreg_b32 s(\d+), hwreg\(HW_REG_(\w+)\)`)
	forChips(t, hasISA, func(t *testing.T, c chip.Chip) {
		var source strings.Builder
		var want [len(c.ISA.HardwareRegisters)]chip.HardwareRegister
		for id := range want {
			fmt.Fprintf(&source, "s_getreg_b32 s%d, hwreg(%[1]d)\n", id)
		}
		for _, m := range named.FindAllStringSubmatch(llvmMC(t, c, source.String()), -1) {
			want[figure(t, m[1], "")] = byName[m[2]]
		}
		assert.Equal(t, want, c.ISA.HardwareRegisters)
	})
}

func TestDescriptorsAgreeWithClang(t *testing.T) {
	const registers = 64
	const source = `kernel void k() {
		__asm volatile("; y in %0, group in %1" :: "v"(__builtin_amdgcn_workitem_id_y()), "s"(__builtin_amdgcn_workgroup_id_x()) : "v63");
	}`
	forChips(t, hasISA, func(t *testing.T, c chip.Chip) {
		c.LLVM = 22 // the release that the opcode tables come from
		assembly := compile(t, c, source, "-mwavefrontsize64")
		assert.EqualValues(t, registers/(figure(t, assembly, "VGPRBlocks: ")+1), c.ISA.VGPRGranule)
		for text, listed := range map[string]bool{
			".amdhsa_accum_offset":                     c.ISA.AccVGPRs,
			".amdhsa_user_sgpr_kernarg_preload_length": c.ISA.KernargPreload,
			".amdhsa_enable_private_segment":           c.ISA.ArchitectedFlatScratch,
			".amdhsa_ieee_mode":                        !c.ISA.FixedNaNModes,
			".amdhsa_dx10_clamp":                       !c.ISA.FixedNaNModes,
			"y in v1,":                                 !c.ISA.PackedWorkItemID,
			"ttmp9":                                    c.ISA.ArchitectedSGPRs,
		} {
			assert.Equal(t, strings.Contains(assembly, text), listed, text)
		}
	})
}
