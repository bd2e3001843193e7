package codeobject_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// llvm runs a tool of LLVM on the files, and returns what it prints.
func llvm(t *testing.T, tool string, args []string, files ...[]byte) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.LLVM(t, tool), args...)
	for _, data := range files {
		path := filepath.Join(t.TempDir(), "input")
		require.NoError(t, os.WriteFile(path, data, 0o600))
		cmd.Args = append(cmd.Args, path)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return out
}

// readelfKernel is a kernel as llvm-readelf prints its metadata.
type readelfKernel struct {
	Name         string    `yaml:".name"`
	Symbol       string    `yaml:".symbol"`
	Kind         string    `yaml:".kind"`
	KernargSize  uint32    `yaml:".kernarg_segment_size"`
	KernargAlign uint32    `yaml:".kernarg_segment_align"`
	Group        uint32    `yaml:".group_segment_fixed_size"`
	Private      uint32    `yaml:".private_segment_fixed_size"`
	DynamicStack bool      `yaml:".uses_dynamic_stack"`
	Required     [3]uint32 `yaml:".reqd_workgroup_size"`
	Max          uint32    `yaml:".max_flat_workgroup_size"`
	Wavefront    uint32    `yaml:".wavefront_size"`
	SGPRs        uint32    `yaml:".sgpr_count"`
	VGPRs        uint32    `yaml:".vgpr_count"`
	AGPRs        uint32    `yaml:".agpr_count"`
	SGPRSpills   uint32    `yaml:".sgpr_spill_count"`
	VGPRSpills   uint32    `yaml:".vgpr_spill_count"`
	Args         []struct {
		Name         string             `yaml:".name"`
		TypeName     string             `yaml:".type_name"`
		Kind         codeobject.ArgKind `yaml:".value_kind"`
		Offset       uint32             `yaml:".offset"`
		Size         uint32             `yaml:".size"`
		AddressSpace string             `yaml:".address_space"`
		PointeeAlign uint32             `yaml:".pointee_align"`
		Access       codeobject.Access  `yaml:".access"`
		ActualAccess codeobject.Access  `yaml:".actual_access"`
		Const        bool               `yaml:".is_const"`
		Restrict     bool               `yaml:".is_restrict"`
	} `yaml:".args"`
}

// readelfKernels returns the kernels of a code object, as llvm-readelf finds them.
func readelfKernels(t *testing.T, data []byte) []codeobject.Kernel {
	t.Helper()
	var dump []struct {
		DynamicSymbols []struct {
			Symbol struct {
				Name  struct{ Name string }
				Value uint64
			}
		}
	}
	require.NoError(t, json.Unmarshal(llvm(t, "llvm-readelf", []string{"--elf-output-style=JSON", "--dyn-syms"}, data), &dump))
	address := make(map[string]uint64)
	for _, s := range dump[0].DynamicSymbols {
		address[s.Symbol.Name.Name] = s.Symbol.Value
	}
	_, document, _ := bytes.Cut(llvm(t, "llvm-readelf", []string{"--notes"}, data), []byte("---\n"))
	var metadata struct {
		Kernels []readelfKernel `yaml:"amdhsa.kernels"`
	}
	require.NoError(t, yaml.Unmarshal(document, &metadata))
	require.NotEmpty(t, metadata.Kernels)

	// AMDGPUUsage puts COMPUTE_PGM_RSRC1 at this offset in a descriptor. lld gives .rodata its address as its offset in the file.
	const resourcesOffset = 48
	kernels := make([]codeobject.Kernel, len(metadata.Kernels))
	for i, k := range metadata.Kernels {
		kernels[i] = codeobject.Kernel{
			Name: k.Name, Symbol: k.Symbol, Kind: codeobject.KernelKind(cmp.Or(k.Kind, "normal")),
			DescriptorOffset: address[k.Symbol], EntryOffset: address[k.Name],
			KernargSize: k.KernargSize, KernargAlign: k.KernargAlign,
			GroupSegmentSize: k.Group, PrivateSegmentSize: k.Private, DynamicStack: k.DynamicStack,
			RequiredWorkgroupSize: k.Required, MaxWorkgroupSize: k.Max, WavefrontSize: k.Wavefront,
			SGPRs: k.SGPRs, VGPRs: k.VGPRs, AGPRs: k.AGPRs, SGPRSpills: k.SGPRSpills, VGPRSpills: k.VGPRSpills,
			Resources: binary.LittleEndian.Uint32(data[address[k.Symbol]+resourcesOffset:]),
		}
		for _, a := range k.Args {
			kernels[i].Args = append(kernels[i].Args, codeobject.Arg(a))
		}
	}
	return kernels
}

