package corpus

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/devtools/piglit"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// TestNewestClang repeats the tests that compile kernels.
func TestNewestClang(t *testing.T) {
	if !testenv.WithNewestClang(t) {
		return
	}
	t.Run("Arguments", TestArguments)
	t.Run("Reflection", TestReflection)
	t.Run("DynamicLDS", TestDynamicLDS)
	t.Run("Scratch", TestScratch)
	t.Run("Stack", TestStack)
	t.Run("ConstructorsAndDestructors", TestConstructorsAndDestructors)
	t.Run("Services", TestServices)
	t.Run("ImageArgumentIsRefused", TestImageArgumentIsRefused)
	t.Run("UndefinedSymbolIsRefused", TestUndefinedSymbolIsRefused)
	t.Run("StrippedCodeObject", TestStrippedCodeObject)
	t.Run("VersionedTriple", checkVersionedTriple)
	t.Run("Piglit", checkPiglitShares)
}

func checkVersionedTriple(t *testing.T) {
	on(t, []platform{native942, rocr942}, func(r *rig) {
		checkMixed(r, r.openCL("arguments.cl", "--target=amdgpu9.42-amd-amdhsa"))
	})
}

// checkPiglitShares gives each build other files, since compiling takes most of the time.
func checkPiglitShares(t *testing.T) {
	const every = 12
	for first, build := range []struct {
		platform
		flag string
	}{{native942, "-O2"}, {native1100, "-O2"}, {native90a, "-O2"}, {rocr942, "-O2"}, {rocr1100, "-mwavefrontsize64"}} {
		on(t, []platform{build.platform}, func(r *rig) {
			assert.Positive(r, r.piglit(piglit.Options{Every: every, First: first, Flags: []string{build.flag}}).Passed)
		})
	}
}

func TestNewestTriton(t *testing.T) {
	testenv.RequireFull(t)
	checkTriton(t, withoutRDNA2, testenv.NewestTriton)
	checkTritonDebugging(t, []platform{native942, native1100}, testenv.NewestTriton)
}
