package corpus

import (
	"bytes"
	"debug/elf"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	fixture "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// From LLVM 23 on, the triple's architecture may carry the processor's version.
func TestVersionedTriple(t *testing.T) {
	architectures := map[string]string{"gfx90a": "amdgpu9.0a", "gfx942": "amdgpu9.42", "gfx1100": "amdgpu11.00"}
	on(t, withFixtures, func(r *rig) {
		triple := architectures[r.target] + "-amd-amdhsa"
		object := fixture.EditMetadata(r, fixture.Saxpy(r, r.target), func(m fixture.Map) { m["amdhsa.target"] = triple + "-unknown-" + r.target })
		r.checkSaxpy(r.load(object))
		r.checkSaxpy(r.load(fixture.Bundle(r, fixture.File{Name: "hipv4-" + triple + "--" + r.target, Data: object})))
	})
}

// editKernel returns saxpy's code object with one key of a kernel's metadata set.
func (r *rig) editKernel(name, key string, value any) []byte {
	return fixture.EditMetadata(r, fixture.Saxpy(r, r.target), func(m fixture.Map) { fixture.Kernel(r, m, name)[key] = value })
}

func TestWhatOnlyDescribesIsNoReasonToRefuse(t *testing.T) {
	on(t, gfx90a, func(r *rig) {
		top := func(key string, value any) []byte {
			return fixture.EditMetadata(r, fixture.Saxpy(r, r.target), func(m fixture.Map) { m[key] = value })
		}
		arg := func(key string, value any) []byte {
			return fixture.EditMetadata(r, fixture.Saxpy(r, r.target), func(m fixture.Map) {
				fixture.First(r, fixture.Kernel(r, m, "saxpy"), ".args")[key] = value
			})
		}
		for name, image := range map[string][]byte{
			"another processor": top("amdhsa.target", "amdgcn-amd-amdhsa--gfx942"),
			"another triple":    top("amdhsa.target", "radeon-amd-linux"),
			"target as a map":   top("amdhsa.target", fixture.Map{"processor": "gfx90a"}),
			"version":           top("amdhsa.version", []int{2, 0, 1}),
			"new key":           top("amdhsa.new", []string{"value"}),
			"kind":              r.editKernel("saxpy", ".kind", "new"),
			"register count":    r.editKernel("saxpy", ".vgpr_count", "dynamic"),
			"alignment of zero": r.editKernel("saxpy", ".kernarg_segment_align", 0),
			"odd alignment":     r.editKernel("saxpy", ".kernarg_segment_align", 24),
			"wavefront size":    r.editKernel("saxpy", ".wavefront_size", 32),
			"more LDS":          r.editKernel("saxpy", ".group_segment_fixed_size", 16),
			"longer arguments":  r.editKernel("saxpy", ".kernarg_segment_size", 32),
			"cluster of one":    r.editKernel("saxpy", ".cluster_dims", []int{1, 1, 1}),
			"type as a map":     arg(".type_name", fixture.Map{"pointer": "float"}),
			"access":            arg(".actual_access", 3),
			"buffer alignment":  arg(".pointee_align", 12),
		} {
			r.sub(name, func(r *rig) { r.checkSaxpy(r.load(image)) })
		}
	})
}

func TestWhatOneKernelNeedsRefusesOnlyThatKernel(t *testing.T) {
	on(t, gfx90a, func(r *rig) {
		args := func(kind string) []fixture.Map { return []fixture.Map{{".value_kind": kind, ".offset": 0, ".size": 8}} }
		for _, c := range []struct {
			key   string
			value any
			want  error
			says  string
		}{
			{".args", args("tensor"), hal.ErrUnsupported, "tensor"},
			{".args", args("hidden_new"), hal.ErrUnsupported, "hidden_new"},
			{".cluster_dims", []int{2, 1, 1}, hal.ErrUnsupported, "clusters"},
			{".kernarg_segment_size", 1 << 31, hal.ErrOutOfRange, "2147483648 bytes"},
			{".kernarg_segment_align", 1<<31 + 1, hal.ErrOutOfRange, "aligned to 2147483648"},
			{".reqd_workgroup_size", []int{64, 64, 1}, hal.ErrOutOfRange, "[64 64 1]"},
		} {
			r.sub(c.says, func(r *rig) {
				exe := r.load(r.editKernel("is_generic", c.key, c.value))
				f, err := exe.Function("is_generic")
				if err == nil {
					err = r.stream.Dispatch(r.Context(), f, command.Groups(1), command.Null())
				}
				assert.ErrorIs(r, err, c.want)
				assert.ErrorContains(r, err, c.says)
				r.checkSaxpy(exe)
			})
		}
	})
}

// unknownChip returns saxpy under a processor number that the table of chips lacks, with a name as long as gfx1100.
func unknownChip(t *testing.T, name string) []byte {
	t.Helper()
	object := bytes.ReplaceAll(fixture.Saxpy(t, "gfx1100"), []byte("gfx1100"), []byte(name))
	return fixture.Edit(t, object, 0, func(h *elf.Header64) { h.Flags = 0xfe })
}

func TestCodeForAnUnknownChip(t *testing.T) {
	r := open(t, native1100, "")
	bundle := fixture.Bundle(t,
		fixture.HIPEntry("gfx1400:new+", unknownChip(t, "gfx1400")),
		fixture.HIPEntry("gfx1100:new+", fixture.Echo(t, "gfx1100")),
		fixture.HIPEntry("gfx1100", fixture.Saxpy(t, "gfx1100")))
	r.checkSaxpy(r.load(bundle))
	assert.Equal(t, []string{"gfx1400:new+ saxpy", "gfx1100:new+ echo", "gfx1100 saxpy"}, firstKernels(t, bundle))

	// The header's number is not gfx1100's, so the metadata cannot make it so.
	for name, want := range map[string]string{"gfx1400": "gfx1400", "gfx14-x": "gfx14-x", "radeon1": "unknown-0xfe", "gfx1100": "unknown-0xfe"} {
		object := unknownChip(t, name)
		assert.Equal(t, []string{want + " saxpy"}, firstKernels(t, object))
		assert.ErrorContains(t, r.refusal(object, hal.ErrIncompatible), "has code for "+want)
	}
}

// firstKernels inspects a file, and returns each code object's target and first kernel.
func firstKernels(t *testing.T, image []byte) (found []string) {
	t.Helper()
	file, err := executable.Inspect(executable.Bytes(image))
	require.NoError(t, err)
	for object, err := range file.Objects() {
		require.NoError(t, err)
		found = append(found, object.Target+" "+object.Kernels[0].Name)
	}
	require.NoError(t, file.Close())
	return found
}

// The metadata of assembly source is optional.
func TestVariablesWithoutMetadata(t *testing.T) {
	const source = `__attribute__((device)) int answer = 42;`
	on(t, gfx90a, func(r *rig) {
		object := testenv.HIP(r, r.target, source)
		notes, _ := fixture.Section(r, object, ".note")
		const typeOffset, unknownType = 8, 99
		object = fixture.Edit(r, object, notes.Offset+typeOffset, func(kind *uint32) { *kind = unknownType })
		assert.Equal(r, []int32{42}, download[int32](r, r.global(r.load(object), "answer")))
	})
}
