package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

// standIn is both of IREE's tools. It writes its arguments to its outputs, and then does as told.
const standIn = `#!/bin/sh
for word; do
	case $last in -o|--save-params-to) printf '%s\n' "$@" > "$word";; esac
	last=$word
done
case "$*" in
*--fail*) echo 'error: failed to legalize'; exit 1;;
*--hang*) sleep 60;;
esac
`

// withStandIns moves to a new folder that has models of opsets 11 and 21.
func withStandIns(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for name, data := range map[string]string{
		importer: standIn, compiler: standIn, "old.onnx": "\x42\x02\x10\x0b", "new.onnx": "\x42\x02\x10\x15", "it's a.mlir": "", "page.onnx": "<html>",
	} {
		require.NoError(t, os.WriteFile(name, []byte(data), 0o700))
	}
}

func TestCompilePrintsTheCommands(t *testing.T) {
	withStandIns(t)
	const target = "--iree-hal-target-device=hip --iree-rocm-target=gfx942"
	got := halctl(t, "-d", virtual, "compile", "old.onnx", "-o", "a.vmfb", "--weights", "a.irpa")
	assert.Equal(t, "iree-import-onnx old.onnx --opset-version 17 --externalize-params --save-params-to a.irpa -o a.vmfb.mlir\n"+
		"iree-compile a.vmfb.mlir "+target+" --iree-opt-level=O3 -o a.vmfb\n", got.ok(t))
	assert.Contains(t, got.stderr, "run-module --module=a.vmfb --parameters=model=a.irpa")
	assert.Contains(t, string(readFile(t, "a.irpa")), "--opset-version\n17\n")
	assert.Contains(t, string(readFile(t, "a.vmfb")), "--iree-rocm-target=gfx942\n")

	got = halctl(t, "-d", virtual+"?gpus=2", "compile", "it's a.mlir", "-o", "a.vmfb", "--", "-iree-opt-level=O0", "--x=$HOME; *")
	line := got.ok(t)
	assert.Equal(t, `iree-compile 'it'\''s a.mlir' `+target+" -iree-opt-level=O0 '--x=$HOME; *' -o a.vmfb\n", line)
	assert.Contains(t, got.stderr, "the first of 2 GPUs")
	ours, _, _ := strings.Cut(string(readFile(t, "a.vmfb")), "\n-o\n")
	require.NoError(t, exec.CommandContext(t.Context(), "sh", "-c", line).Run())
	assert.Equal(t, ours+"\n-o\na.vmfb\n", string(readFile(t, "a.vmfb")), "a shell gives the tool the same words")

	report := decode[compileReport](t, halctl(t, "-d", "local-task", "compile", "--json", "new.onnx", "-o", "b.vmfb").ok(t))
	assert.Equal(t, []string{importer, "new.onnx", "-o", "b.vmfb.mlir"}, report.Commands[0])
	assert.Contains(t, report.Commands[1], "--iree-opt-level=O1")
	assert.Contains(t, halctl(t, "-d", "local", "compile", "new.onnx", "--opset=22", "-o", "b.vmfb").ok(t), "--opset-version 22")
}

func TestAFailedCompileLosesNothing(t *testing.T) {
	withStandIns(t)
	require.NoError(t, os.WriteFile("a.vmfb", []byte("old"), 0o600))
	compile := func(args ...string) outcome { return halctl(t, append([]string{"-d", "local", "compile"}, args...)...) }
	compile("old.onnx", "-o", "a.vmfb", "--weights", "a.irpa", "--", "--fail").fails(t, exitFailure, "failed to legalize", "iree-compile failed")
	compile("it's a.mlir", "-o", "a.vmfb", "--timeout=50ms", "--", "--hang").fails(t, exitFailure, "within the --timeout")
	compile("page.onnx", "-o", "a.vmfb").fails(t, exitFailure, "page.onnx", "no ONNX model")
	compile("absent.mlir", "-o", "a.vmfb").fails(t, exitFailure, "absent.mlir")
	compile("old.onnx", "-o", "./old.onnx").fails(t, exitUsage, "the model itself")
	compile("old.onnx", "-o", "a.vmfb", "--weights", "a.vmfb").fails(t, exitFailure, "the same file")
	t.Setenv("PATH", t.TempDir())
	compile("old.onnx", "-o", "a.vmfb").fails(t, exitFailure, importer, "pip install 'iree-base-compiler[onnx]")
	assert.Equal(t, "old", string(readFile(t, "a.vmfb")))
	assert.NoFileExists(t, "a.irpa")
}

func withIREE(t *testing.T) {
	t.Helper()
	t.Setenv("PATH", filepath.Dir(testenv.IREE(t, compiler).Path)+":"+os.Getenv("PATH"))
	t.Chdir(t.TempDir())
}

func TestACompiledProgramRuns(t *testing.T) {
	withIREE(t)
	const source = `func.func @twice(%x: tensor<2xf32>, %storage: !hal.buffer {iree.abi.output = 0 : index}) -> tensor<2xf32> {
		%y = arith.addf %x, %x : tensor<2xf32>
		return %y : tensor<2xf32>
	}`
	require.NoError(t, os.WriteFile("twice.mlir", []byte(source), 0o600))
	for _, uri := range []string{"local", virtual} {
		halctl(t, "-d", uri, "compile", "twice.mlir", "-o", "twice.vmfb").ok(t)
		halctl(t, "-d", uri, "run-module", "--module=twice.vmfb", "--input=2xf32=1 2", "--input=&2xf32", "--expected_output=2xf32=2 4").ok(t)
	}
}

func TestMiniLMCompilesWithTheDefaults(t *testing.T) {
	model := filepath.Join(testenv.MiniLM(t), "onnx", "model.onnx")
	withIREE(t)
	for _, uri := range []string{"local", virtual + "?exec=off"} {
		halctl(t, "-d", uri, "compile", model, "-o", "minilm.vmfb", "--weights", "minilm.irpa").ok(t)
		assert.Contains(t, halctl(t, "-d", uri, "run-module", "--module=minilm.vmfb", "--parameters=model=minilm.irpa",
			"--input=1x2xi64=101 102", "--input=1x2xi64=1", "--input=1x2xi64").ok(t), "1x2x384xf32=")
	}
}
