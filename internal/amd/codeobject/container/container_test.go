package container_test

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
)

func open(tb testing.TB, data []byte) *container.File {
	tb.Helper()
	f, err := container.OpenBytes(data)
	require.NoError(tb, err)
	return f
}

func load(tb testing.TB, e *container.Entry) []byte {
	tb.Helper()
	object, err := e.Load()
	require.NoError(tb, err)
	return object.ELF
}

// loadAll returns the first error in opening data and loading all its entries.
func loadAll(data []byte) error {
	f, err := container.OpenBytes(data)
	if err != nil {
		return err
	}
	for _, e := range f.Entries {
		if _, err := e.Load(); err != nil {
			return err
		}
	}
	return nil
}

type refusal struct {
	data     []byte
	sentinel error
	says     string
}

func assertRefused(t *testing.T, cases []refusal) {
	t.Helper()
	for i, tc := range cases {
		err := loadAll(tc.data)
		assert.ErrorIs(t, err, tc.sentinel, "case %d: %s", i, tc.says)
		assert.ErrorContains(t, err, tc.says, "case %d", i)
	}
}

func set[T any](tb testing.TB, data []byte, offset uint64, value T) []byte {
	tb.Helper()
	return cot.Edit(tb, data, offset, func(field *T) { *field = value })
}

// watchedReader counts the bytes read, and fails once told to.
type watchedReader struct {
	io.ReaderAt
	bytes atomic.Int64
	err   error
}

func (r *watchedReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	r.bytes.Add(int64(len(p)))
	return r.ReaderAt.ReadAt(p, offset)
}

type sample struct {
	data         []byte
	outer, inner container.Format
}

// samples returns the gfx942 build of saxpy in every format.
func samples(tb testing.TB) map[string]sample {
	tb.Helper()
	object, bundle := cot.Saxpy(tb, "gfx942"), cot.BundleOf(tb, cot.Saxpy, "gfx942")
	exports := []cot.Export{cot.SaxpyExport()}
	amd1, hip1 := cot.AMD1(exports, object), cot.HIP1(exports, object)
	packed := []cot.KpackObject{{Key: "libsaxpy.so#0", Target: "gfx942", Data: object}}
	return map[string]sample{
		"bare":          {object, container.CodeObject, container.CodeObject},
		"bundle":        {bundle, container.Bundle, container.Bundle},
		"zstd v1":       {cot.Compress(tb, bundle, 1, cot.Zstd), container.CompressedBundle, container.CompressedBundle},
		"zstd v2":       {cot.Compress(tb, bundle, 2, cot.Zstd), container.CompressedBundle, container.CompressedBundle},
		"zstd v3":       {cot.Compress(tb, bundle, 3, cot.Zstd), container.CompressedBundle, container.CompressedBundle},
		"zlib v1":       {cot.Compress(tb, bundle, 1, cot.Zlib), container.CompressedBundle, container.CompressedBundle},
		"zlib v2":       {cot.Compress(tb, bundle, 2, cot.Zlib), container.CompressedBundle, container.CompressedBundle},
		"zlib v3":       {cot.Compress(tb, bundle, 3, cot.Zlib), container.CompressedBundle, container.CompressedBundle},
		"library":       {cot.HostLibrary(tb, bundle), container.HostLibrary, container.Bundle},
		"AMD1":          {amd1, container.IREEAMD1, container.IREEAMD1},
		"HIP1":          {hip1, container.IREEHIP1, container.IREEHIP1},
		"AMD1 header":   {cot.WithHeader(tb, amd1), container.IREEAMD1, container.IREEAMD1},
		"HIP1 header":   {cot.WithHeader(tb, hip1), container.IREEHIP1, container.IREEHIP1},
		"vmfb":          {cot.VMFB(tb, cot.File{Name: "a.bin", Data: hip1}), container.IREEModule, container.IREEHIP1},
		"vmfb plain":    {cot.PlainVMFB([]byte("text"), hip1), container.IREEModule, container.IREEHIP1},
		"vmfb embedded": {cot.PlainVMFB(amd1, []byte("text")), container.IREEModule, container.IREEAMD1},
		"HIP1 bundle":   {cot.HIP1(exports, bundle), container.IREEHIP1, container.Bundle},
		"static":        {cot.StaticLibrary(cot.File{Name: "a.o", Data: cot.HostLibrary(tb, bundle)}), container.StaticLibrary, container.Bundle},
		"static bare":   {cot.StaticLibrary(cot.File{Name: "a.hsaco", Data: object}), container.StaticLibrary, container.StaticLibrary},
		"kpack":         {cot.Kpack(tb, false, packed), container.Kpack, container.Kpack},
		"kpack zstd":    {cot.Kpack(tb, true, packed), container.Kpack, container.Kpack},
		"vmfb bare":     {cot.VMFB(tb, cot.File{Name: "a.bin", Data: object}), container.IREEModule, container.IREEModule},
	}
}

