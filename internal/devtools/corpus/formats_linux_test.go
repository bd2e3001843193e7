package corpus

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	fixture "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func (r *rig) checkSaxpy(exe *executable.Executable) {
	r.Helper()
	x, y := upload(r, []float32{1, 2, 3, 4}), upload(r, []float32{10, 20, 30, 40})
	r.launch(exe, "saxpy", command.Groups(1).Size(64),
		command.Buffer(x), command.Buffer(y), command.Value(float32(2)), command.Value(uint32(3)))
	assert.Equal(r, []float32{12, 24, 36, 40}, download[float32](r, y))
}

// containers returns saxpy for the rig's target in every format.
func (r *rig) containers() []fixture.File {
	object := fixture.Saxpy(r, r.target)
	bundle := fixture.BundleOf(r, fixture.Saxpy, "gfx90a", "gfx942", "gfx1100")
	echo := fixture.BundleOf(r, fixture.Echo, r.target)
	exports := []fixture.Export{fixture.SaxpyExport()}
	amd1, hip1 := fixture.AMD1(exports, object), fixture.HIP1(exports, object)
	files := []fixture.File{
		{Name: "code object", Data: object},
		{Name: "bundle", Data: bundle},
		{Name: "bundle that LLVM compressed", Data: fixture.SaxpyBundle(r)},
		{Name: "zlib", Data: fixture.Compress(r, bundle, 2, fixture.Zlib)},
		{Name: "library", Data: fixture.HostLibrary(r, echo, bundle)},
		{Name: "AMD1", Data: amd1},
		{Name: "AMD1 with header", Data: fixture.WithHeader(r, amd1)},
		{Name: "HIP1", Data: hip1},
		{Name: "HIP1 with header", Data: fixture.WithHeader(r, hip1)},
		{Name: "vmfb", Data: fixture.VMFB(r, fixture.File{Name: "main_dispatch_0.fb", Data: hip1})},
	}
	for _, version := range []uint16{1, 2, 3} {
		files = append(files, fixture.File{Name: fmt.Sprint("CCOB ", version), Data: fixture.Compress(r, bundle, version, fixture.Zstd)})
	}
	for _, version := range []uint16{2, 3} {
		library := fixture.HostLibrary(r, fixture.MagicInPayload(r, r.target, version, fixture.Zstd), echo)
		files = append(files, fixture.File{Name: fmt.Sprint("magic inside CCOB ", version), Data: library})
	}
	return files
}

func TestFormats(t *testing.T) {
	on(t, withFixtures, func(r *rig) {
		for _, file := range r.containers() {
			r.sub(file.Name, func(r *rig) { r.checkSaxpy(r.load(file.Data)) })
		}
		r.sub("unknown CCOB", func(r *rig) {
			image := fixture.Compress(r, fixture.BundleOf(r, fixture.Saxpy, r.target), 9, fixture.Zstd)
			assert.ErrorContains(r, r.refusal(image, hal.ErrUnsupported), "version 9")
		})
	})
}

// An export's workgroup size and LDS apply without the caller knowing them.
func TestIREEExport(t *testing.T) {
	on(t, []platform{native942, native1100}, func(r *rig) {
		export := fixture.Export{Name: "dynamic_lds", WorkgroupSize: [3]uint32{1, 1, 1}, BindingFlags: []uint64{0}, Constants: 1, DynamicLDS: 1024}
		exe := r.load(fixture.HIP1([]fixture.Export{export}, r.memoryObject()))
		out := output[uint32](r, 4)
		r.launch(exe, "dynamic_lds", command.Groups(1), command.Buffer(out), command.Value(uint32(256)))
		assert.Equal(r, []uint32{256064, 1280, 256, 1024}, download[uint32](r, out))
	})
}

func TestGenericTarget(t *testing.T) {
	isGeneric := func(r *rig, image []byte) uint32 {
		out := output[uint32](r, 1)
		r.launch(r.load(image), "is_generic", single, command.Buffer(out))
		return download[uint32](r, out)[0]
	}
	on(t, []platform{native1100, rocr1100}, func(r *rig) {
		generic := fixture.BundleOf(r, fixture.Saxpy, "gfx942", "gfx11-generic")
		if r.rocr == "" {
			assert.EqualValues(r, 1, isGeneric(r, generic))
		} else {
			assert.Regexp(r, "gfx11-generic.*ROCr", r.refusal(generic, hal.ErrIncompatible).Error())
		}
		assert.Zero(r, isGeneric(r, fixture.BundleOf(r, fixture.Saxpy, "gfx11-generic", "gfx1100")))
		assert.Zero(r, isGeneric(r, fixture.BundleOf(r, fixture.Saxpy, "gfx1100", "gfx11-generic")))
	})
}

