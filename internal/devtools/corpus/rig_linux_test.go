package corpus

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// platform is a virtual GPU under a runtime.
type platform struct {
	target string
	// rocr is the version of ROCr, or empty for the native runtime.
	rocr string
}

var (
	native90a, native942, native1100 = platform{"gfx90a", ""}, platform{"gfx942", ""}, platform{"gfx1100", ""}
	rocr942, rocr1100                = platform{"gfx942", testenv.ROCr6}, platform{"gfx1100", testenv.ROCr6}

	// native has one chip of each instruction set.
	native = append([]platform{native90a, native942, native1100}, newerChips...)
	// withoutRDNA2 has those that the newest IREE and Triton compile for.
	withoutRDNA2 = slices.DeleteFunc(slices.Clone(native), func(p platform) bool { return p.target == "gfx1030" })
	// Every runtime knows gfx90a.
	gfx90a = []platform{native90a, {"gfx90a", testenv.ROCr5}, {"gfx90a", testenv.ROCr6}}
	// withFixtures has each runtime on the chips that codeobjecttest has code for.
	withFixtures = slices.Concat(gfx90a, []platform{native942, rocr942, native1100, rocr1100})
	everywhere   = slices.Concat(withFixtures, newerChips, newerChipsUnderROCr)

	// The race detector would find nothing on these that it does not on the others.
	newerChips          = onlyIf(!testenv.Race, platform{"gfx950", ""}, platform{"gfx1030", ""}, platform{"gfx1151", ""}, platform{"gfx1201", ""})
	newerChipsUnderROCr = onlyIf(testenv.Full(),
		platform{"gfx950", testenv.ROCr7}, platform{"gfx1030", testenv.ROCr5}, platform{"gfx1151", testenv.ROCr6}, platform{"gfx1201", testenv.ROCr6})
)

func onlyIf(wanted bool, platforms ...platform) []platform {
	if !wanted {
		return nil
	}
	return platforms
}

func (p platform) String() string {
	if p.rocr == "" {
		return p.target
	}
	return p.target + "-rocr" + p.rocr
}

func (p platform) uri() string {
	if p.rocr == "" {
		return "vgpu://" + p.target + "?runtime=native"
	}
	return "vgpu://" + p.target + "?runtime=rocr"
}

// on runs body as a subtest for each platform. ROCr gets a process of its own.
func on(t *testing.T, platforms []platform, body func(*rig)) {
	t.Helper()
	onEach(t, platforms, func(t *testing.T, p platform) { body(open(t, p, "")) })
}

// onEach is on for a body that opens the platform itself.
func onEach(t *testing.T, platforms []platform, body func(*testing.T, platform)) {
	t.Helper()
	for _, p := range platforms {
		if testenv.Newest() && p.rocr == testenv.ROCr5 {
			continue // The newest clang writes code object version 6 by default, which is too new for it.
		}
		t.Run(p.String(), func(t *testing.T) {
			if p.rocr == "" || testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, p.rocr).Library) {
				body(t, p)
			}
		})
	}
}

// rig is an open device. Its methods end the test on an error, and what they
// make is closed with the test.
type rig struct {
	*testing.T
	platform
	dev    *device.Device
	stream *device.Stream
}

// open opens a platform with more options, such as "&stack=64".
func open(t *testing.T, p platform, options string, more ...device.Option) *rig {
	t.Helper()
	r := &rig{T: t, platform: p, dev: devicetest.Open(t, p.uri()+options, more...)}
	var err error
	r.stream, err = r.dev.NewStream()
	r.keep(r.stream, err)
	return r
}

// sub runs body as a subtest on the same device.
func (r *rig) sub(name string, body func(*rig)) {
	r.Run(name, func(t *testing.T) { body(&rig{T: t, platform: r.platform, dev: r.dev, stream: r.stream}) })
}

func (r *rig) keep(made interface{ Close() error }, err error) {
	r.Helper()
	require.NoError(r, err)
	r.Cleanup(func() { assert.NoError(r, made.Close()) })
}

func (r *rig) source(name string) string {
	r.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(r, err)
	return string(text)
}

// openCL compiles and loads a file of testdata.
func (r *rig) openCL(name string, flags ...string) *executable.Executable {
	r.Helper()
	return r.load(testenv.OpenCL(r, r.target, r.source(name), flags...))
}

func (r *rig) load(image []byte) *executable.Executable {
	r.Helper()
	exe, err := r.dev.Load(r.Context(), executable.Bytes(image))
	r.keep(exe, err)
	return exe
}

func (r *rig) function(exe *executable.Executable, name string) *executable.Function {
	r.Helper()
	f, err := exe.Function(name)
	require.NoError(r, err)
	return f
}

// launch runs a kernel to its end.
func (r *rig) launch(exe *executable.Executable, name string, grid command.Grid, args ...command.Arg) {
	r.Helper()
	require.NoError(r, r.stream.Dispatch(r.Context(), r.function(exe, name), grid, args...))
	require.NoError(r, r.stream.Sync(r.Context()))
}

// single is a grid of one work-item.
var single = command.Groups(1).Size(1)

func upload[T buffer.Element](r *rig, values []T) *buffer.Buffer {
	r.Helper()
	b, err := device.Upload(r.Context(), r.dev, values)
	r.keep(b, err)
	return b
}

// output returns a buffer for n elements, with a pattern that no test expects.
func output[T buffer.Element](r *rig, n int) *buffer.Buffer {
	r.Helper()
	b := upload(r, make([]T, n))
	require.NoError(r, r.stream.Fill(r.Context(), b, command.Repeat(uint8(0xfe))))
	return b
}

func download[T buffer.Element](r *rig, b *buffer.Buffer) []T {
	r.Helper()
	values := make([]T, int(b.Len())/binary.Size(T(0)))
	require.NoError(r, device.Read(r.Context(), r.stream, b, values))
	return values
}

// layOut returns the bytes of a Go value whose padding is written out.
func layOut[T any](r *rig, value T) []byte {
	r.Helper()
	data, err := binary.Append(nil, binary.LittleEndian, value)
	require.NoError(r, err)
	return data
}

// refusal requires that loading an image fails with a kind of error, and returns the error.
func (r *rig) refusal(image []byte, kind error) error {
	r.Helper()
	_, err := r.dev.Load(r.Context(), executable.Bytes(image))
	require.ErrorIs(r, err, kind)
	return err
}