func TestEveryFormatGivesTheSameCodeObject(t *testing.T) {
	want := cot.Saxpy(t, "gfx942")
	for name, s := range samples(t) {
		t.Run(name, func(t *testing.T) {
			f := open(t, s.data)
			assert.Equal(t, s.outer, f.Format)
			require.Len(t, f.Entries, 1)
			e, err := pick(t, f, "gfx942:sramecc+:xnack-").FindKernel("saxpy")
			require.NoError(t, err)
			assert.Equal(t, s.inner, e.Format)
			assert.Equal(t, "gfx942", e.Target.String())
			assert.Len(t, want, int(e.Size))
			assert.Equal(t, want, load(t, e))
		})
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	for name, s := range samples(t) {
		for n := 0; n < len(s.data)-8; n += 7 { // a flatbuffer ends in padding that nothing reads
			require.ErrorIs(t, loadAll(s.data[:n]), hal.ErrMalformed, "%d bytes of %s", n, name)
		}
	}
}

func TestReadErrorsAreNotCalledDamage(t *testing.T) {
	for name, s := range samples(t) {
		r := &watchedReader{ReaderAt: bytes.NewReader(s.data)}
		f, err := container.Open(r, int64(len(s.data)))
		require.NoError(t, err)
		r.err = errors.New("the disk is gone")
		_, err = f.Entries[0].Load()
		assert.ErrorIs(t, err, r.err, name)
		assert.NotErrorIs(t, err, hal.ErrMalformed, name)
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	bitcode := []byte("BC\xc0\xde and so on")
	spirv := cot.Bundle(t, cot.File{Name: "hip-spirv64-amd-amdhsa--amdgcnspirv", Data: []byte("\x03\x02\x23\x07")})
	assertRefused(t, []refusal{
		{nil, hal.ErrMalformed, "empty"},
		{[]byte("kernel void k() {}"), hal.ErrMalformed, `starts with "kernel void k() "`},
		{bitcode, hal.ErrUnsupported, "LLVM bitcode"},
		{cot.Bundle(t, cot.HIPEntry("gfx942", bitcode)), hal.ErrUnsupported, "gfx942: unsupported operation: found LLVM bitcode"},
		{[]byte("\x03\x02\x23\x07"), hal.ErrUnsupported, "SPIR-V"},
		{[]byte("\x08\x00\x00\x00ROCM"), hal.ErrUnsupported, "newer IREE"},
		{spirv, hal.ErrUnsupported, "SPIR-V"},
		{cot.HostLibrary(t, cot.Compress(t, spirv, 3, cot.Zstd)), hal.ErrUnsupported, "in place of amdgcnspirv"},
		{cot.VMFB(t, cot.File{Name: "a.fb", Data: cot.HIP1(nil, spirv)}), hal.ErrUnsupported, "without --iree-rocm-use-spirv"},
		{cot.HIP1(nil, []byte("\x03\x02\x23\x07")), hal.ErrUnsupported, "module0: unsupported operation: found SPIR-V"},
		{cot.StaticLibrary(cot.File{Name: "a.bc", Data: bitcode}), hal.ErrUnsupported, "a.bc: unsupported operation: found LLVM bitcode"},
		{[]byte("\x10\xff\x10\xad"), hal.ErrUnsupported, "offload binary"},
		{cot.Bundle(t, cot.File{Name: "hip-nvptx64-nvidia-cuda--sm_90", Data: bitcode}), hal.ErrIncompatible, "sm_90"},
		{bytes.Replace(cot.HostLibrary(t), []byte("hip_fatbin"), []byte("nv_fatbin\x00"), 1), hal.ErrIncompatible, "EM_X86_64"},
		{cot.VMFB(t, cot.File{Name: "cpu.so", Data: cot.HostLibrary(t)}), hal.ErrIncompatible, "cpu.so"},
	})
}

func TestAllGoesOnAfterADamagedEntry(t *testing.T) {
	bundle := cot.Bundle(t,
		cot.HIPEntry("gfx90a", cot.Saxpy(t, "gfx90a")),
		cot.HIPEntry("gfx942", []byte("not code")),
		cot.HIPEntry("gfx1100", cot.Echo(t, "gfx1100")))
	for _, data := range [][]byte{bundle, cot.Compress(t, bundle, 3, cot.Zstd)} {
		var seen []string
		for l, err := range open(t, data).All() {
			if err != nil {
				assert.ErrorIs(t, err, hal.ErrMalformed)
				seen = append(seen, "bad "+l.Entry.Target.String())
				continue
			}
			seen = append(seen, l.Info.Kernels[0].Name)
		}
		assert.Equal(t, []string{"saxpy", "bad gfx942", "echo"}, seen)
	}
}
