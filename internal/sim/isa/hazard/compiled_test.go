package hazard

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

var targets = []string{"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"}

// requireClean sweeps every kernel in the files that match a pattern.
func requireClean(t *testing.T, pattern string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	total := 0
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		eachKernel(t, data, func(k *kernel) {
			findings, insts := k.sweep()
			for _, f := range findings {
				t.Errorf("%s, %s for %s, at %#x: %v", filepath.Base(path), k.name, k.chip.Name, f.At.PC, f.Err)
			}
			total += len(insts)
		})
	}
	require.Positive(t, total)
	t.Log(total, "instructions")
}

func TestCompiledKernelsAreClean(t *testing.T) { requireClean(t, "../testdata/*.hipfb") }

func TestLibrariesAreClean(t *testing.T) {
	testenv.RequireFull(t)
	requireClean(t, testenv.RocRAND(t))
	// Those in .co files are written in assembly language, and have paths that no wave can take.
	requireClean(t, filepath.Join(testenv.RocBLAS(t).Kernels, "*_HH_HPA_*.hsaco"))
}

// weakenings returns the encodings of a wait with one of its counts weaker by one, or with one wait state less.
func (k *kernel) weakenings(t *testing.T, in *Inst) (words []uint32) {
	t.Helper()
	word, none := in.Words[0], decode.Wait{Vector: decode.NoLimit, LDS: decode.NoLimit, Scalar: decode.NoLimit}
	switch w := in.wait; {
	case in.Op.Mnemonic == "s_nop" && w.States > 0:
		return []uint32{word - 1}
	case in.Op.Mnemonic == "s_nop" && k.chip.ISA.WaitStates:
		return []uint32{removed}
	case w == none:
		return nil
	case w.Arithmetic:
		return []uint32{removed}
	}
	for bit := range 16 {
		weaker, err := k.decoder.Decode([]uint32{word + 1<<bit})
		if err != nil || weaker.Op != in.Op {
			continue
		}
		w := k.decoder.Wait(&weaker)
		if more := []int{w.Vector - in.wait.Vector, max(w.LDS-in.wait.LDS, w.Scalar-in.wait.Scalar)}; slices.Min(more) == 0 && slices.Max(more) == 1 {
			words = append(words, word+1<<bit)
		}
	}
	return words
}

// missed weakens each wait of a clean kernel in turn. It returns those whose weakening is no finding, and how many there are in all.
func (k *kernel) missed(t *testing.T) (missed []*Inst, waits int) {
	t.Helper()
	findings, insts := k.sweep()
	require.Empty(t, findings, k.name)
	for _, in := range insts {
		original, weakenings := in.Words[0], k.weakenings(t, in)
		found := slices.ContainsFunc(weakenings, func(word uint32) bool {
			in.Words[0] = word
			findings, _ := k.sweep()
			return len(findings) > 0
		})
		in.Words[0], waits = original, waits+min(len(weakenings), 1)
		if len(weakenings) > 0 && !found {
			missed = append(missed, in)
		}
	}
	return missed, waits
}

func TestEveryWaitOfLLVMsIsNeeded(t *testing.T) {
	source, err := os.ReadFile("testdata/pairs.hip")
	require.NoError(t, err)
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			total := 0
			eachKernel(t, testenv.HIP(t, target, string(source)), func(k *kernel) {
				missed, waits := k.missed(t)
				for _, in := range missed {
					assert.Failf(t, "a weaker wait is no finding", "%s at %s+%#x", in.Op.Mnemonic, k.name, in.PC-k.entry)
				}
				total += waits
			})
			assert.Greater(t, total, 10)
			t.Log(total, "waits")
		})
	}
}
