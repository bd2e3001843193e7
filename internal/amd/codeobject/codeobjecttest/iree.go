package codeobjecttest

import (
	"archive/zip"
	"bytes"
	"slices"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/iree/ireefb"
)

// Export is a function of an IREE executable. AMD1 has no Module and no DynamicLDS.
type Export struct {
	Name          string
	Module        uint32
	WorkgroupSize [3]uint32
	Constants     uint32
	BindingFlags  []uint64
	DynamicLDS    uint32
}

// SaxpyExport returns the export for the kernel saxpy of [Saxpy].
func SaxpyExport() Export {
	return Export{Name: "saxpy", WorkgroupSize: [3]uint32{64, 1, 1}, Constants: 2, BindingFlags: []uint64{1, 0}}
}

// AMD1 returns the flatbuffer of IREE's amdgpu target, without a header.
func AMD1(exports []Export, modules ...[]byte) []byte {
	b := flatbuffers.NewBuilder(0)
	exportVector := tables(b, exports, func(x Export) flatbuffers.UOffsetT {
		symbol, flags := b.CreateString(x.Name+".kd"), bindingFlags(b, x)
		ireefb.AMDExportStart(b)
		ireefb.AMDExportAddSymbol(b, symbol)
		ireefb.AMDExportAddWorkgroupSize(b, workgroupSize(b, x))
		ireefb.AMDExportAddConstantCount(b, x.Constants)
		ireefb.AMDExportAddBindingFlags(b, flags)
		return ireefb.AMDExportEnd(b)
	})
	moduleVector := moduleTables(b, modules)
	ireefb.AMDExecutableStart(b)
	ireefb.AMDExecutableAddExports(b, exportVector)
	ireefb.AMDExecutableAddModules(b, moduleVector)
	b.FinishWithFileIdentifier(ireefb.AMDExecutableEnd(b), []byte("AMD1"))
	return b.FinishedBytes()
}

// HIP1 returns the flatbuffer of IREE's hip target, without a header.
func HIP1(exports []Export, modules ...[]byte) []byte {
	b := flatbuffers.NewBuilder(0)
	exportVector := tables(b, exports, func(x Export) flatbuffers.UOffsetT {
		kernel, flags := b.CreateString(x.Name), bindingFlags(b, x)
		ireefb.HIPExportStart(b)
		ireefb.HIPExportAddModuleIndex(b, x.Module)
		ireefb.HIPExportAddKernel(b, kernel)
		ireefb.HIPExportAddWorkgroupSize(b, workgroupSize(b, x))
		ireefb.HIPExportAddDynamicLds(b, x.DynamicLDS)
		ireefb.HIPExportAddConstantCount(b, x.Constants)
		ireefb.HIPExportAddBindingFlags(b, flags)
		return ireefb.HIPExportEnd(b)
	})
	moduleVector := moduleTables(b, modules)
	ireefb.HIPExecutableStart(b)
	ireefb.HIPExecutableAddExports(b, exportVector)
	ireefb.HIPExecutableAddModules(b, moduleVector)
	b.FinishWithFileIdentifier(ireefb.HIPExecutableEnd(b), []byte("HIP1"))
	return b.FinishedBytes()
}

func tables[T any](b *flatbuffers.Builder, items []T, build func(T) flatbuffers.UOffsetT) flatbuffers.UOffsetT {
	offsets := make([]flatbuffers.UOffsetT, len(items))
	for i, item := range items {
		offsets[i] = build(item)
	}
	return b.CreateVectorOfTables(offsets)
}

func moduleTables(b *flatbuffers.Builder, modules [][]byte) flatbuffers.UOffsetT {
	return tables(b, modules, func(object []byte) flatbuffers.UOffsetT {
		image := b.CreateByteString(object)
		ireefb.ModuleStart(b)
		ireefb.ModuleAddImage(b, image)
		return ireefb.ModuleEnd(b)
	})
}

func workgroupSize(b *flatbuffers.Builder, x Export) flatbuffers.UOffsetT {
	return ireefb.CreateSize(b, x.WorkgroupSize[0], x.WorkgroupSize[1], x.WorkgroupSize[2])
}

func bindingFlags(b *flatbuffers.Builder, x Export) flatbuffers.UOffsetT {
	b.StartVector(flatbuffers.SizeUint64, len(x.BindingFlags), flatbuffers.SizeUint64)
	for _, flags := range slices.Backward(x.BindingFlags) {
		b.PrependUint64(flags)
	}
	return b.EndVector(len(x.BindingFlags))
}

// WithHeader puts before an [AMD1] or [HIP1] flatbuffer the header that recent releases of IREE write.
func WithHeader(tb testing.TB, flatbuffer []byte) []byte {
	tb.Helper()
	return put(tb, nil, flatbuffer[4:8], uint32(0), uint64(len(flatbuffer)), [48]byte{}, flatbuffer)
}

// VMFB returns an IREE module of the members, after a VM program that is only its first bytes.
func VMFB(tb testing.TB, members ...File) []byte {
	tb.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, m := range append([]File{{"module.fb", []byte("\x08\x00\x00\x00\x08\x00\x00\x00IREE")}}, members...) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: m.Name, Method: zip.Store})
		require.NoError(tb, err)
		_, err = w.Write(m.Data)
		require.NoError(tb, err)
	}
	require.NoError(tb, archive.Close())
	return out.Bytes()
}

// PlainVMFB returns an IREE module that is no ZIP archive, with one read-only
// segment inside its VM program and one after it.
func PlainVMFB(embedded, external []byte) []byte {
	const offset = 64
	b := flatbuffers.NewBuilder(0)
	data := b.CreateByteVector(embedded)
	ireefb.SegmentStart(b)
	ireefb.SegmentAddEmbedded(b, data)
	first := ireefb.SegmentEnd(b)
	ireefb.SegmentStart(b)
	ireefb.SegmentAddExternalOffset(b, offset)
	ireefb.SegmentAddExternalSize(b, uint64(len(external)))
	segments := b.CreateVectorOfTables([]flatbuffers.UOffsetT{first, ireefb.SegmentEnd(b)})
	ireefb.ProgramStart(b)
	ireefb.ProgramAddSegments(b, segments)
	b.FinishSizePrefixedWithFileIdentifier(ireefb.ProgramEnd(b), []byte("IREE"))
	return slices.Concat(pad(b.FinishedBytes(), 64), make([]byte, offset), external)
}
