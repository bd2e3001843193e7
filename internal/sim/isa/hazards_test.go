package isa

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/hazard"
)

// Each kernel makes its mistake only if its second argument is not zero.
const hastyKernels = `
#define KERNEL(name, code) extern "C" __attribute__((global)) void name(unsigned *p, unsigned wrong) { \
  __attribute__((shared)) unsigned local; \
  unsigned x, n; \
  asm volatile(code "\n s_waitcnt 0" : "=&v"(x), "=&s"(n) : "v"(p), "s"(wrong), "v"(wrong ? &local : p) : "scc", "s20", "s21"); \
}
KERNEL(branch, "global_load_dword %0, %2, off\n s_cmp_lg_u32 %3, 0\n s_cbranch_scc1 1f\n s_waitcnt vmcnt(0)\n 1: v_not_b32 %0, %0")
KERNEL(loop, "s_mov_b32 %1, %3\n 1: v_not_b32 %0, %0\n global_load_dword %0, %2, off\n s_sub_u32 %1, %1, 1\n s_cbranch_scc0 1b")
KERNEL(call, "s_branch 2f\n 1: v_not_b32 %0, %0\n s_setpc_b64 s[20:21]\n"
             "2: s_cmp_eq_u32 %3, 0\n s_cbranch_scc1 3f\n global_load_dword %0, %2, off\n 3: s_call_b64 s[20:21], 1b")
KERNEL(flat, "flat_load_dword %0, %4\n s_waitcnt vmcnt(0)\n v_not_b32 %0, %0")
KERNEL(shuffle, "s_cmp_lg_u32 %3, 0\n v_mov_b32 %0, 0\n s_cbranch_scc1 1f\n s_nop 0\n 1: v_not_b32 %0, %0 row_shr:1")
`

func TestHazardsAreFoundOnThePathThatIsTaken(t *testing.T) {
	g := newGPU("gfx942")
	require.NoError(t, g.load(testenv.HIP(t, "gfx942", hastyKernels)))
	for _, c := range []struct {
		kernel, earlier string
		check           access.Checks
	}{
		{"branch", "global_load_dword", access.CheckWaitcnt},
		{"loop", "global_load_dword", access.CheckWaitcnt},
		{"call", "global_load_dword", access.CheckWaitcnt},
		{"flat", "flat_load_dword", access.CheckWaitcnt},
		{"shuffle", "v_mov_b32", access.CheckWaitStates},
	} {
		run := func(wrong uint32, checks access.Checks) error {
			l := g.launch(c.kernel, line(512, 128), upload(g, []uint32{0}), wrong)
			l.Checks = checks
			return g.Run(t.Context(), l)
		}
		assert.NoError(t, run(0, hazard.Checks), c.kernel)
		assert.NoError(t, run(1, hazard.Checks&^c.check), c.kernel)
		var fault *Fault
		require.ErrorAs(t, run(1, hazard.Checks), &fault, c.kernel)
		assert.Equal(t, c.check, fault.Finding, c.kernel)
		assert.Equal(t, []string{c.earlier, "v_not_b32"}, []string{fault.Earlier.Mnemonic, fault.Mnemonic}, c.kernel)
	}
}

func BenchmarkHazardChecks(b *testing.B) {
	const n = 128
	x, y := smallMatrices(n)
	for _, g := range build(b, "optimised") {
		l := g.launch("matmul", tiles(n), upload(g, x), upload(g, y), upload(g, x), uint32(n))
		for _, l.Checks = range []access.Checks{0, hazard.Checks} {
			b.Run(g.chip.Name+choose(l.Checks == 0, "/off", "/on"), func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, g.Run(b.Context(), l))
				}
			})
		}
	}
}
