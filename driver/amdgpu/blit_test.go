package amdgpu

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/devtools/clang"
)

// Most targets cannot be run here, so hold each to what the driver assumes.
func TestOwnKernelsSuitEveryTarget(t *testing.T) {
	unlisted := []string{"gfx943", "gfx1037", "gfx1154", "gfx1202"}
	for _, name := range slices.Concat(clang.AllTargets(), unlisted) {
		id := target.Device(target.Processor(name), true, false)
		file, err := container.OpenBytes(blitsFor(id))
		require.NoError(t, err)
		selection, err := file.Select(container.Device{Target: id, NoGeneric: !slices.Contains(unlisted, name)})
		require.NoError(t, err)
		info, err := selection.Entries[0].Describe()
		require.NoError(t, err)
		for kernelName, words := range map[string]int{"fill": 5, "copy": 5, "copy_rect": 9, "launch_indirect": 9} {
			k := newKernel(info.Kernel(kernelName), nil, 0)
			require.Len(t, k.info.Params, words, "%s %s", name, kernelName)
			for i, p := range k.info.Params {
				assert.Equal(t, [2]uint32{uint32(i) * wordBytes, wordBytes}, [2]uint32{p.Offset, p.Size}, "%s %s", name, kernelName)
			}
			assert.Empty(t, k.hidden, "%s %s", name, kernelName)
			assert.Zero(t, k.info.PrivateBytes, "%s %s", name, kernelName)
			assert.GreaterOrEqual(t, k.info.MaxGroupItems, uint32(largeGroup))
		}
	}
}
