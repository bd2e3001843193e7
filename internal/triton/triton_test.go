package triton

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func jsonWith(keys string) string {
	return `{"name": "k", "target": {"backend": "hip", "arch": "gfx942", "warp_size": 64}, "num_warps": 4, "shared": 0` + keys + "}"
}

// The keys are those that each release writes, and the counts those of its code.
func TestTrailingPointersOfEachRelease(t *testing.T) {
	global, profile := Scratch{Name: "global_scratch"}, Scratch{Name: "profile_scratch"}
	for keys, want := range map[string][]Scratch{
		``:                            nil, // 3.1 and 3.2
		`, "triton_version": "3.3.1"`: {global},
		`, "triton_version": "3.4.0", "global_scratch_size": 128`:                             {{"global_scratch", 128}},
		`, "triton_version": "3.6.0", "profile_scratch_size": 0`:                              {global, profile},
		`, "triton_version": "3.9.0", "global_scratch_size": null, "profile_scratch_size": 8`: {global, {"profile_scratch", 8}},
	} {
		m, err := parseMetadata([]byte(jsonWith(keys)))
		require.NoError(t, err)
		assert.Equal(t, want, m.Scratch, keys)
	}
}

// The signatures are as Triton 3.4 and 3.9 write them.
var signatures = map[string][]Param{
	`tt.func public @k() attributes {noinline = false} {`: {},
	`tt.func public @k(%arg0: !tt.ptr<f8E5M2> {tt.divisibility = 16 : i32} loc("a, (b.py":5:0), %arg1: i1 loc("c.py":5:0)) {`: {
		{Type: "*f8E5M2", IsPointer: true, Element: hal.Float8E5M2, Divisor: 16}, {Type: "i1", Element: hal.Bool},
	},
	`tt.func public @k(%d: !tt.tensordesc<16x64xf32> loc("d"(#loc)), %d.shape.0: i32 loc("d.shape.0"(#loc))) {`: {
		{Name: "d", Type: "!tt.tensordesc"}, {Name: "d.shape.0", Type: "i32", Element: hal.Signless32},
	},
	`tt.func public @k(%x: !tt.ptr<i8> {tt.divisibility = 4 : i32, tt.pointer_range = 32 : i32} loc("x"(#loc)), %h: f16) {`: {
		{Name: "x", Type: "*i8", IsPointer: true, Element: hal.Signless8, Divisor: 4, HasShortRange: true}, {Name: "h", Type: "f16", Element: hal.Float16},
	},
}

func TestSignatures(t *testing.T) {
	for ir, want := range signatures {
		got, err := parseSignature("module {\n  " + ir)
		require.NoError(t, err, ir)
		assert.Equal(t, want, got, ir)
	}
}

func TestAnI1TakesAByte(t *testing.T) {
	assert.NoError(t, checkSignature([]Param{{Type: "i1", Element: hal.Bool}}, []hal.Param{{Size: 1}}))
}

func TestCubinsRunOnLaterChipsOfTheirGeneration(t *testing.T) {
	var kernels []*Kernel
	for _, target := range []string{"sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "gfx90a"} {
		kernels = append(kernels, &Kernel{Path: target + "/k", Metadata: Metadata{Target: target}})
	}
	for gpu, want := range map[string]string{
		"sm_80": "sm_80", "sm_89": "sm_86", "sm_90": "sm_90", "gfx90a:sramecc+:xnack-": "gfx90a", "sm_70": "", "sm_103": "", "gfx908": "",
	} {
		c, err := ForGPU(kernels, hal.GPUInfo{Target: gpu})
		if want == "" {
			assert.ErrorIs(t, err, hal.ErrIncompatible, gpu)
		} else if assert.NoError(t, err, gpu) {
			assert.Equal(t, want, c.Kernels[0].Target)
		}
	}
}

func TestEveryKernelHasAName(t *testing.T) {
	var kernels []*Kernel
	for _, k := range [][2]string{{"k", "k"}, {"a/k", "k"}, {"b/a/k", "k"}, {"x/k_wide", "k"}, {"x/file", "other"}, {"x/y", "file"}} {
		kernels = append(kernels, &Kernel{Path: k[0], Metadata: Metadata{Symbol: k[1]}})
	}
	c := Catalogs(kernels)[""]
	for i, want := range []string{"k", "a/k", "b/a/k", "k_wide", "other", "y"} {
		assert.Equal(t, want, c.Name(kernels[i]))
		found, err := c.Lookup(want)
		require.NoError(t, err)
		assert.Same(t, kernels[i], found)
	}
}

func TestErrorsListOnlySomeOfALargeCache(t *testing.T) {
	files := fstest.MapFS{}
	for i := range 100 {
		files[fmt.Sprintf("%d/k.json", i)] = &fstest.MapFile{Data: []byte(jsonWith(""))}
		files[fmt.Sprintf("%d/k.hsaco", i)] = &fstest.MapFile{}
	}
	kernels, err := Find(t.Context(), files, []string{"."})
	require.NoError(t, err)
	for _, name := range []string{"k", "absent"} {
		_, err = Catalogs(kernels)["gfx942"].Lookup(name)
		assert.ErrorContains(t, err, "and 88 more")
	}
}

func FuzzFiles(f *testing.F) {
	for ir := range signatures {
		f.Add(jsonWith(`, "profile_scratch_size": 0`), ir)
	}
	pointer := hal.Param{Kind: hal.ParamBuffer, Size: 8}
	code := hal.FunctionInfo{MaxGroupItems: 256, WavefrontSize: 64, Params: []hal.Param{pointer, {Size: 2}, pointer, pointer}}
	f.Fuzz(func(t *testing.T, json, ir string) {
		files := fstest.MapFS{"k.json": {Data: []byte(json)}, "k.ttir": {Data: []byte(ir)}, "k.hsaco": {}}
		kernels, err := Find(t.Context(), files, []string{"."})
		if err != nil {
			return
		}
		if params, err := kernels[0].Params(&code); err == nil {
			assert.Len(t, code.Params, len(params)+len(kernels[0].Scratch))
			assert.Equal(t, code.MaxGroupItems, kernels[0].GroupItems())
		}
	})
}
