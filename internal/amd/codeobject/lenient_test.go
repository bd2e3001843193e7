package codeobject_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

// These tests follow HIP's reader (clr's devkernel.cpp) and ROCr's loader (executable.cpp).

func TestLooseMetadataDescribesTheSameKernel(t *testing.T) {
	file := cot.Saxpy(t, "gfx942")
	want := parse(t, file).Kernel("saxpy")
	for name, edit := range map[string]func(kernel, firstArg cot.Map){
		"no name":            func(k, _ cot.Map) { delete(k, ".name") },
		"no symbol":          func(k, _ cot.Map) { delete(k, ".symbol") },
		"the code's symbol":  func(k, _ cot.Map) { k[".symbol"] = "saxpy" },
		"no block size":      func(k, _ cot.Map) { delete(k, ".kernarg_segment_size") },
		"no first offset":    func(_, a cot.Map) { delete(a, ".offset") },
		"numbers in strings": func(k, a cot.Map) { k[".reqd_workgroup_size"], a[".size"] = []string{"64", "1", "1"}, "8" },
		"flags in strings":   func(k, a cot.Map) { k[".uses_dynamic_stack"], a[".is_const"], a[".is_restrict"] = "false", "true", "1" },
		"unknown keys":       func(k, a cot.Map) { k[".custom"], a[".value_type"] = cot.Map{"a": 1}, "f32" },
	} {
		edited := cot.EditMetadata(t, file, func(m cot.Map) {
			k := cot.Kernel(t, m, "saxpy")
			edit(k, cot.First(t, k, ".args"))
		})
		assert.Equal(t, want, parse(t, edited).Kernel("saxpy"), name)
	}
}

func TestUnusableWorkgroupSizesBoundNothing(t *testing.T) {
	d := damager{t, cot.Saxpy(t, "gfx942")}
	assert.EqualValues(t, 1024, parse(t, d.kernel(".max_flat_workgroup_size", 0)).Kernel("saxpy").MaxWorkgroupSize)
	for _, size := range [][]int{{64, 0, 1}, {64}, {64, 1, 1, 1}} {
		assert.Zero(t, parse(t, d.kernel(".reqd_workgroup_size", size)).Kernel("saxpy").RequiredWorkgroupSize, size)
	}
}

func untyped(offset, size uint32) codeobject.Arg {
	return codeobject.Arg{Kind: codeobject.ArgUntyped, Offset: offset, Size: size}
}

func TestLooseArguments(t *testing.T) {
	d := damager{t, cot.Saxpy(t, "gfx942")} // whose block has 24 bytes
	arg := func(kind string, offset, size int) cot.Map {
		return cot.Map{".value_kind": kind, ".offset": offset, ".size": size}
	}
	words := []codeobject.Arg{untyped(0, 8), untyped(8, 8), untyped(16, 8)}
	for name, tc := range map[string]struct {
		list      []cot.Map
		want      []codeobject.Arg
		blockSize uint32
	}{
		"none":            {nil, words, 24},
		"no kind":         {[]cot.Map{{".offset": 4, ".size": 4}}, []codeobject.Arg{untyped(4, 4)}, 24},
		"a short pointer": {[]cot.Map{arg("global_buffer", 0, 4)}, []codeobject.Arg{untyped(0, 4)}, 24},
		"past the block":  {[]cot.Map{arg("by_value", 24, 4)}, []codeobject.Arg{{Kind: "by_value", Offset: 24, Size: 4}}, 28},
		"overlapping": {
			[]cot.Map{arg("by_value", 0, 8), arg("by_value", 4, 8), arg("hidden_none", 8, 4), arg("hidden_grid_dims", 16, 2)},
			[]codeobject.Arg{untyped(0, 8), untyped(8, 4), {Kind: "hidden_grid_dims", Offset: 16, Size: 2}},
			24,
		},
	} {
		k := parse(t, d.kernel(".args", tc.list)).Kernel("saxpy")
		assert.Equal(t, tc.want, k.Args, name)
		assert.Equal(t, tc.blockSize, k.KernargSize, name)
	}
	assert.Equal(t, words, parse(t, d.kernel(".args", nil)).Kernel("saxpy").Args, "a key with no value")

	local := damager{t, d.arg(".value_kind", "dynamic_shared_pointer")}
	assert.EqualValues(t, 4, parse(t, local.arg(".pointee_align", 3)).Kernel("saxpy").Args[0].PointeeAlign)
}

func TestAHugeBlockGivesFewUntypedWords(t *testing.T) {
	d := damager{t, damager{t, cot.Saxpy(t, "gfx942")}.kernel(".args", nil)}
	k := parse(t, d.kernel(".kernarg_segment_size", 1<<31)).Kernel("saxpy")
	assert.Len(t, k.Args, 64)
	assert.Equal(t, uint32(1<<31), k.ExplicitSize())
}

func TestADescriptorAloneIsAKernel(t *testing.T) {
	const noteTypeOffset = 8
	d := damager{t, cot.Saxpy(t, "gfx942")}
	described := parse(t, d.file).Kernel("saxpy")
	for name, file := range map[string][]byte{
		"no note":                       d.word(".note", noteTypeOffset, 1),
		"an empty list":                 d.top("amdhsa.kernels", []cot.Map{}),
		"a later kernel takes its name": d.kernel(".name", "is_generic"),
	} {
		object := parse(t, file)
		require.Len(t, object.Kernels, 2, name)
		k := object.Kernel("saxpy")
		assert.Equal(t, described.EntryOffset, k.EntryOffset, name)
		assert.Equal(t, []codeobject.Arg{untyped(0, 8), untyped(8, 8), untyped(16, 8)}, k.Args, name)
	}
}
