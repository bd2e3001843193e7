package executable_test

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

func ExampleInspect() {
	file, err := executable.Inspect(executable.File("../internal/amd/codeobject/codeobjecttest/kernels/saxpy.hipfb"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(file.Format())
	for object, err := range file.Objects() {
		if err != nil {
			log.Fatal(err)
		}
		kernel := object.Kernels[0]
		fmt.Printf("%s: %s has %d arguments and wavefronts of %d\n", object.Target, kernel.Name, len(kernel.Arguments), kernel.WavefrontSize)
	}
	if err := file.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// compressed-offload-bundle
	// gfx90a: saxpy has 4 arguments and wavefronts of 64
	// gfx942: saxpy has 4 arguments and wavefronts of 64
	// gfx1100: saxpy has 4 arguments and wavefronts of 32
}

func firstObject(t *testing.T, file []byte) executable.Object {
	t.Helper()
	in, err := executable.Inspect(executable.Bytes(file))
	require.NoError(t, err)
	defer func() { assert.NoError(t, in.Close()) }()
	for object, err := range in.Objects() {
		require.NoError(t, err)
		return object
	}
	require.Fail(t, "there is no object")
	return executable.Object{}
}

func TestInspectDescribesKernels(t *testing.T) {
	saxpy := firstObject(t, codeobjecttest.SaxpyBundle(t)).Kernels[0]
	assert.Equal(t, executable.Argument{Name: "a", Type: "float", Kind: "by_value", Offset: 16, Size: 4}, saxpy.Arguments[2])

	features := firstObject(t, codeobjecttest.Features(t, "gfx942"))
	kernels := make(map[string]executable.Kernel)
	for _, k := range features.Kernels {
		kernels[k.Name] = k
	}
	assert.True(t, kernels["recurse"].DynamicStack)
	assert.Equal(t, uint32(256*4), kernels["reverse"].SharedBytes)
	assert.Len(t, kernels["reverse"].Arguments, 1)
	assert.NotEmpty(t, kernels["reverse"].Hidden)
	assert.Equal(t, "init", kernels["amdgcn.device.init"].Kind)
	assert.Contains(t, features.Globals, executable.Global{Name: "constructed", Size: 4})
}

func TestInspectRefusals(t *testing.T) {
	for _, c := range []struct {
		source executable.Source
		want   error
	}{
		{executable.Source{}, hal.ErrInvalidArgument},
		{executable.Go(), hal.ErrIncompatible},
		{executable.File("missing"), fs.ErrNotExist},
		{executable.File("inspect.go"), hal.ErrMalformed},
	} {
		_, err := executable.Inspect(c.source)
		assert.ErrorIs(t, err, c.want)
	}
}

func TestAClosedInspectionReadsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saxpy")
	require.NoError(t, os.WriteFile(path, codeobjecttest.Saxpy(t, "gfx942"), 0o600))
	for _, source := range []executable.Source{executable.File(path), executable.Bytes(codeobjecttest.Saxpy(t, "gfx942"))} {
		in, err := executable.Inspect(source)
		require.NoError(t, err)
		require.NoError(t, in.Close())
		require.NoError(t, in.Close())
		var errs []error
		for _, err := range in.Objects() {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.ErrorIs(t, errs[0], hal.ErrClosed)
	}
}
