package amdgpu_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/executable"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// assertForetold requires that an inspection gives each kernel of a file the
// refusal that the driver gives it, and that the refusals have the wanted words.
func assertForetold(t *testing.T, file []byte, want map[string]string) {
	t.Helper()
	r := rig.Open(t, "vgpu://gfx942?runtime=native")
	exe, loadErr := r.Dev.Load(r.Ctx, executable.Bytes(file))
	inspection := rig.Must(executable.Inspect(executable.Bytes(file)))(t)
	defer func() { assert.NoError(t, errors.Join(exe.Close(), inspection.Close())) }()
	refusals := make(map[string]string)
	for object, err := range inspection.Objects() {
		require.NoError(t, err)
		for i := range object.Kernels {
			k, err := &object.Kernels[i], loadErr
			if err == nil && k.Kind == "normal" {
				_, err = exe.Function(k.Name)
			}
			if refusals[k.Name] = k.Refusal; k.Refusal == "" {
				assert.NoError(t, err, k.Name)
			} else {
				assert.ErrorContains(t, err, k.Refusal)
			}
		}
	}
	for name, words := range want {
		require.Contains(t, refusals, name)
		assert.Contains(t, refusals[name], words, name)
		assert.Equal(t, words == "", refusals[name] == "", name)
	}
}

func TestInspectForetellsRefusalsByMetadata(t *testing.T) {
	for words, edit := range map[string]func(kernel cot.Map){
		"":               func(cot.Map) {},
		"clusters":       func(k cot.Map) { k[".cluster_dims"] = []int{2, 1, 1} },
		"aligned to 512": func(k cot.Map) { k[".kernarg_segment_align"] = 512 },
		"of kind image":  func(k cot.Map) { cot.First(t, k, ".args")[".value_kind"] = "image" },
		"enqueue":        func(k cot.Map) { cot.First(t, k, ".args")[".value_kind"] = "hidden_default_queue" },
	} {
		object := cot.EditMetadata(t, cot.Saxpy(t, "gfx942"), func(m cot.Map) { edit(cot.Kernel(t, m, "saxpy")) })
		for _, file := range [][]byte{object, cot.Compress(t, cot.Bundle(t, cot.HIPEntry("gfx942", object)), 2, cot.Zlib)} {
			assertForetold(t, file, map[string]string{"saxpy": words})
		}
	}
}

func TestAConstructorThatCannotRunRefusesEveryKernel(t *testing.T) {
	object := cot.EditMetadata(t, cot.Features(t, "gfx942"), func(m cot.Map) {
		cot.Kernel(t, m, "amdgcn.device.init")[".kernarg_segment_align"] = 512
	})
	assertForetold(t, object, map[string]string{"reverse": "the init kernel"})
}

func TestInspectForetellsRefusalsByCode(t *testing.T) {
	const ordinary = `extern "C" __attribute__((global)) void ordinary(int *out) { *out = 7; }`
	assertForetold(t, testenv.HIP(t, "gfx942", ordinary+`
		extern "C" __attribute__((device, noinline)) void __ockl_hostcall_preview(int *out) { *out = 1; }
		extern "C" __attribute__((global)) void prints(int *out) { __ockl_hostcall_preview(out); }`),
		map[string]string{"ordinary": "", "prints": "hostcall"})
	assertForetold(t, testenv.OpenCL(t, "gfx942", `
		extern __attribute__((visibility("default"))) int elsewhere(void);
		kernel void ordinary(global int *out) { *out = 7; }
		kernel void calls(global int *out) { *out = elsewhere(); }`, "-Wl,-z,undefs"),
		map[string]string{"ordinary": "elsewhere", "calls": "elsewhere"})
}
