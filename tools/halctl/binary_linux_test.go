package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

// builtTool is the path of a built halctl.
type builtTool string

func (p builtTool) run(t *testing.T, env []string, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), string(p), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &stdout, &stderr
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // The status says how it ended.
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func TestBuiltProgram(t *testing.T) {
	p := builtTool(filepath.Join(t.TempDir(), "halctl"))
	build := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "build", "-o", string(p), ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := build.CombinedOutput()
	require.NoError(t, err, "%s", out)

	t.Run("statuses", func(t *testing.T) {
		assert.Regexp(t, `^halctl \S+ go\S+ linux/`+runtime.GOARCH+"\n$", p.run(t, nil, "--version").ok(t))
		p.run(t, nil, "inspect", "missing").fails(t, 1, "missing")
		p.run(t, nil, "insepct").fails(t, 2, "inspect")
	})
	for _, c := range [][2]string{{"gfx90a", testenv.ROCr5}, {"gfx90a", testenv.ROCr6}, {"gfx942", testenv.ROCr6}} {
		t.Run("matrix product on "+c[0]+" under ROCr "+c[1], func(t *testing.T) {
			env := []string{"GOHAL_HSA_LIBRARY=" + testenv.ROCr(t, c[1]).Library, "GOHAL_DEVICE=vgpu://" + c[0] + "?runtime=rocr"}
			assert.Contains(t, p.run(t, env, "doctor").ok(t), "on ROCr")
			checkProducts(t, func(args ...string) outcome { return p.run(t, env, args...) })
		})
	}
	t.Run("interrupt", p.testInterrupt)
}

func (p builtTool) testInterrupt(t *testing.T) {
	target := filepath.Join(t.TempDir(), "flag.npy")
	cmd := exec.CommandContext(t.Context(), string(p), "-d", virtual, "run", kernels, "spin", "--groups", "1", "--group-size", "1", "out:1xu32:"+target)
	cmd.Env = append(os.Environ(), "GOHAL_DEBUG=api")
	pipe, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	log := bufio.NewReader(pipe)
	for line := ""; !strings.Contains(line, "spin"); {
		line, err = log.ReadString('\n')
		require.NoError(t, err, "the dispatch was never logged")
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(log)
	require.NoError(t, err)
	require.Error(t, cmd.Wait())
	outcome{status: cmd.ProcessState.ExitCode(), stderr: string(rest)}.fails(t, exitFailure, "halctl: interrupted")
	assert.NoFileExists(t, target)
}
