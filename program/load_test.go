package program_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/weights"
)

func TestEachTargetRuns(t *testing.T) {
	for name, uris := range map[string][]string{
		"scale.local":        {"local"},
		"scale.hip":          {"vgpu://gfx942", "vgpu://gfx942?gpus=2"},
		"scale.amdgpu":       {"vgpu://gfx942", "vgpu://gfx942?check=on"},
		"scale.amdgpu-chips": {"vgpu://gfx942", "vgpu://gfx1100"},
	} {
		t.Run(name, func(t *testing.T) { onURIs(t, uris, func(s *session) { s.play(s.load(name), scaleWorks) }) })
	}
}

func TestAFileForAnotherDeviceIsRefusedWithTheFlags(t *testing.T) {
	for _, test := range []struct{ uri, name, builtFor, flag string }{
		{"local", "scale.hip", "hip", "--iree-hal-target-device=local"},
		{"local", "scale.cuda", "cuda", "--iree-hal-target-device=local"},
		{"vgpu://gfx942", "scale.local", "local", "--iree-rocm-target=gfx942"},
		{"vgpu://gfx942", "scale.cuda", "sm_60", "--iree-rocm-target=gfx942"},
		{"vgpu://gfx1100", "scale.hip", "gfx942", "--iree-rocm-target=gfx1100"},
		{"vgpu://gfx1100", "scale.amdgpu", "gfx942", "--iree-rocm-target=gfx1100"},
		{"vgpu://gfx1030", "scale.hip", "gfx942", "halctl compile"},
		{"vgpu://gfx90a", "scale", "gfx942", "--iree-rocm-target=gfx90a"},
		{"vgpu://gfx90a", "scale.amdgpu-chips", "gfx1100", "--iree-rocm-target=gfx90a"},
		{"vgpu://gfx942", "two_devices.hip", "2", "--iree-rocm-target=gfx942"},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := newSession(t, test.uri).loadError(compiled(test.name))
			refused(t, err, hal.ErrIncompatible, test.builtFor, test.flag)
			assert.NotContains(t, err.Error(), "#hal.", "the compiler's own message runs to kilobytes")
		})
	}
}

func TestCodeForAnotherCPUIsRefused(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("the feature is one of x86-64")
	}
	// Only AMD's CPUs of 2011 to 2016 have XOP. The new text has the length of the old.
	file := bytes.Replace(readBare(t, "scale.local"), []byte(`cpu = "generic", cpu_features = ""`), []byte(`cpu = "old", cpu_features = "+xop"`), 1)
	refused(t, newSession(t, "local").loadError(executable.Bytes(file)), hal.ErrIncompatible, "xop", "--iree-llvmcpu-target-cpu=host")
}

func TestTwoDevices(t *testing.T) {
	for name, uris := range map[string][]string{
		"two_devices.local": {"local"},
		"two_devices.hip":   {"vgpu://gfx942?gpus=2", "vgpu://gfx942?gpus=2&peer=off", "vgpu://gfx942?gpus=3&check=on"},
	} {
		onURIs(t, uris, func(s *session) {
			p, works := s.load(name), step{function: "main", args: "3xf32=1 2 3", want: "3xf32=3 14 33"}
			s.play(p, works, works)
			results, done := s.callAsync(p, nil, "main", s.tensor("3xf32=3 2 1"))
			require.NoError(s, done.Wait(s.ctx))
			s.holds("3xf32=33 14 3", results...)
			if gpus := s.dev.MemoryStats().GPUs; len(gpus) > 1 {
				assert.Positive(s, gpus[1].PeakInUse)
			}
		})
	}
}

func TestLinkedModules(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("linked", program.WithModule(compiled("library"))),
			step{function: "main", args: "3xf32=1 2 3", want: "3xf32=4 16 36"},
			step{function: "library.square", args: "2xf32=3 4", want: "2xf32=9 16"},
		)
		refused(s.T, s.loadError(compiled("linked")), hal.ErrNotFound, "library")
	})
}

func TestANewerHALIsRefused(t *testing.T) {
	onEachDevice(t, func(s *session) { refused(s.T, s.loadError(compiled("future")), hal.ErrIncompatible, "999", "7") })
}

var affineWorks = step{function: "main", args: "3xf32=1 2 3", want: "3xf32=2.5 4.5 6.5"}

// archive has gain, a splat of 2, and bias, with 0.5 three times.
func (s *session) archive() *weights.File {
	s.Helper()
	f, err := weights.Open("testdata/net.irpa")
	require.NoError(s, err)
	s.closeLater(f)
	return f
}