func TestMismatchNamesBothSides(t *testing.T) {
	on(t, withFixtures, func(r *rig) {
		for _, image := range [][]byte{
			fixture.Saxpy(r, "gfx1152"),
			fixture.BundleOf(r, fixture.Saxpy, "gfx1152", "gfx90a:xnack+"),
			fixture.HIP1([]fixture.Export{fixture.SaxpyExport()}, fixture.Saxpy(r, "gfx1152")),
		} {
			assert.Regexp(r, "gfx1152.*the device is "+r.target, r.refusal(image, hal.ErrIncompatible).Error())
		}
	})
}

// ROCr trusts what it is given, so a file that reached it could end the process.
func TestDamagedFiles(t *testing.T) {
	on(t, gfx90a, func(r *rig) {
		object := fixture.Features(r, r.target)
		for _, name := range []string{".text", ".note", ".symtab", ".strtab", ".dynsym", ".rela.dyn"} {
			_, header := fixture.Section(r, object, name)
			_ = r.refusal(fixture.Edit(r, object, header, func(s *elf.Section64) { s.Off = 1 << 40 }), hal.ErrMalformed)
		}
		relocations, _ := fixture.Section(r, object, ".rela.dyn")
		_ = r.refusal(fixture.Edit(r, object, relocations.Offset, func(rela *elf.Rela64) { rela.Off = 1 << 40 }), hal.ErrMalformed)

		for _, file := range r.containers() {
			for _, length := range []int{0, 3, 40, len(file.Data) / 4, len(file.Data) / 2} {
				_, err := r.dev.Load(r.Context(), executable.Bytes(file.Data[:length]))
				assert.ErrorIs(r, err, hal.ErrMalformed, "%d bytes of %s", length, file.Name)
			}
		}
		r.checkSaxpy(r.load(fixture.Saxpy(r, r.target)))
	})
}

func TestUndefinedSymbolIsRefused(t *testing.T) {
	const source = `extern __attribute__((device, visibility("default"))) int elsewhere;
		extern "C" __attribute__((global)) void uses(int *out) { *out = elsewhere; }`
	on(t, gfx90a, func(r *rig) {
		image := testenv.HIP(r, r.target, source, "-Xoffload-linker", "--unresolved-symbols=ignore-all")
		assert.ErrorContains(r, r.refusal(image, hal.ErrIncompatible), "elsewhere")
	})
}

func TestStrippedCodeObject(t *testing.T) {
	on(t, gfx90a, func(r *rig) {
		exe := r.openCL("arguments.cl", "-Wl,--strip-all")
		if r.rocr == "" {
			checkMixed(r, exe)
			return
		}
		_, err := exe.Function("mixed")
		assert.ErrorContains(r, err, "stripped")
	})
}

type countingReader struct {
	io.ReaderAt
	bytes atomic.Int64
}

func (c *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	c.bytes.Add(int64(len(p)))
	return c.ReaderAt.ReadAt(p, offset)
}

func TestLibraryLoadsLazily(t *testing.T) {
	on(t, []platform{native942, rocr942}, func(r *rig) {
		padded := append(fixture.Echo(r, r.target), make([]byte, 1<<20)...)
		bundles := slices.Repeat([][]byte{fixture.Bundle(r, fixture.HIPEntry(r.target, padded))}, 32)
		library := fixture.HostLibrary(r, append(bundles, fixture.BundleOf(r, fixture.Saxpy, r.target))...)

		file := &countingReader{ReaderAt: bytes.NewReader(library)}
		exe, err := r.dev.Load(r.Context(), executable.Reader("library", file, int64(len(library))))
		r.keep(exe, err)
		r.checkSaxpy(exe)
		require.Less(r, file.bytes.Load(), int64(len(padded)), "of %d bytes, more were read than one unused code object has", len(library))
	})
}
