package main

//go:generate go run ../../internal/devtools/kernelgen -targets gfx90a,gfx942,gfx1100 -bundle -o testdata/kernels.hipfb testdata/kernels.cl -cl-kernel-arg-info
//go:generate go run ../../internal/devtools/kernelgen -targets gfx942 -o testdata/shared.hsaco testdata/shared.hip

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

const (
	kernels = "testdata/kernels.hipfb"
	virtual = "vgpu://gfx942"
)

func TestMain(m *testing.M) {
	driver.Register("locked", locked{})
	driver.Register("shaky", shaky{})
	// The tool starts itself again, and here it is the test binary.
	if len(os.Args) > 1 && os.Args[1] == "--device" {
		main()
	}
	if err := os.Unsetenv(deviceVariable); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// locked is a driver whose one GPU may not be opened.
type locked struct{}

func (locked) Devices(context.Context, hal.URI) ([]hal.Listing, error) {
	gpu := hal.GPUInfo{Target: "gfx1030", RealTarget: "gfx1035", Ordinal: 3, Node: 4, CarveOut: 512 << 20, SharedMemory: 8 << 30}
	return []hal.Listing{{URI: "locked://3", GPU: gpu, Problem: hal.ErrPermission}}, nil
}

func (locked) Open(context.Context, hal.URI) (hal.Device, error) { return nil, hal.ErrPermission }

type outcome struct {
	status         int
	stdout, stderr string
}

// halctl runs a command line in this process.
func halctl(t *testing.T, args ...string) outcome {
	t.Helper()
	if runtime.GOOS != "linux" && strings.Contains(strings.Join(args, " "), virtualDriver) {
		t.Skip("the virtual GPU needs Linux")
	}
	var stdout, stderr bytes.Buffer
	status := execute(t.Context(), args, &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

// ok returns the output of a command that must have succeeded.
func (o outcome) ok(t *testing.T) string {
	t.Helper()
	require.Equal(t, exitOK, o.status, "%s%s", o.stdout, o.stderr)
	return o.stdout
}

func (o outcome) fails(t *testing.T, status int, saying ...string) {
	t.Helper()
	assert.Equal(t, status, o.status, o.stderr)
	for _, words := range saying {
		assert.Contains(t, o.stderr, words)
	}
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &v), text)
	return v
}

func writeFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func bytesOf[T uint32 | float32 | float64](t *testing.T, values ...T) []byte {
	t.Helper()
	data, err := binary.Append(nil, binary.LittleEndian, values)
	require.NoError(t, err)
	return data
}

func writeArray[T float32 | float64](t *testing.T, values []T, shape ...int) string {
	t.Helper()
	var file bytes.Buffer
	array := element.Array{Type: buffer.TypeOf[T](), Shape: shape, Data: bytesOf(t, values...)}
	require.NoError(t, npy.Write(&file, array))
	return writeFile(t, "in.npy", file.Bytes())
}

func TestWrongCalls(t *testing.T) {
	for line, want := range map[string]string{
		"":                                    "a command is needed",
		"devcies":                             "Did you mean this?\n\tdevices",
		"help rnu":                            "Did you mean this?\n\trun",
		"query -d gfx1100":                    "-d vgpu://gfx1100",
		"devices --jsno":                      "unknown flag: --jsno",
		"devices local":                       "write -d local",
		"devices -d":                          "needs an argument",
		"devices --device=":                   "is empty",
		"query -d amgdpu":                     "amdgpu",
		"query -d local?colour=red":           "colour",
		"query -d local warp_size":            "did you mean hal.device::warp_size?",
		"doctor a":                            `unexpected argument "a"`,
		"doctor -d nothing":                   "nothing",
		"doctor --timeout 0":                  "more than zero",
		"report -d nothing":                   "nothing",
		"report --timeout 0":                  "more than zero",
		"report --run (":                      "--run",
		"report --run no-such-case":           "matches no case",
		"inspect":                             "inspect FILE",
		"inspect f --kernel (":                "--kernel",
		"run f":                               "run FILE KERNEL",
		"run f k":                             "--groups is needed",
		"run f k --groups 0":                  "one to three numbers",
		"run f k --groups 1,2,3,4":            "one to three numbers",
		"run f k --groups 1 --lds 1kb":        "16KiB",
		"run f k --groups 1 --timeout 5":      "missing unit",
		"run f k --groups 1 --timeout -1s":    "negative",
		"run f k --groups 1 2.5":              "f32:2.5",
		"run f k --groups 1 --atol -1":        "from zero up",
		"run f k --groups 1 --rtol nan":       "from zero up",
		"run-module":                          "--module is needed",
		"run-module --module=m --time=1s":     "needs --benchmark",
		"run-module --module=m --timeout=-1s": "negative",
		"run-module --equality_mode=near":     "approximate or exact",
		"run-module --flagfile=absent":        "absent",
		"compile m.onnx":                      "-o is needed",
		"compile -o f -- m.onnx":              "too few arguments",
		"compile m.mlir -o f --weights w":     "for ONNX models",
		"compile m.mlir -o f -- -o g":         "before the --",
		"cts --run (":                         "--run",
		"cts --run no-such-case":              "matches no case",
		"cts --timeout 0":                     "more than zero",
		"cts --list --junit f":                "junit",
		"bench --run dispach":                 "dispatch, roundtrip",
		"completion":                          "bash, zsh, fish or powershell",
		"completion tcsh":                     "bash, zsh, fish or powershell",
		"bench --size 5":                      "multiple of 4",
	} {
		t.Run(line, func(t *testing.T) {
			got := halctl(t, strings.Fields(line)...)
			got.fails(t, exitUsage, want, "--help")
			assert.Empty(t, got.stdout)
		})
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestLostOutputIsAFailure(t *testing.T) {
	for _, line := range []string{"--version", "--help", "-d local query hal.device::warp_size", "inspect " + kernels} {
		var stderr strings.Builder
		assert.Equal(t, exitFailure, execute(t.Context(), strings.Fields(line), fullDisk{}, &stderr), line)
		assert.Contains(t, stderr.String(), "no space left")
	}
}
