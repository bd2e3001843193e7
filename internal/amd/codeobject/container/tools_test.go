package container_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// workspace is a folder in which tools run.
type workspace struct {
	t   *testing.T
	dir string
}

func newWorkspace(t *testing.T) workspace {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return workspace{t, dir}
}

func (w workspace) write(name string, data []byte) {
	path := filepath.Join(w.dir, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, data, 0o600))
}

// open opens a file so that it can find those beside it.
func (w workspace) open(name string) (*container.File, error) {
	data := w.read(name)
	f, err := container.OpenSource(hal.Source{Data: bytes.NewReader(data), Size: int64(len(data)), Path: filepath.Join(w.dir, name)})
	if err == nil {
		w.t.Cleanup(func() { _ = f.Close() }) // A test may have closed it.
	}
	return f, err
}

func (w workspace) read(name string) []byte {
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	require.NoError(w.t, err)
	return data
}

func (w workspace) run(program string, args ...string) string {
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir = w.dir
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, "%s", out)
	return string(out)
}

// assertAgreesWithBundler compares entries with what clang-offload-bundler finds in a bundle.
func assertAgreesWithBundler(t *testing.T, bundle []byte, entries []*container.Entry) {
	t.Helper()
	w, bundler := newWorkspace(t), testenv.LLVM(t, "clang-offload-bundler")
	w.write("bundle", bundle)
	var names, want []string
	for id := range strings.FieldsSeq(w.run(bundler, "--type=o", "--list", "--input=bundle")) {
		if !strings.HasPrefix(id, "host-") {
			want = append(want, id)
		}
	}
	for _, e := range entries {
		names = append(names, e.Name)
		w.run(bundler, "--type=o", "--unbundle", "--input=bundle", "--targets="+e.Name, "--output=object")
		assert.Equal(t, w.read("object"), load(t, e), e.Name)
	}
	assert.ElementsMatch(t, want, names)
}

func TestBundlesAgreeWithLLVM(t *testing.T) {
	const source = `extern "C" __attribute__((global)) void k(int *p) { *p = 1; }`
	flags := []string{"--gpu-bundle-output", "--offload-arch=gfx90a:xnack+", "--offload-arch=gfx90a:xnack-"}
	built := cot.BundleOf(t, cot.Saxpy, "gfx90a", "gfx942")
	for name, bundle := range map[string][]byte{
		"clang's":            testenv.HIP(t, "gfx1100", source, flags...),
		"clang's compressed": testenv.HIP(t, "gfx1100", source, append(flags, "--offload-compress")...),
		// These show that the builders write what LLVM reads. Version 3 is newer than this LLVM.
		"built":         built,
		"built zlib v1": cot.Compress(t, built, 1, cot.Zlib),
		"built zstd v1": cot.Compress(t, built, 1, cot.Zstd),
		"built zlib v2": cot.Compress(t, built, 2, cot.Zlib),
	} {
		t.Run(name, func(t *testing.T) { assertAgreesWithBundler(t, bundle, open(t, bundle).Entries) })
	}
}

// hostSource defines the kernel %s, and needs none of HIP's headers.
const hostSource = `
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void %s(int *p) { *p = 1; }`

func TestLibraryThatClangLinked(t *testing.T) {
	w, clang := newWorkspace(t), testenv.Clang(t)
	for name, compress := range map[string]string{"first": "--offload-compress", "second": "--no-offload-compress"} {
		w.write(name+".hip", fmt.Appendf(nil, hostSource, name))
		w.run(clang, "-c", "-fPIC", "-O2", "-nogpulib", "-nogpuinc", "-fhip-new-launch-api", "--offload-arch=gfx942,gfx1100", compress, name+".hip")
	}
	w.run(testenv.LLVM(t, "ld.lld"), "-shared", "-o", "library.so", "first.o", "second.o")

	f := open(t, w.read("library.so"))
	assert.Len(t, f.Entries, 4)
	for name, format := range map[string]container.Format{"first": container.CompressedBundle, "second": container.Bundle} {
		e, err := pick(t, f, "gfx1100").FindKernel(name)
		require.NoError(t, err)
		assert.Equal(t, format, e.Format)
	}
	assert.Len(t, open(t, w.read("first.o")).Entries, 2, "an object file has the same section")
}