func TestWeights(t *testing.T) {
	onEachDevice(t, func(s *session) {
		s.play(s.load("affine", program.WithWeights("net", s.archive())), affineWorks)

		first := byteWeights{"gain": s.encode(hal.Float32, "1 0 -1")}
		s.play(s.load("affine", program.WithWeights("net", first), program.WithWeights("net", s.archive())),
			step{function: "main", args: "3xf32=1 2 3", want: "3xf32=1.5 0.5 -2.5"})
	})
}

// failingWeights has every key, and cannot read any.
type failingWeights struct{ err error }

func (w failingWeights) Reader(string) (*io.SectionReader, error) {
	return io.NewSectionReader(w, 0, 12), nil
}

func (w failingWeights) ReadAt([]byte, int64) (int, error) { return 0, w.err }

func TestBadWeightsAreNamed(t *testing.T) {
	onEachDevice(t, func(s *session) {
		affine, whole := compiled("affine"), make([]byte, 12)
		with := func(scope string, w program.Weights) error { return s.loadError(affine, program.WithWeights(scope, w)) }
		refused(s.T, s.loadError(affine), hal.ErrNotFound, `"net"`)
		refused(s.T, with("model", s.archive()), hal.ErrNotFound, `"net"`, `"model"`)
		refused(s.T, with("net", byteWeights{"gain": whole}), hal.ErrNotFound, `"net"`, `"bias"`)
		refused(s.T, with("net", byteWeights{"gain": whole, "bias": whole[:8]}), hal.ErrOutOfRange, `"net"`, `"bias"`, "8", "12")
		refused(s.T, with("net", failingWeights{errBroken}), errBroken, `"net"`)
		refused(s.T, with("net", failingWeights{io.EOF}), io.ErrUnexpectedEOF, `"net"`)
	})
}

func TestNilIsRefused(t *testing.T) {
	s := newSession(t, "local")
	for _, option := range []program.Option{nil, program.WithWeights("net", nil), program.WithTraceOutput(nil)} {
		refused(t, s.loadError(compiled("scale"), option), hal.ErrInvalidArgument, "nil")
	}
	_, err := program.Load(s.ctx, nil, compiled("scale"))
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	_, err = program.CompileFlags(nil)
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)

	var p *program.Program
	_, err = p.Call(s.ctx, "main")
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.Empty(t, p.Functions())
	assert.NoError(t, p.Close())
}

func TestACancelledLoadLeavesNothing(t *testing.T) {
	onEachDevice(t, func(s *session) {
		ctx, cancel := context.WithCancel(s.ctx)
		cancel()
		_, err := program.Load(ctx, s.dev, compiled("state"))
		require.ErrorIs(s, err, context.Canceled)
	})
}

// cancellingWeights cancels a load at its first read.
type cancellingWeights struct {
	cancel context.CancelFunc
	reads  atomic.Int32
}

func (w *cancellingWeights) Reader(string) (*io.SectionReader, error) {
	return io.NewSectionReader(w, 0, 12), nil
}

func (w *cancellingWeights) ReadAt(p []byte, _ int64) (int, error) {
	w.reads.Add(1)
	time.Sleep(moment) // The load queues its other weights meanwhile.
	w.cancel()
	return len(p), nil
}

func TestACancelledLoadReadsNoMoreWeights(t *testing.T) {
	onEachDevice(t, func(s *session) {
		ctx, cancel := context.WithCancel(s.ctx)
		w := &cancellingWeights{cancel: cancel}
		_, err := program.Load(ctx, s.dev, compiled("affine"), program.WithWeights("net", w))
		require.ErrorIs(s, err, context.Canceled)
		s.settlesAt(footprint{})
		assert.EqualValues(s, 1, w.reads.Load())
	})
}

func TestWhatIsNoProgramIsRefused(t *testing.T) {
	s := newSession(t, "local")
	refused(t, s.loadError(compiled("absent")), fs.ErrNotExist, "absent.vmfb")
	refused(t, s.loadError(executable.File("testdata/scale.mlir")), program.ErrNotProgram, "scale.mlir")
	refused(t, s.loadError(executable.Bytes([]byte("IREE"))), hal.ErrMalformed)
	refused(t, s.loadError(executable.Go()), program.ErrNotProgram)
	refused(t, s.loadError(executable.Source{}), hal.ErrInvalidArgument)
	refused(t, s.loadError(compiled("scale"), program.WithModule(compiled("absent"))), fs.ErrNotExist)
}

