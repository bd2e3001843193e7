package main

import (
	"os"
	"os/exec"
	"path/filepath"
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
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// testDebugging runs kernels with printf, malloc, a grid barrier and assert through HIP, and the same code through gohal.
func (l library) testDebugging(t *testing.T) {
	const groups, size = 3, 40
	program := buildWithHIP(t, "debug", "-lhiprtc")
	source := string(rig.Must(os.ReadFile("testdata/debug.hip"))(t))
	targets := []string{"gfx942"}
	if testenv.Full() { // This HIP is too old for gfx950.
		targets = append(targets, "gfx90a", "gfx1030", "gfx1100", "gfx1151", "gfx1201")
	}
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			code := filepath.Join(t.TempDir(), "debug.hsaco")
			cmd := exec.CommandContext(t.Context(), program, source, target, code)
			cmd.Dir = filepath.Dir(code) // The abort may leave a core dump.
			stdout, stderr, err := l.run(cmd, "vgpu://"+target+"?check=on&ignore=race")
			require.Error(t, err)
			want := slices.Collect(strings.Lines(stdout))
			require.Len(t, want, 1+groups*size, stderr)

			var printed strings.Builder
			r := rig.Open(t, "vgpu://"+target+"?check=on", device.WithKernelOutput(&printed))
			exe := rig.Must(r.Dev.Load(r.Ctx, executable.File(code)))(t)
			s, sums := r.Stream(), r.Allocate(4*groups*size, buffer.Params{})
			launch := func(name string, grid command.Grid) error {
				r.OK(s.Dispatch(r.Ctx, rig.Must(exe.Function(name))(t), grid, command.Buffer(sums)))
				return s.Sync(r.Ctx)
			}
			whole := command.Groups(groups).Size(size).Cooperative()
			require.NoError(t, launch("greet", command.Groups(1).Size(1)))
			require.NoError(t, launch("report", whole))
			assert.ElementsMatch(t, want, slices.Collect(strings.Lines(printed.String())))

			printed.Reset()
			var fault *hal.FaultError
			require.ErrorAs(t, launch("check", whole), &fault)
			require.NotNil(t, fault.Assertion, "%v", fault)
			assert.Contains(t, strings.Split(source, "\n")[fault.Assertion.Line-1], "assert("+fault.Assertion.Text+")")
			assert.Equal(t, "debug.hip", filepath.Base(fault.Assertion.File))
			assert.Contains(t, fault.Assertion.Function, "check")
			assert.Equal(t, slices.Collect(strings.Lines(stderr))[0], printed.String())
		})
	}
}
