package isa

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject/container"
)

//go:generate go run ../../devtools/kernelgen -targets gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201 -bundle -o testdata/optimised.hipfb testdata/kernels.cl -cl-fp32-correctly-rounded-divide-sqrt -mllvm -amdgpu-internalize-symbols
//go:generate go run ../../devtools/kernelgen -targets gfx90a,gfx942,gfx1030,gfx1100,gfx1201 -bundle -o testdata/unoptimised.hipfb testdata/kernels.cl -cl-fp32-correctly-rounded-divide-sqrt -O0
//go:generate go run ../../devtools/kernelgen -targets gfx1030,gfx1100,gfx1201 -bundle -o testdata/wave64.hipfb testdata/kernels.cl -cl-fp32-correctly-rounded-divide-sqrt -mwavefrontsize64
//go:generate go run ../../devtools/kernelgen -targets gfx90a,gfx942,gfx950 -bundle -o testdata/preload.hipfb testdata/kernels.cl -cl-fp32-correctly-rounded-divide-sqrt -mllvm -amdgpu-kernarg-preload-count=8 -mllvm -amdgpu-internalize-symbols

// build returns a GPU for each target of a build of testdata/kernels.cl, with it loaded.
func build(tb testing.TB, name string) (gpus []*gpu) {
	tb.Helper()
	bundle, err := os.ReadFile("testdata/" + name + ".hipfb")
	require.NoError(tb, err)
	file, err := container.OpenBytes(bundle)
	require.NoError(tb, err)
	for _, entry := range file.Entries {
		object, err := entry.Load()
		require.NoError(tb, err)
		g := newGPU(entry.Target.String())
		require.NoError(tb, g.load(object.ELF))
		gpus = append(gpus, g)
	}
	return gpus
}

func onBuilds(t *testing.T, test func(*testing.T, *gpu), names ...string) {
	t.Helper()
	for _, name := range names {
		for _, g := range build(t, name) {
			t.Run(g.chip.Name+"/"+name, func(t *testing.T) { test(t, g) })
		}
	}
}

func onEveryTarget(t *testing.T, test func(*testing.T, *gpu)) {
	t.Helper()
	onBuilds(t, test, "optimised")
}

func onEveryBuild(t *testing.T, test func(*testing.T, *gpu)) {
	t.Helper()
	onBuilds(t, test, "optimised", "unoptimised", "wave64", "preload")
}
