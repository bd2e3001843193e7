package codeobject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestFunctionsGiveTheCallGraph(t *testing.T) {
	const source = `
		#define DEVICE extern "C" __attribute__((device, noinline))
		DEVICE int leaf(int x) { return x * x; }
		DEVICE int middle(int x) { return leaf(x) + 1; }
		DEVICE int virtually(int x) { return x + 3; }
		__attribute__((device)) int (*table)(int) = virtually;
		extern "C" __attribute__((global)) void calls(int *p) { *p = middle(*p); }
		extern "C" __attribute__((global)) void points(int *p) { *p = table(*p); }`
	// Each generation encodes a call in its own way.
	for _, target := range []string{"gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1200"} {
		object, err := codeobject.Parse(testenv.HIP(t, target, source))
		require.NoError(t, err)
		functions, err := object.Functions()
		require.NoError(t, err)

		var calls, stored []string
		for _, f := range functions {
			assert.NotEmpty(t, f.Code, f.Name)
			for _, callee := range f.Calls {
				calls = append(calls, f.Name+" "+functions[callee].Name)
			}
			if f.Stored {
				stored = append(stored, f.Name)
			}
		}
		assert.ElementsMatch(t, []string{"calls middle", "middle leaf"}, calls, target)
		assert.Equal(t, []string{"virtually"}, stored, target)
	}
}
