package corpus

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/clang"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// TestServices runs printf and malloc as ROCm's device libraries implement them, with every check on.
func TestServices(t *testing.T) {
	platforms, builds := []platform{native942, native1100, rocr942}, []string{"-O2", "-mcode-object-version=4"}
	if testenv.Full() {
		platforms, builds = everywhere, append(builds, "-O0", "-mcode-object-version=6")
	}
	onEach(t, platforms, func(t *testing.T, p platform) {
		for _, build := range builds {
			t.Run(build, func(t *testing.T) {
				if p.rocr == testenv.ROCr5 && strings.HasSuffix(build, "=6") {
					t.Skip("this ROCr is too old for the version")
				}
				r := openPrinting(t, p, "&check=on&heap=6MiB&stack=8192") // Unoptimised, malloc needs the stack.
				exe := r.services(build)
				r.checkPrintf(exe, 0)
				r.checkMalloc(exe)
				r.checkPrintf(r.services(build, "-mprintf-kind=buffered"), -1)
				r.checkOpenCLPrintf(build)
			})
		}
	})
}

// printingRig keeps what kernels print.
type printingRig struct {
	*rig
	text *strings.Builder
}

func openPrinting(t *testing.T, p platform, options string) printingRig {
	t.Helper()
	text := new(strings.Builder)
	return printingRig{open(t, p, options, device.WithKernelOutput(text)), text}
}

// printed returns the text since it was last called.
func (r printingRig) printed() string {
	defer r.text.Reset()
	return r.text.String()
}

func (r *rig) services(flags ...string) *executable.Executable {
	r.Helper()
	return r.load(testenv.Compile(r, clang.Job{
		Language: clang.HIP, Source: r.source("services.hip"), Target: r.target, DeviceLibs: testenv.DeviceLibs(r), Flags: flags,
	}))
}

// checkPrintf is given -1 for a buffered printf, which does not return its length.
func (r printingRig) checkPrintf(exe *executable.Executable, buffered int) {
	const items = 2 * 70
	returned := output[int32](r.rig, items)
	r.launch(exe, "prints", command.Groups(2).Size(items/2), command.Buffer(returned), command.Buffer(upload(r.rig, []byte("8 bytes.\x00"))))
	var want []string
	lengths := make([]int32, items)
	for i := range items {
		want = append(want, fmt.Sprint(i, ": 8 bytes.|   const|-3   |0x10000000000|   2.50|x%: a format that is too long for one call\n"))
		if buffered == 0 {
			lengths[i] = int32(len(want[i]))
		}
	}
	assert.ElementsMatch(r, want, slices.Collect(strings.Lines(r.printed())))
	assert.Equal(r, lengths, download[int32](r.rig, returned))

	out := output[uint64](r.rig, 2)
	r.launch(exe, "ordinary", command.Groups(1).Size(2), command.Buffer(out))
	assert.Equal(r, []uint64{7, 7}, download[uint64](r.rig, out))
}

func (r *rig) checkMalloc(exe *executable.Executable) {
	const items = 8
	grid, blocks, sums := command.Groups(1).Size(items), output[uint64](r, items), output[uint32](r, items)
	// Small blocks take one slab of the heap's 6 MiB, and keep it.
	for _, c := range []struct{ size, fit uint64 }{{16, items}, {1 << 20, 4}, {4 << 20, 1}, {5000, items}, {1 << 62, 0}, {1 << 20, 4}} {
		r.launch(exe, "allocates", grid, command.Buffer(blocks), command.Value(c.size))
		r.launch(exe, "frees", grid, command.Buffer(blocks), command.Value(c.size), command.Buffer(sums))
		got := uint64(0)
		for i, sum := range download[uint32](r, sums) {
			if sum != math.MaxUint32 {
				got++
				assert.EqualValues(r, 2*i, sum)
			}
		}
		assert.Equal(r, c.fit, got, "blocks of %d bytes", c.size)
	}
	r.launch(exe, "allocates_virtually", single, command.Buffer(blocks))
	assert.NotZero(r, download[uint64](r, blocks)[0])
}

func (r printingRig) checkOpenCLPrintf(build string) {
	// clang turns printf into a call only after it has linked the libraries once.
	exe := r.openCL("printf.cl", build, "-Xclang", "-mlink-builtin-bitcode-postopt")
	returned := output[int32](r.rig, 1)
	r.launch(exe, "prints", single, command.Buffer(returned), command.Value(float32(1.5)), command.Value(0.1), command.Value(int64(-1<<40)))
	assert.Equal(r, "0:  1.50 1.000000e-01 -1099511627776 a% odd|seven: ||200\n", r.printed())
	assert.Equal(r, []int32{0}, download[int32](r.rig, returned))

	r.launch(exe, "prints_words", single, command.Value(int32(5)))
	assert.Equal(r, "four 5 eight...\nfour A\nfiveA four 5 a\n", r.printed())

	// The first line is the example of OpenCL's specification.
	r.launch(exe, "prints_vectors", single, command.Value(float32(1)), command.Value(int32(1)))
	assert.Equal(r, "1.00,2.00,3.00,4.00 0xfa,0xfb,0xfc,0xfd\n-1,1 -1,2,1 -1,2,1 -1,2,1 -1,1\n0.5,1 0.5,2,1 1"+strings.Repeat(",1", 15), r.printed())
}