func TestKernelsAgreeWithReadelf(t *testing.T) {
	const source = `
typedef struct { char c; double d; } pair;
kernel void all_kinds(local float4 *tile, constant int *table, volatile global int *out, read_only image2d_t image,
                      sampler_t sampler, pair p, char c, short3 v) {
  tile[get_local_id(0)] = p.d + c + v.y;
  out[get_global_id(0)] = table[0] + tile[0].x;
}
kernel void nothing(void) {}`
	for name, data := range map[string][]byte{
		"features":      codeobjecttest.Features(t, "gfx90a"),
		"generic":       codeobjecttest.Saxpy(t, "gfx11-generic"),
		"edited":        codeobjecttest.PartialHidden(t, "gfx1100"),
		"wave64":        testenv.OpenCL(t, "gfx1100", source, "-cl-kernel-arg-info", "-mwavefrontsize64"),
		"version 4":     testenv.OpenCL(t, "gfx90a", source, "-mcode-object-version=4"),
		"not optimised": testenv.OpenCL(t, "gfx942", source, "-O0", "-g", "-gz", "-Wl,--emit-relocs"),
	} {
		assert.Equal(t, readelfKernels(t, data), parse(t, data).Kernels, name)
	}
}

// link assembles each source for gfx942, and links them.
func link(t *testing.T, sources ...string) []byte {
	t.Helper()
	var objects [][]byte
	for _, source := range sources {
		objects = append(objects, llvm(t, "llvm-mc", []string{"-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"}, []byte(source)))
	}
	return llvm(t, "ld.lld", []string{"-shared", "-o", "-"}, objects...)
}

func assemblyKernel(name string) string {
	return strings.ReplaceAll(`
.text
.globl NAME
.protected NAME
.p2align 8
.type NAME,@function
NAME: s_endpgm
.rodata
.p2align 6
.amdhsa_kernel NAME
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 4
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {.name: NAME, .symbol: NAME.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8, .group_segment_fixed_size: 0,
     .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 4, .max_flat_workgroup_size: 256}
.end_amdgpu_metadata
`, "NAME", name)
}

func TestLinkedAssemblyHasTheKernelsOfEveryInput(t *testing.T) {
	object := parse(t, link(t, assemblyKernel("first"), assemblyKernel("second")))
	require.Len(t, object.Kernels, 2)
	assert.EqualValues(t, 16, object.Kernel("first").KernargSize, "the descriptor leaves it unspecified")
}

func TestSymbolicRelocation(t *testing.T) {
	const base = 0x7f00_0000_0000
	object := parse(t, link(t, assemblyKernel("k")+`
.data
.globl pointer, pointee
.type pointer,@object
.type pointee,@object
pointer: .quad pointee+5
pointee: .quad 0
`))
	require.Contains(t, string(llvm(t, "llvm-readelf", []string{"-r"}, object.ELF)), "R_AMDGPU_ABS64")
	image := make([]byte, object.ImageSize)
	require.NoError(t, object.Layout(image, base))
	assert.Equal(t, base+object.Global("pointee").Offset+5, binary.LittleEndian.Uint64(image[object.Global("pointer").Offset:]))
}

func TestUndefinedSymbols(t *testing.T) {
	object := parse(t, link(t, assemblyKernel("k")+".data\n.globl unused\n.quad missing\n.quad absent\n.quad missing\n"))
	require.Contains(t, string(llvm(t, "llvm-readelf", []string{"--dyn-syms"}, object.ELF)), "UND unused")
	assert.Equal(t, []string{"absent", "missing"}, object.Undefined)
	err := object.Layout(make([]byte, object.ImageSize), 0)
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, "absent, missing")
}

func TestStripped(t *testing.T) {
	object := parse(t, testenv.OpenCL(t, "gfx942", `kernel void k(void) {}`, "-Wl,--strip-all"))
	assert.True(t, object.Stripped)
	assert.NotNil(t, object.Kernel("k"))
}
