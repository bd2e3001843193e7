package container_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
)

// fuzz requires that a file is refused, or that listing and loading it agree.
func fuzz(f *testing.F, seeds ...string) {
	f.Helper()
	all := samples(f)
	for _, name := range seeds {
		require.Contains(f, all, name)
		f.Add(all[name].data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := container.OpenBytes(data)
		if err != nil {
			cot.RequireRefusal(t, err)
			return
		}
		_, err = file.Select(container.Device{Target: file.Entries[0].Target})
		require.NoError(t, err)
		for l, listErr := range file.All() {
			object, err := l.Entry.Load()
			require.Equal(t, listErr == nil, err == nil, "listing: %v; loading: %v", listErr, err)
			if err != nil {
				cot.RequireRefusal(t, err)
				continue
			}
			require.Equal(t, l.Info.Kernels, object.Kernels)
		}
	})
}

func FuzzBundle(f *testing.F) {
	f.Add(cot.HostLibrary(f, cot.SaxpyBundle(f), cot.Bundle(f)))
	fuzz(f, "bundle", "library")
}

func FuzzCompressedBundle(f *testing.F) {
	fuzz(f, "zstd v1", "zstd v2", "zstd v3", "zlib v1", "zlib v2", "zlib v3")
}

func FuzzIREEExecutable(f *testing.F) {
	// With only a header for a module, most mutations land in the flatbuffer.
	exports, header := []cot.Export{cot.SaxpyExport(), cot.SaxpyExport()}, cot.Saxpy(f, "gfx942")[:64]
	f.Add(cot.AMD1(exports, header))
	f.Add(cot.HIP1(exports, header, header))
	fuzz(f, "AMD1 header", "HIP1")
}

func FuzzIREEModule(f *testing.F) {
	f.Add(cot.VMFB(f, cot.File{Name: "a", Data: cot.Saxpy(f, "gfx942")[:64]}))
	fuzz(f, "vmfb", "vmfb bare", "vmfb plain", "vmfb embedded")
}

func FuzzStaticLibrary(f *testing.F) {
	f.Add(cot.StaticLibrary(cot.File{Name: "/", Data: []byte("long.o/\n")}, cot.File{Name: "/0", Data: cot.Saxpy(f, "gfx942")[:64]}))
	f.Add(cot.StaticLibrary(cot.File{Name: "#1/4", Data: append([]byte("bsd\x00"), cot.Saxpy(f, "gfx942")[:64]...)}))
	fuzz(f, "static", "static bare")
}

func FuzzKpack(f *testing.F) {
	f.Add(cot.KpackedLibrary(f, "libsaxpy.so", "a_@GFXARCH@.kpack"))
	f.Add(cot.Kpack(f, true, []cot.KpackObject{{Key: "a#0", Target: "gfx942"}, {Key: "a#1", Target: "gfx90a:xnack-"}}))
	fuzz(f, "kpack", "kpack zstd")
}
