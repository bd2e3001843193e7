package isa

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/unwritten"
)

//go:generate go run ../../devtools/kernelgen -targets gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201 -bundle -o testdata/checks.hipfb testdata/checks.cl -mllvm -amdgpu-internalize-symbols
//go:generate go run ../../devtools/kernelgen -targets gfx90a,gfx1100 -bundle -o testdata/checks_unoptimised.hipfb testdata/checks.cl -O0

// checkedLaunch prepares a kernel of testdata/checks.cl, as four workgroups of 256.
func (g *gpu) checkedLaunch(kernel string, flaw int, seed uint64) *Launch {
	const items, filled = 4 * 256, 250
	// All numbers are equal, so that no race shows in the values.
	in := upload(g, generate(items, func(int) float32 { return 1 }))
	l := g.launch(kernel, line(items, 256), upload(g, make([]uint32, items)), in, upload(g, make([]float32, items)), uint32(flaw))
	l.Checks, l.Seed = access.CheckMistakes, seed
	if kernel == "unwritten_global" {
		var buffers unwritten.Buffers
		buffers.Track(in.Addr+4*filled, 4*(items-filled))
		l.Unwritten = buffers.Snapshot()
	}
	return l
}

// mistakes has what the report of each flaw of a kernel says, from flaw 1 on.
type mistakes map[string][]string

// assertFindings runs each kernel without a flaw and with each one, under several seeds.
func assertFindings(t *testing.T, finding access.Checks, kernels mistakes, builds ...string) {
	t.Helper()
	onBuilds(t, func(t *testing.T, g *gpu) {
		for kernel, reports := range kernels {
			for seed := range choose[uint64](testenv.Full(), 16, 2) {
				assert.NoError(t, g.Run(t.Context(), g.checkedLaunch(kernel, 0, seed)), "%s, seed %d", kernel, seed)
				for i, report := range reports {
					var fault *Fault
					name := fmt.Sprintf("%s with flaw %d, seed %d", kernel, i+1, seed)
					if assert.ErrorAs(t, g.Run(t.Context(), g.checkedLaunch(kernel, i+1, seed)), &fault, name) {
						assert.Equal(t, finding.String(), fault.Finding.String(), "%s: %v", name, fault)
						assert.Regexp(t, report, fault.Err.Error(), name)
					}
				}
			}
		}
	}, builds...)
}

const (
	onLDS          = "of LDS at offset .* no barrier"
	betweenWaves   = "of global memory .* no barrier"
	betweenGroups  = "of global memory .* no atomic"
	inGlobalMemory = "of global memory"
)

func TestEveryMissingBarrierIsARace(t *testing.T) {
	assertFindings(t, access.CheckRace, mistakes{
		"tiled_product": {onLDS, onLDS},
		"reduction":     {onLDS, onLDS},
		"softmax":       {onLDS, onLDS, onLDS, onLDS, onLDS},
	}, "checks", "checks_unoptimised")
}

func TestRacesAreToldFromSharing(t *testing.T) {
	assertFindings(t, access.CheckRace, mistakes{
		"histogram":         {onLDS, onLDS, betweenGroups, betweenGroups},
		"interleaved_bytes": {onLDS},
		"in_place":          {betweenWaves, betweenGroups},
		"same_value":        {onLDS, betweenGroups},
		"hand_over":         {betweenGroups, betweenGroups, betweenGroups, "no acquire fence"},
		"last_adds_up":      {},
		"spin_lock":         {inGlobalMemory},
		"flag_in_lds":       {onLDS},
		"swap_loops":        {inGlobalMemory},
	}, "checks")
}

func TestMissingReleaseIsARaceWhereCachesHoldStores(t *testing.T) {
	onBuilds(t, func(t *testing.T, g *gpu) {
		err := g.Run(t.Context(), g.checkedLaunch("last_adds_up", 1, 0))
		if g.chip.Name == "gfx90a" { // LLVM's fence is only s_waitcnt there
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "no release fence")
		}
	}, "checks")
}