func readProgram(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".vmfb")
	require.NoError(t, err)
	return data
}

// readBare returns a program without its optional ZIP header, and so with no checksum.
func readBare(t *testing.T, name string) []byte {
	t.Helper()
	const zipHeaderBytes = 64
	return readProgram(t, name)[zipHeaderBytes:]
}

func TestAFlippedBitIsFound(t *testing.T) {
	for name, uri := range map[string]string{"scale.local": "local", "scale.hip": "vgpu://gfx942"} {
		s := newSession(t, uri)
		// The first is in the bytecode module, and the second in every executable.
		for sound, damaged := range map[string]string{"input0": "input1", "\x7fELF": "\x7fELG"} {
			file := bytes.ReplaceAll(readProgram(t, name), []byte(sound), []byte(damaged))
			refused(t, s.loadError(executable.Bytes(file)), hal.ErrMalformed, "CRC")
		}
	}
}

func TestTruncatedFilesAreRefused(t *testing.T) {
	for name, uri := range map[string]string{"scale.local": "local", "scale.hip": "vgpu://gfx942"} {
		s, file := newSession(t, uri), readProgram(t, name)
		// The ZIP directory at the end is never read, and the last segment is padded.
		needed := bytes.Index(file, []byte("PK\x01\x02")) - 64
		require.Positive(t, needed)
		for size := 1; size < needed; size += 97 {
			require.ErrorIs(t, s.loadError(executable.Bytes(file[:size])), hal.ErrMalformed, "%d bytes of %s", size, name)
		}
	}
}

// With no checksum, a damaged program may still be valid, and may loop. With exec=off its kernels do not run.
func TestDamagedFilesNeverCrashOrLeak(t *testing.T) {
	s, random := newSession(t, "vgpu://gfx942?exec=off&vram=64MiB"), rand.New(rand.NewPCG(1, 2))
	file, args := readBare(t, "scale.hip"), s.values(scaleWorks.args)
	module := bytes.Index(file, []byte("HIP1"))
	require.Positive(t, module)
	rounds, refusals := 300, 0
	if testenv.Full() {
		rounds = 5000
	}
	for range rounds {
		damaged := slices.Clone(file)
		damaged[random.IntN(module)] ^= 1 << random.IntN(8)
		ctx, cancel := context.WithTimeout(t.Context(), 5*moment)
		p, err := program.Load(ctx, s.dev, executable.Bytes(damaged))
		if err == nil {
			var results program.Results
			results, err = p.Call(ctx, "main", args...)
			require.NoError(t, results.Close())
			require.NoError(t, p.Close())
		}
		if cancel(); err != nil {
			refusals++
		}
	}
	assert.Positive(t, refusals)
	assert.Less(t, refusals, rounds)
	assert.NoError(t, s.dev.Err())
}

func TestLargeConstantsAreStreamed(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector makes pools drop what they hold, and so adds allocations")
	}
	const size = 24 << 20 // Large, since the virtual GPU's own 2 or 3 MiB count as heap too.
	constant := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(constant)
	path := filepath.Join(t.TempDir(), "constant.vmfb")
	compile := testenv.IREE(t, "iree-compile", "-", "--iree-hal-target-device=hip", "--iree-rocm-target=gfx942", "-o", path)
	compile.Stdin = strings.NewReader(fmt.Sprintf(`func.func @main() -> tensor<%[1]dxi8> {
		%%c = arith.constant dense<"0x%[2]x"> : tensor<%[1]dxi8>
		return %%c : tensor<%[1]dxi8>
	}`, size, constant))
	out, err := compile.CombinedOutput()
	require.NoError(t, err, "%.1000s", out)

	s := newSession(t, "vgpu://gfx942", device.WithStaging(2, 256<<10))
	s.play(s.load("results"), primesWork) // The device's first transfer loads its kernels.
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	p, err := program.Load(s.ctx, s.dev, executable.File(path))
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	s.closeLater(p)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/4), "Go's heap")
	assert.Less(t, s.dev.MemoryStats().Host.Reserved, int64(size/2), "pinned memory")

	got, err := device.Download[byte](s.ctx, s.dev, s.call(p, "main").Tensor(0).Buffer())
	require.NoError(t, err)
	assert.True(t, slices.Equal(constant, got), "the constant arrives whole")

	file, err := os.ReadFile(path)
	require.NoError(t, err)
	file[len(file)/2] ^= 1
	refused(t, s.loadError(executable.Bytes(file)), hal.ErrMalformed, "CRC")
}
