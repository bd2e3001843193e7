//go:build linux && (amd64 || arm64)

package cpu

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

//go:generate go run ../../internal/devtools/programgen -targets local:x86_64 -o {name}.x86_64.vmfb testdata/kernels.mlir
//go:generate go run ../../internal/devtools/programgen -targets local:aarch64 -o {name}.aarch64.vmfb testdata/kernels.mlir
//go:generate sh testdata/probe.sh

var architectures = map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "aarch64"}

// probeImage returns testdata/probe.c, compiled.
func probeImage(tb testing.TB, m elf.Machine) []byte {
	tb.Helper()
	image, err := os.ReadFile("testdata/probe." + architectures[m] + ".so")
	require.NoError(tb, err)
	return image
}

// ireeImage returns the executable that IREE compiled from testdata/kernels.mlir.
func ireeImage(tb testing.TB, m elf.Machine) []byte {
	tb.Helper()
	program, err := os.ReadFile("testdata/kernels." + architectures[m] + ".vmfb")
	require.NoError(tb, err)
	members, err := vmfb.Members(input.Bytes(program))
	require.NoError(tb, err)
	i := slices.IndexFunc(members, func(m vmfb.Member) bool { return strings.HasSuffix(m.Name, ".so") })
	require.GreaterOrEqual(tb, i, 0)
	image, err := io.ReadAll(members[i].Data)
	require.NoError(tb, err)
	return image
}

// rig is the local device with an image loaded.
type rig struct {
	tb     testing.TB
	device *device.Device
	stream *device.Stream
	code   *executable.Executable
}

func newRig(tb testing.TB, image []byte) *rig {
	tb.Helper()
	kernels, err := loader{}.Load(image)
	require.NoError(tb, err)
	clear(image) // It is not kept.
	r := &rig{tb: tb}
	r.device, err = device.Open(tb.Context(), "local")
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, r.device.Close()) })
	r.stream, err = r.device.NewStream()
	require.NoError(tb, err)
	r.code, err = r.device.Load(tb.Context(), executable.Go(kernels...))
	require.NoError(tb, err)
	return r
}

func (r *rig) function(name string) *executable.Function {
	f, err := r.code.Function(name)
	require.NoError(r.tb, err)
	return f
}

// run dispatches on a stream of its own, so that a failure leaves the rig working.
func (r *rig) run(name string, grid command.Grid, args ...command.Arg) error {
	stream, err := r.device.NewStream()
	require.NoError(r.tb, err)
	require.NoError(r.tb, stream.Dispatch(r.tb.Context(), r.function(name), grid, args...))
	return stream.Sync(r.tb.Context())
}

func upload[T buffer.Element](r *rig, values []T) *buffer.Buffer {
	b, err := device.Upload(r.tb.Context(), r.device, values)
	require.NoError(r.tb, err)
	return b
}

func download[T buffer.Element](r *rig, b *buffer.Buffer, n int) []T {
	values := make([]T, n)
	require.NoError(r.tb, device.Read(r.tb.Context(), r.stream, b, values))
	return values
}

// editor damages an image, whose parts it finds with debug/elf.
type editor struct {
	tb    testing.TB
	image []byte
	*elf.File
}

func newEditor(tb testing.TB, image []byte) editor {
	tb.Helper()
	f, err := elf.NewFile(bytes.NewReader(slices.Clone(image)))
	require.NoError(tb, err)
	return editor{tb, image, f}
}

func put[T uint8 | uint16 | uint32 | uint64](e editor, offset uint64, value T) {
	_, err := binary.Encode(e.image[offset:], binary.LittleEndian, value)
	require.NoError(e.tb, err)
}

// segment returns where the first program header of that type and flags is.
func (e editor) segment(kind elf.ProgType, flags elf.ProgFlag) uint64 {
	i := slices.IndexFunc(e.Progs, func(p *elf.Prog) bool { return p.Type == kind && p.Flags == flags })
	require.GreaterOrEqual(e.tb, i, 0)
	return uint64(binary.Size(elf.Header64{}) + i*binary.Size(elf.Prog64{}))
}

// tag returns where the dynamic entry is.
func (e editor) tag(tag elf.DynTag) uint64 {
	offset := e.Section(".dynamic").Offset
	for binary.LittleEndian.Uint64(e.image[offset:]) != uint64(tag) {
		offset += 16
	}
	return offset
}

// symbol returns where the symbol's entry is, and where its data is.
func (e editor) symbol(name string) (entry, data uint64) {
	symbols, err := e.DynamicSymbols()
	require.NoError(e.tb, err)
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	require.GreaterOrEqual(e.tb, i, 0)
	section := e.Sections[symbols[i].Section]
	return e.Section(".dynsym").Offset + uint64(i+1)*elf.Sym64Size, symbols[i].Value - section.Addr + section.Offset
}

func (e editor) entry(name string) uint64 {
	entry, _ := e.symbol(name)
	return entry
}

func (e editor) data(name string) uint64 {
	_, data := e.symbol(name)
	return data
}