// Kernels that run at once share a heap, with no order between them that the memory model could see.
func TestMallocOnSeveralQueuesAndGPUs(t *testing.T) {
	const groups, items = 8, 8 * 32
	r := open(t, native942, "&check=on&gpus=2")
	churns := r.function(r.services(), "churns")
	var streams []*device.Stream
	var results []*buffer.Buffer
	for i := range 4 {
		s, err := r.dev.NewStream(device.OnGPU(i % 2))
		r.keep(s, err)
		sums, err := r.dev.Allocate(t.Context(), 4*items, buffer.Params{GPU: i % 2})
		r.keep(sums, err)
		streams, results = append(streams, s), append(results, sums)
	}
	for range 3 {
		for i, s := range streams {
			require.NoError(t, s.Dispatch(t.Context(), churns, command.Groups(groups).Size(items/groups), command.Buffer(results[i])))
		}
	}
	for i, s := range streams {
		require.NoError(t, s.Sync(t.Context()))
		for id, sum := range download[uint32](r, results[i]) {
			assert.EqualValues(t, 2*id, sum)
		}
	}
}

// ROCr would end the process for a trap on its cooperative queue.
func TestAssertionInOrAfterACooperativeLaunchIsAnError(t *testing.T) {
	plain := command.Groups(4).Size(128)
	onEach(t, []platform{native942, rocr942}, func(t *testing.T, p platform) {
		for _, culprit := range []command.Grid{plain.Cooperative(), plain} {
			t.Run("", func(t *testing.T) {
				r := openPrinting(t, p, "")
				asserts := r.function(r.services(), "asserts")
				require.NoError(t, r.stream.Dispatch(t.Context(), asserts, plain.Cooperative(), command.Value(int32(1))))
				require.NoError(t, r.stream.Dispatch(t.Context(), asserts, culprit, command.Value(int32(0))))
				var fault *hal.FaultError
				require.ErrorAs(t, r.stream.Sync(t.Context()), &fault)
				assert.Equal(t, hal.FaultTrap, fault.Kind)
				assert.Equal(t, &hal.Assertion{Text: "ok", File: "file.hip", Line: 7, Function: "asserts"}, fault.Assertion)
			})
		}
	})
}

func TestTritonPrintsAndAsserts(t *testing.T) {
	testenv.RequireFull(t)
	checkTritonDebugging(t, []platform{native942, native1100, rocr942}, testenv.Triton)
}

func checkTritonDebugging(t *testing.T, platforms []platform, python func(testing.TB, ...string) *exec.Cmd) {
	t.Helper()
	onEach(t, platforms, func(t *testing.T, p platform) {
		r := openPrinting(t, p, "&check=on")
		folder := r.TempDir()
		out, err := python(r, "testdata/triton_debug.py", r.target, folder).CombinedOutput()
		require.NoError(r, err, "%s", out)
		exe, err := r.dev.Load(r.Context(), executable.Triton(os.DirFS(folder)))
		r.keep(exe, err)
		var values []float32
		var want []string
		for i := range 64 {
			values, want = append(values, float32(i)/4), append(want, fmt.Sprintf("pid (0, 0, 0) idx (%2d) x: %f\n", i, float32(i)/4))
		}
		x := command.Buffer(upload(r.rig, values))
		r.launch(exe, "shows", command.Groups(1), x, command.Value(int32(2)))
		assert.ElementsMatch(r, want, slices.Collect(strings.Lines(r.printed())))

		require.NoError(r, r.stream.Dispatch(r.Context(), r.function(exe, "shows"), command.Groups(1), x, command.Value(int32(3))))
		var fault *hal.FaultError
		require.ErrorAs(r, r.stream.Sync(r.Context()), &fault)
		require.NotNil(r, fault.Assertion, "%v", fault)
		assert.Equal(r, "n % 2 is not 0", fault.Assertion.Text)
		assert.Contains(r, fault.Assertion.File, "triton_debug.py")
		assert.Contains(r, strings.Split(r.source("triton_debug.py"), "\n")[fault.Assertion.Line-1], "device_assert")
	})
}

func TestImageArgumentIsRefused(t *testing.T) {
	r := open(t, native90a, "")
	_, err := r.load(testenv.OpenCL(t, r.target, "kernel void paints(write_only image2d_t canvas) {}")).Function("paints")
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "paints")
	assert.ErrorContains(t, err, "image")
}

// gfx9's ds_read_i16 has the encoding of later chips' grid barrier.
func TestALoadOfAShortFromLDSIsNoService(t *testing.T) {
	r := open(t, native90a, "")
	const source = "kernel void k(local short *t, global int *out) { *out = *t; }"
	_, err := r.load(testenv.OpenCL(t, r.target, source)).Function("k")
	assert.NoError(t, err)
}
