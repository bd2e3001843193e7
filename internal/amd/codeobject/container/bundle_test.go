package container_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

func TestBundleThatLLVMCompressed(t *testing.T) {
	f := open(t, cot.SaxpyBundle(t))
	require.Len(t, f.Entries, 3)
	for _, name := range []string{"gfx1100", "gfx90a", "gfx942"} {
		assert.Equal(t, cot.Saxpy(t, name), load(t, pick(t, f, name).Entries[0]))
	}
}

func TestMagicInsideAPayloadDoesNotEndIt(t *testing.T) {
	next := cot.BundleOf(t, cot.Echo, "gfx942")
	for _, method := range []cot.Method{cot.Zlib, cot.Zstd} {
		for version := uint16(1); version <= 3; version++ {
			t.Run(fmt.Sprintf("method %d version %d", method, version), func(t *testing.T) {
				first := cot.MagicInPayload(t, "gfx942", version, method)
				for _, data := range [][]byte{cot.HostLibrary(t, first, next), slices.Concat(first, next)} {
					f := open(t, data)
					require.Len(t, f.Entries, 2)
					assert.Equal(t, cot.Saxpy(t, "gfx942"), load(t, f.Entries[0]))
					assert.Equal(t, cot.Echo(t, "gfx942"), load(t, f.Entries[1]))
				}
			})
		}
	}
}

func TestBadBundles(t *testing.T) {
	const count, firstOffset, firstSize, firstIDSize = 24, 32, 40, 48
	object := cot.Saxpy(t, "gfx942")
	one := cot.Bundle(t, cot.HIPEntry("gfx942", object))
	two := cot.Bundle(t, cot.HIPEntry("gfx942", object), cot.HIPEntry("gfx90a", object))
	assertRefused(t, []refusal{
		{set(t, one, count, uint64(1025)), hal.ErrOutOfRange, "entries in a bundle is 1025"},
		{set(t, one, firstIDSize, uint64(1<<40)), hal.ErrOutOfRange, "entry's id"},
		{set(t, one, firstOffset, uint64(math.MaxUint64)), hal.ErrMalformed, "ends beyond"},
		{set(t, two, firstSize, uint64(len(two)-4096)), hal.ErrMalformed, "overlaps"},
		{two, hal.ErrMalformed, "labelled gfx90a, but holds code for gfx942"},
		{cot.HostLibrary(t, one, bytes.Repeat([]byte("junk"), 10)), hal.ErrMalformed, "offset 12288: malformed file: expected an offload bundle"},
	})
}

func TestBadCompressedBundles(t *testing.T) {
	const method, total, inflated, hash, payload = 6, 8, 16, 24, 32
	bundle := cot.BundleOf(t, cot.Saxpy, "gfx942")
	v3 := cot.Compress(t, bundle, 3, cot.Zstd)
	assertRefused(t, []refusal{
		{cot.Compress(t, bundle, 4, cot.Zstd), hal.ErrUnsupported, "header version 4"},
		{cot.Compress(t, bundle, 0, cot.Zstd), hal.ErrUnsupported, "header version 0"},
		{set(t, v3, method, uint16(2)), hal.ErrUnsupported, "method 2"},
		{set(t, v3, method, cot.Zlib), hal.ErrMalformed, "decompressing"},
		{set(t, v3, total, uint64(31)), hal.ErrMalformed, "less than its header's"},
		{set(t, v3, inflated, uint64(math.MaxUint64)), hal.ErrOutOfRange, "decompressed size of the bundle"},
		{bytes.Repeat(set(t, v3, inflated, uint64(50<<20)), 2), hal.ErrOutOfRange, "decompressed size of the file"},
		{set(t, v3, payload+4, [2]byte{0, 18 << 3}), hal.ErrOutOfRange, "window"}, // a frame that asks for 256 MiB
		{bytes.Repeat(cot.Bundle(t)[:32], 1<<18+1), hal.ErrOutOfRange, "entries in the file"},
		{set(t, v3, inflated, uint64(len(bundle)+1)), hal.ErrMalformed, "does not decompress to"},
		{set(t, cot.Compress(t, append(bundle, 0), 3, cot.Zstd), inflated, uint64(len(bundle))), hal.ErrMalformed, "does not decompress to"},
		{set(t, v3, hash, uint64(1)), hal.ErrMalformed, "its header says 0x1"},
		{cot.Compress(t, v3, 3, cot.Zstd), hal.ErrMalformed, "expected an offload bundle"},
	})
}

// LLVM's zstd streams have no checksum, and a changed instruction is still a valid code object.
func TestNoFlippedBitChangesACompressedCodeObject(t *testing.T) {
	data := cot.Compress(t, cot.BundleOf(t, cot.Saxpy, "gfx942"), 2, cot.Zstd)
	for i := range data {
		flipped := set(t, data, uint64(i), data[i]^1<<(i%8))
		if err := loadAll(flipped); err != nil {
			cot.RequireRefusal(t, err)
			continue
		}
		require.Equal(t, cot.Saxpy(t, "gfx942"), load(t, open(t, flipped).Entries[0]), "byte %d", i)
	}
}
