package container_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

const kpackPattern = "../.kpack/blas_@GFXARCH@.kpack"

func TestLibraryWithKpackArchives(t *testing.T) {
	w := newWorkspace(t)
	w.write("lib/libblas.so", cot.KpackedLibrary(t, "stage/libblas.so", "absent.kpack", kpackPattern))
	_, err := w.open("lib/libblas.so")
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, filepath.Join(w.dir, ".kpack", "blas_gfx*.kpack"))

	w.write(".kpack/blas_gfx90a.kpack", cot.Kpack(t, true, []cot.KpackObject{
		{Key: "stage/libblas.so#10", Target: "gfx90a", Data: cot.Echo(t, "gfx90a")},
		{Key: "stage/libblas.so#9", Target: "gfx90a", Data: cot.Saxpy(t, "gfx90a")},
		{Key: "stage/libblas.so.1#0", Target: "gfx90a", Data: cot.Features(t, "gfx90a")},
	}))
	// As in PyTorch's wheels, the archive for a setting of xnack has only some of the code.
	w.write(".kpack/blas_gfx90a:xnack-.kpack", cot.Kpack(t, false, []cot.KpackObject{
		{Key: "stage/libblas.so#9", Target: "gfx90a:xnack-", Data: cot.Saxpy(t, "gfx90a:xnack-")},
	}))
	w.write(".kpack/blas_test_gfx942.kpack", []byte("another library's"))
	w.write(".kpack/blas_gfx1100.kpack", bytes.Repeat([]byte("damaged"), 3))
	f, err := w.open("lib/libblas.so")
	require.NoError(t, err)
	for device, saxpy := range map[string]string{"gfx90a:sramecc+:xnack-": "gfx90a:xnack-", "gfx90a:sramecc+:xnack+": "gfx90a"} {
		entries := pick(t, f, device).Entries
		require.Equal(t, []string{"stage/libblas.so#9", "stage/libblas.so#10"}, entryNames(entries))
		assert.Equal(t, cot.Saxpy(t, saxpy), load(t, entries[0]))
		assert.Equal(t, cot.Echo(t, "gfx90a"), load(t, entries[1]))
	}

	_, err = f.Select(device(t, "gfx942:sramecc+:xnack-"))
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, filepath.Join(w.dir, ".kpack", "blas_gfx942.kpack"))
	assert.ErrorContains(t, err, "blas_gfx1100.kpack: malformed file: expected a kpack archive")

	require.NoError(t, f.Close())
	_, err = f.Entries[0].Load()
	assert.ErrorIs(t, err, os.ErrClosed)
}

func TestBadKpacks(t *testing.T) {
	objects := []cot.KpackObject{{Key: "a#0", Target: "gfx942", Data: cot.Saxpy(t, "gfx942")}}
	with := func(compress bool, key string, value any) []byte {
		return cot.Kpack(t, compress, objects, func(table cot.Map) { table[key] = value })
	}
	listing := func(object cot.Map) cot.Map { return cot.Map{"a#0": cot.Map{"gfx942": object}} }
	sound := cot.Kpack(t, true, objects)
	assertRefused(t, []refusal{
		{cot.KpackedLibrary(t, "a", kpackPattern), hal.ErrIncompatible, `kpack archives at ["` + kpackPattern},
		{cot.KpackedLibrary(t, "a"), hal.ErrMalformed, "no kpack archive"},
		{set(t, sound, 4, uint32(2)), hal.ErrUnsupported, "version 2"},
		{set(t, sound, 8, uint64(1<<63)), hal.ErrMalformed, "ends beyond"},
		{set(t, sound, 64, uint32(1<<20)), hal.ErrOutOfRange, "number of objects"},
		{append(sound, make([]byte, 16<<20)...), hal.ErrOutOfRange, "table of contents"},
		{with(true, "compression_scheme", "xz"), hal.ErrUnsupported, `"xz"`},
		{with(true, "toc", 1), hal.ErrMalformed, "table of contents"},
		{with(true, "toc", listing(cot.Map{"ordinal": 1})), hal.ErrMalformed, "object 1 of 1"},
		{with(true, "toc", listing(cot.Map{"original_size": 1 << 20})), hal.ErrMalformed, "does not decompress to"},
		{with(true, "toc", listing(cot.Map{"original_size": 1 << 30})), hal.ErrOutOfRange, "decompressed size of the file"},
		{with(false, "toc", cot.Map{"a#0": cot.Map{"gfx942": cot.Map{}, "gfx90a": cot.Map{}}}), hal.ErrMalformed, "overlaps"},
		{with(false, "toc", cot.Map{"a#0": cot.Map{"gfx90a": cot.Map{}}}), hal.ErrMalformed, "kpack entry a#0 for gfx90a: malformed file: it is labelled"},
		{with(false, "toc", cot.Map{"a#0": cot.Map{"amdgcnspirv": cot.Map{}}}), hal.ErrUnsupported, "SPIR-V"},
	})
	assert.NoError(t, loadAll(with(true, "format_version", []byte("a key that only describes"))))
}