func TestBitcodeIsRefusedWithACommandThatMendsIt(t *testing.T) {
	w, clang := newWorkspace(t), testenv.Clang(t)
	w.write("k.hip", fmt.Appendf(nil, hostSource, "k"))
	for name, flags := range map[string]string{
		"old.o":   "-fgpu-rdc --no-offload-new-driver",
		"new.o":   "-fgpu-rdc --offload-new-driver",
		"bare.bc": "-fgpu-rdc --cuda-device-only --no-gpu-bundle-output",
	} {
		w.run(clang, strings.Fields("-c -fPIC -O2 -nogpulib -nogpuinc -fhip-new-launch-api --offload-arch=gfx942 k.hip -o "+name+" "+flags)...)
		w.run(testenv.LLVM(t, "llvm-ar"), "rcs", name+".a", name)
		assertRefused(t, []refusal{{w.read(name + ".a"), hal.ErrUnsupported, name + ": unsupported operation: found LLVM bitcode"}})
		_, err := w.open(name)
		require.ErrorIs(t, err, hal.ErrUnsupported)

		_, command, found := strings.Cut(err.Error(), ": clang ")
		require.True(t, found, err)
		command = strings.NewReplacer("PROCESSOR", "gfx942", "OBJECTS", name, "FILE.bc", name, "LIBRARY.so", "out", "FILE.hsaco", "out").Replace(command)
		w.run(clang, strings.Fields(command+" -nogpulib -no-hip-rt -nostdlib")...) // HIP need not be installed
		_, err = pick(t, open(t, w.read("out")), "gfx942").FindKernel("k")
		assert.NoError(t, err, name)
	}
}

// flatc builds a flatbuffer from JSON in which each %s stands for a module.
func flatc(t *testing.T, schema, document string, modules ...[]byte) []byte {
	t.Helper()
	for _, module := range modules {
		var text strings.Builder
		for _, b := range module {
			fmt.Fprintf(&text, `\x%02x`, b)
		}
		document = strings.Replace(document, "%s", text.String(), 1)
	}
	schema, err := filepath.Abs(filepath.Join("..", "..", "..", "iree", "ireefb", schema))
	require.NoError(t, err)
	w := newWorkspace(t)
	w.write("executable.json", []byte(document))
	w.run(testenv.Flatc(t), "--binary", "--allow-non-utf8", schema, "executable.json")
	return w.read("executable.bin")
}

func TestAMD1ThatFlatcBuilt(t *testing.T) {
	object := cot.Saxpy(t, "gfx942")
	data := flatc(t, "amd1.fbs", `{isa: "only informative", modules: [{image: "%s"}], exports: [
		{symbol: "is_generic.kd", workgroup_size: {x: 2, y: 3, z: 4}, binding_flags: [2]},
		{symbol: "saxpy.kd", workgroup_size: {x: 64, y: 1, z: 1}, constant_count: 2, binding_flags: [1, 0]}]}`, object)
	for _, data := range [][]byte{data, cot.WithHeader(t, data)} {
		f := open(t, data)
		require.Len(t, f.Entries, 1)
		assert.Equal(t, object, load(t, f.Entries[0]))
		assert.Equal(t, []container.Export{
			{Name: "is_generic", WorkgroupSize: [3]uint32{2, 3, 4}, Bindings: []container.BindingFlags{container.BindingIndirect}},
			{Name: "saxpy", Ordinal: 1, WorkgroupSize: [3]uint32{64, 1, 1}, ConstantCount: 2, Bindings: []container.BindingFlags{container.BindingReadOnly, 0}},
		}, f.Entries[0].Exports)
	}
}

func TestHIP1ThatFlatcBuilt(t *testing.T) {
	saxpy, features := cot.Saxpy(t, "gfx942"), cot.Features(t, "gfx942")
	f := open(t, flatc(t, "hip1.fbs", `{modules: [{image: "%s"}, {image: "%s"}], exports: [
		{module_index: 1, kernel: "recurse", workgroup_size: {x: 8, y: 4, z: 2}, dynamic_lds: 2048, constant_count: 1, binding_flags: [3]},
		{kernel: "is_generic", workgroup_size: {x: 1, y: 1, z: 1}, binding_flags: [0]}]}`, saxpy, features))
	s := pick(t, f, "gfx942")
	require.Len(t, s.Entries, 2)
	assert.Equal(t, saxpy, load(t, s.Entries[0]))
	e, err := s.FindKernel("recurse")
	require.NoError(t, err)
	assert.Equal(t, features, load(t, e))
	assert.Equal(t, []container.Export{
		{Name: "recurse", WorkgroupSize: [3]uint32{8, 4, 2}, DynamicLDS: 2048, ConstantCount: 1, Bindings: []container.BindingFlags{3}},
	}, e.Exports)
}
