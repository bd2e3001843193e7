package isa

import (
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
	"github.com/gohal/gohal/internal/sim/access"
)

// runAssembly runs one wave of a program in which v[0:1] points to 8 bytes, and
// s[0:1] too. It returns the accesses to those.
func runAssembly(t *testing.T, v *variant, program string) ([]access.Access, error) {
	t.Helper()
	g := newGPU(v.target)
	memory := upload(g, make([]uint64, 1))
	prologue := fmt.Sprintf("s_mov_b32 s0, %d; s_mov_b32 s1, %d; v_mov_b32 v0, s0; v_mov_b32 v1, s1; ", uint32(memory.Addr), memory.Addr>>32)
	code, err := hex.DecodeString(assemble(t, v, false, []string{prologue + program})[0])
	require.NoError(t, err)
	l := g.bare(v.lanes, code)
	l.Footprint = &access.Footprint{}
	err = g.Run(t.Context(), l)
	return slices.DeleteFunc(l.Footprint.Accesses, func(a access.Access) bool { return !contains(&memory, a.Addr) }), err
}

// The programs are the sequences of LLVM's memory model, in its User Guide for AMDGPU Backend.
func TestScopeOfAccess(t *testing.T) {
	const (
		load   = "global_load_dword v2, v[0:1], off"
		store  = "global_store_dword v[0:1], v2, off"
		atomic = "global_atomic_add v[0:1], v2, off"

		cached, agent, system = access.ScopeCached, access.ScopeAgent, access.ScopeSystem
	)
	for _, c := range []struct {
		target, program string
		want            access.Scope
	}{
		{"gfx90a", "buffer_wbinvl1_vol;" + load, agent},
		{"gfx90a", "buffer_invl2; buffer_wbinvl1_vol;" + load, system},
		{"gfx90a", store + "; buffer_wbl2", system},
		{"gfx950", load + " sc0", cached},
		{"gfx950", load + " sc1", agent},
		{"gfx950", store + " sc0 sc1", system},
		{"gfx950", atomic, agent},
		{"gfx950", atomic + " sc1", system},
		{"gfx950", "buffer_inv sc1;" + load, agent},
		{"gfx950", store + "; buffer_wbl2 sc0 sc1", system},
		{"gfx1030", load + " glc dlc", system},
		{"gfx1030", "buffer_gl0_inv;" + load, cached},
		{"gfx1030", "buffer_gl1_inv; buffer_gl0_inv;" + load, system},
		{"gfx1030", store + "; s_waitcnt_vscnt null, 0", system},
		{"gfx1201", load + " th:TH_LOAD_NT scope:SCOPE_SE", cached},
		{"gfx1201", load + " scope:SCOPE_DEV", agent},
		{"gfx1201", store + " scope:SCOPE_SYS", system},
		{"gfx1201", atomic, agent},
		{"gfx1201", "s_load_b32 s2, s[0:1], 0 scope:SCOPE_DEV", agent},
		{"gfx1201", "global_inv scope:SCOPE_SE;" + load, cached},
		{"gfx1201", "global_inv scope:SCOPE_DEV;" + load, agent},
		{"gfx1201", "global_wbinv scope:SCOPE_SYS;" + load, system},
		{"gfx1201", store + "; global_inv scope:SCOPE_SYS", cached},
		{"gfx1201", store + "; global_wb scope:SCOPE_SYS", system},
		{"gfx1201", store + "; global_wbinv scope:SCOPE_DEV", agent},
	} {
		accesses, err := runAssembly(t, variantsIn(t, c.target)[0], c.program)
		require.NoError(t, err, c)
		require.Len(t, accesses, 1, c)
		assert.Equal(t, c.want, accesses[0].Scope, c)
	}
}

func TestRefusedMemoryInstructions(t *testing.T) {
	const records = "s_mov_b32 s2, 8; "
	for _, c := range []struct {
		target, program string
		cause           error
	}{
		{"gfx1100", "ds_add_u32 v0, v1 gds", errUnsupported},
		{"gfx1100", "buffer_load_b32 v[2:3], off, s[0:3], 0 tfe", errModifier},
		{"gfx950", "s_mov_b64 exec, 1; ds_read_b64_tr_b8 v[2:3], v0", errPartialTranspose},
		{"gfx1100", "s_bitset1_b32 s1, 31; buffer_load_b32 v2, off, s[0:3], 0", errSwizzle},
		{"gfx1030", records + "s_mov_b32 s3, 0x3007ffac; buffer_load_format_x v2, off, s[0:3], 0", errOperand},
		{"gfx1100", records + "s_mov_b32 s3, 0x30016005; buffer_store_format_x v2, off, s[0:3], 0", errUnsupported},
	} {
		_, err := runAssembly(t, variantsIn(t, c.target)[0], c.program)
		assert.ErrorIs(t, err, c.cause, c.program)
	}
}

// name spells a format as LLVM does from gfx10 on.
func (f bufferFormat) name() string {
	name := "BUF_FMT_"
	for _, width := range slices.Backward(f.widths) {
		name += strconv.Itoa(width) + "_"
	}
	return name + [...]string{"UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "", "FLOAT"}[f.kind]
}

func TestBufferFormatsMatchLLVM(t *testing.T) {
	const first, count = 2, 128 // LLVM does not print format 1, which is its default
	var source strings.Builder
	for number := first; number < count; number++ {
		fmt.Fprintf(&source, "tbuffer_load_format_x v0, off, s[0:3], s4 format:%d\n", number)
	}
	for _, target := range []string{"gfx1030", "gfx1100", "gfx1201"} {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "llvm-mc-22"), "-arch=amdgcn", "-mcpu="+target)
		cmd.Stdin = strings.NewReader(source.String())
		listing, err := cmd.Output()
		require.NoError(t, err)
		printed := regexp.MustCompile(`format:\[?(\w+)`).FindAllStringSubmatch(string(listing), -1)
		require.Len(t, printed, count-first)
		for i, m := range printed {
			name := strconv.Itoa(first + i)
			if f, ok := findBufferFormat(chip.ByName(target).BufferLayout, uint32(first+i)); ok {
				name = f.name()
			}
			assert.Equal(t, m[1], name, target)
		}
	}
}