func TestRaceNamesBothWorkItems(t *testing.T) {
	onBuilds(t, func(t *testing.T, g *gpu) {
		for seed := range uint64(4) {
			fault := faultOf(t, g, g.checkedLaunch("in_place", 2, seed))
			require.NotNil(t, fault.Earlier)
			assert.Equal(t, fault.WorkItem, fault.Earlier.WorkItem)
			assert.Equal(t, fault.Workgroup[0]^1, fault.Earlier.Workgroup[0])
			assert.Regexp(t, "global_load.* global_store|global_store.* global_load", fault.Mnemonic+" "+fault.Earlier.Mnemonic)

			fault = faultOf(t, g, g.checkedLaunch("interleaved_bytes", 1, seed))
			assert.Equal(t, fault.WorkItem[0]^64, fault.Earlier.WorkItem[0])
		}
	}, "checks")
}

func TestSkippedBarriers(t *testing.T) {
	const wave, lane = "another wave .* ends", "this work-item skips"
	assertFindings(t, access.CheckBarrier, mistakes{"skipped_barrier": {wave, lane, wave}}, "checks", "checks_unoptimised")
}

func TestUnwrittenValuesAreReportedOnceTheyMatter(t *testing.T) {
	uses := func(memory string, more ...string) (reports []string) {
		const stored = "the value stored here"
		for _, what := range append([]string{stored, "this branch", "this address", "this atomic's operand", stored}, more...) {
			reports = append(reports, "^"+what+" depends on a read of "+memory)
		}
		return reports
	}
	assertFindings(t, access.CheckUninitialized, mistakes{
		"unwritten_lds":     uses("LDS at offset 10[012]", "the value stored here"),
		"unwritten_scratch": uses("scratch"),
		"unwritten_global":  uses("device memory", "this atomic's result", "the value stored here"),
		"taint_travels":     {"LDS at offset 12,"},
		"parts_of_words":    {"LDS", "LDS"},
	}, "checks", "checks_unoptimised")
}

func TestTaintNamesTheReadAndTheUse(t *testing.T) {
	onBuilds(t, func(t *testing.T, g *gpu) {
		fault := faultOf(t, g, g.checkedLaunch("taint_travels", 1, 0))
		assert.Equal(t, [3]uint32{130, 0, 0}, fault.WorkItem)
		assert.Contains(t, fault.Mnemonic, "global_store")
		assert.Equal(t, [3]uint32{2, 0, 0}, fault.Earlier.WorkItem)
		assert.Regexp(t, "ds_(read|load)", fault.Earlier.Mnemonic)
	}, "checks")
}

func TestUnwrittenValueThatMakesALoopEndlessIsReported(t *testing.T) {
	g := build(t, "checks")[0]
	assert.ErrorContains(t, faultOf(t, g, g.checkedLaunch("unwritten_count", 0, 0)), "this branch depends on a read of LDS")
}

func TestReadPastLDSIsReportedOnceItMatters(t *testing.T) {
	assertFindings(t, access.CheckBounds, mistakes{"past_lds": {"LDS at offset 1024, past the 1024 bytes"}}, "checks")
}

func TestIgnoredFindingsAndChecksLeaveResultsAlone(t *testing.T) {
	onBuilds(t, func(t *testing.T, g *gpu) {
		for kernel, finding := range map[string]access.Checks{
			"unwritten_lds": access.CheckUninitialized, "skipped_barrier": access.CheckBarrier, "in_place": access.CheckRace,
		} {
			l := g.checkedLaunch(kernel, 1, 0)
			l.Checks &^= finding
			assert.NoError(t, g.Run(t.Context(), l), kernel)
		}
		for _, kernel := range []string{"unwritten_lds", "parts_of_words", "softmax"} {
			var results [2][]uint32
			for i, checks := range []access.Checks{0, access.CheckMistakes} {
				l := g.checkedLaunch(kernel, 0, 0)
				l.Checks = checks
				require.NoError(t, g.Run(t.Context(), l))
				arguments, _ := g.Window(l.Kernarg)
				out, _ := g.Window(download[uint64](t, arguments)[2])
				results[i] = download[uint32](t, out)
			}
			assert.Equal(t, results[0], results[1], kernel)
		}
	}, "checks")
}
