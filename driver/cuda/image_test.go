package cuda

import (
	"bytes"
	"debug/elf"
	_ "embed"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

//go:embed testdata/kernels.ptx
var testPTX []byte

func read(data []byte) (image, error) {
	return readImage(hal.Source{Data: bytes.NewReader(data), Size: int64(len(data))})
}

func TestPTXGivesKindsNamesAndTheRequiredSize(t *testing.T) {
	img, err := read(append(slices.Clone(testPTX), 0))
	require.NoError(t, err)
	assert.Equal(t, &ptx{target: "sm_70", kernels: []hal.FunctionInfo{
		{Name: "spin", Params: []hal.Param{{Name: "nanoseconds", Type: "u64", Kind: hal.ParamUntyped}}},
		{Name: "add", GroupSize: [3]uint32{2, 3, 1}, Params: []hal.Param{
			{Name: "counter", Type: "u64", Kind: hal.ParamBuffer},
			{Name: "amount", Type: "u32", Kind: hal.ParamValue},
			{Name: "unused", Type: "f64", Kind: hal.ParamValue},
			{Name: "padding", Type: "b8[12]", Kind: hal.ParamValue},
		}},
		{Name: "fail"},
	}}, img.ptx)
}

func elfHeader(machine elf.Machine, programHeaders uint16) []byte {
	header := elf.Header64{Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: programHeaders}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	data, _ := binary.Append(nil, binary.LittleEndian, header)
	return data
}

// fatbin has one entry, whose header claims payload bytes and which has eight.
func fatbin(payload uint64) []byte {
	data := binary.LittleEndian.AppendUint64([]byte(fatbinMagic+"\x01\x00\x10\x00"), 24)
	data = binary.LittleEndian.AppendUint64(append(data, "\x02\x00\x01\x01\x10\x00\x00\x00"...), payload)
	return append(data, make([]byte, 8)...)
}

func TestFilesThatCUDAWouldReadPastAreRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		data []byte
		want error
	}{
		"whole fatbin":    {fatbin(8), nil},
		"whole ELF":       {elfHeader(elf.EM_CUDA, 0), nil},
		"empty":           {nil, hal.ErrMalformed},
		"text":            {[]byte("__global__ void f() {}"), hal.ErrMalformed},
		"zero within PTX": {slices.Concat(testPTX, []byte{0}, testPTX), hal.ErrMalformed},
		"cut fatbin":      {fatbin(8)[:39], hal.ErrMalformed},
		"long entry":      {fatbin(1<<64 - 16), hal.ErrMalformed},
		"cut ELF":         {elfHeader(elf.EM_CUDA, 1), hal.ErrMalformed},
		"code object":     {elfHeader(elf.EM_AMDGPU, 0), hal.ErrIncompatible},
		"bundle":          {[]byte("CCOB"), hal.ErrIncompatible},
	} {
		_, err := read(tc.data)
		assert.ErrorIs(t, err, tc.want, name)
	}
	_, err := readImage(hal.Source{Data: bytes.NewReader(nil), Size: maxImageBytes + 1})
	assert.ErrorIs(t, err, hal.ErrOutOfRange)
}

// ptxas 12.4 to 12.9 writes its own version, as 124, where ELF has 1.
func TestACubinOfAnyVersionReachesCUDAUnchanged(t *testing.T) {
	for _, version := range []uint32{1, 124, 129} {
		cubin := elfHeader(elf.EM_CUDA, 0)
		binary.LittleEndian.PutUint32(cubin[20:], version)
		img, err := read(cubin)
		require.NoError(t, err, version)
		assert.Equal(t, append(cubin, 0), img.code)
	}
}

// ptxas takes what a C preprocessor leaves.
func TestPTXMayHaveLineMarkers(t *testing.T) {
	want, err := read(testPTX)
	require.NoError(t, err)
	marked := bytes.ReplaceAll(testPTX, []byte("\n."), []byte("\n# 1 \"kernels.ptx\"\n."))
	got, err := read(append([]byte("#line 1 \"a\"\n"), marked...))
	require.NoError(t, err)
	assert.Equal(t, want.ptx, got.ptx)
}

func FuzzReadImage(f *testing.F) {
	for _, seed := range [][]byte{testPTX, fatbin(8), elfHeader(elf.EM_CUDA, 0)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if img, err := read(data); err == nil {
			assert.Equal(t, string(data)+"\x00", string(img.code))
		} else if !errors.Is(err, hal.ErrIncompatible) {
			assert.ErrorIs(t, err, hal.ErrMalformed)
		}
	})
}
