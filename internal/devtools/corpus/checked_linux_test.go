package corpus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/piglit"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestPiglitRaisesNoFalseAlarm(t *testing.T) {
	testenv.RequireFull(t)
	for _, p := range native {
		t.Run(p.target, func(t *testing.T) {
			options := p.piglitOptions(piglit.Options{})
			maps.Copy(options.Known, piglitFindings())
			assert.Positive(t, piglit.Run(t, checkedRunner{p.uri() + "&check=on"}, options).Passed)
		})
	}
}

// piglitFindings lists the cases whose kernels have a real fault, which the slack of a page hides elsewhere.
func piglitFindings() map[string]string {
	const (
		shortHalf3 = "a half3 takes the room of four, and the array ends after three"
		shortInput = "the kernel copies eight elements from a buffer of seven"
		largeGrid  = "the grid has more work-items than the buffers have elements"
	)
	known := map[string]string{
		"bswap/v_bswap_v2u16":                          largeGrid,
		"clz-optimizations/v_clz_u16":                  largeGrid,
		"clz-optimizations/v_firstbit_u16":             largeGrid,
		"constant-load/constant_load_global_write_int": "the kernel stores an int2 in a buffer of one int",
		"pyrit-wpa-psk/Full":                           "the kernel stores ten words in a buffer of eight",
	}
	for _, space := range []string{"local", "private"} {
		for _, element := range strings.Fields("char uchar short ushort int uint long ulong half float double") {
			known[fmt.Sprintf("vload-%s-%s/vector_load_%[2]s_offset_%[1]s3", element, space)] = shortInput
		}
		known[fmt.Sprintf("vload_half-float-%s/vector_load_half_%[1]s_offset_float3", space)] = shortInput
	}
	for _, space := range []string{"global", "constant"} {
		for _, form := range []string{"", "offset_"} {
			known[fmt.Sprintf("vloada_half-float-%s/vector_loada_half_%[1]s_%sfloat3", space, form)] = shortHalf3
		}
	}
	for _, element := range []string{"float", "double"} {
		for _, form := range []string{"", "offset_"} {
			known[fmt.Sprintf("vstorea_half-%s-local/vector_storea_half_local_%s%[1]s3", element, form)] = shortHalf3
		}
	}
	return known
}

func TestRemovingAnyOfTritonsBarriersIsARace(t *testing.T) {
	testenv.RequireFull(t)
	const nop = "\x00\x00\x80\xbf"
	value := command.Value[int32]
	for p, barrier := range map[platform]string{native942: "\x00\x00\x8a\xbf", native1100: "\x00\x00\xbd\xbf"} { // by llvm-mc
		folder := t.TempDir()
		out, err := testenv.Triton(t, "testdata/triton_kernels.py", p.target, "64", folder).CombinedOutput()
		require.NoError(t, err, "%s", out)
		for name, kernel := range map[string]struct {
			buffers int
			sizes   []command.Arg
		}{
			"softmax":    {2, []command.Arg{value(787)}},
			"layer_norm": {4, []command.Arg{value(771), command.Value(float32(1))}},
			"matmul":     {3, []command.Arg{value(64), value(64), value(128)}},
		} {
			path := filepath.Join(folder, name+".hsaco")
			code, err := os.ReadFile(path)
			require.NoError(t, err)
			parts := strings.Split(string(code), barrier)
			require.Greater(t, len(parts), 2)
			for i := 1; i < len(parts); i++ {
				require.NoError(t, os.WriteFile(path, []byte(strings.Join(parts[:i], barrier)+nop+strings.Join(parts[i:], barrier)), 0o600))
				for seed := range 4 {
					t.Run(fmt.Sprintf("%s/%s/barrier %d/seed %d", p, name, i, seed), func(t *testing.T) {
						assertRace(open(t, p, fmt.Sprint("&check=on&seed=", seed)), folder, name, kernel.buffers, kernel.sizes)
					})
				}
			}
		}
	}
}

// assertRace runs one workgroup of a Triton kernel on zeros, and expects a race with two lines of its source.
func assertRace(r *rig, folder, name string, buffers int, sizes []command.Arg) {
	exe, err := r.dev.Load(r.Context(), executable.Triton(os.DirFS(folder)))
	r.keep(exe, err)
	var args []command.Arg
	for range buffers {
		args = append(args, command.Buffer(upload(r, make([]byte, 1<<16))))
	}
	var fault *hal.FaultError
	require.NoError(r, r.stream.Dispatch(r.Context(), r.function(exe, name), command.Groups(1), append(args, sizes...)...))
	require.ErrorAs(r, r.stream.Sync(r.Context()), &fault)
	assert.Equal(r, hal.CheckRace, fault.Check)
	assert.Contains(r, fault.Report(), "triton_kernels.py:")
}

// alsoChecked runs body, and then again on a device with check=on. ROCr's one machine cannot be both.
func (r *rig) alsoChecked(body func(*rig)) {
	body(r)
	if r.rocr == "" {
		r.Run("checked", func(t *testing.T) { body(open(t, r.platform, "&check=on")) })
	}
}

// checkedRunner gives each case a device of its own, since a finding loses it.
type checkedRunner struct{ uri string }

func (r checkedRunner) Load(_ context.Context, object []byte) (piglit.Program, error) {
	return checkedProgram{r.uri, object}, nil
}

type checkedProgram struct {
	uri    string
	object []byte
}

func (p checkedProgram) Run(ctx context.Context, launch piglit.Launch) (err error) {
	dev, err := device.Open(ctx, p.uri)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	loaded, err := runner{dev}.Load(ctx, p.object)
	if err != nil {
		return err
	}
	return errors.Join(loaded.Run(ctx, launch), loaded.Close())
}

func (checkedProgram) Close() error { return nil }
