package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program"
)

const smallVocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\nred\ngreen\nblue\n"

// write makes a file in the current folder, and returns its name.
func write(t *testing.T, name, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	require.NoError(t, err, "%v", cmd)
	return string(out)
}

func TestReadLinesSkipsBlankOnesAndKeepsTheirNumbers(t *testing.T) {
	t.Chdir(t.TempDir())
	long := strings.Repeat("x", 1<<20)
	lines, err := readLines([]string{write(t, "a", "one\r\n\r\n \t\n  café\r\n"), write(t, "b", ""), write(t, "c", long)})
	require.NoError(t, err)
	assert.Equal(t, []line{{"a", 1, "one", 0}, {"a", 4, "café", 0}, {"c", 1, long, 0}}, lines)
}

func TestMeanAndCosine(t *testing.T) {
	assert.Equal(t, []float64{2, 3}, mean([]float32{1, 2, 3, 4, 99, 99}, 2, 2))
	assert.InDelta(t, 24.0/25, cosine([]float64{3, 4}, []float64{8, 6}), 1e-15)
	assert.InDelta(t, -1, cosine([]float64{1, 2}, []float64{-2, -4}), 1e-15)
}

func TestBadInputIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	text, blank, vocabulary := write(t, "text", "red"), write(t, "blank", "\r\n"), write(t, "vocab", smallVocabulary)
	for _, tc := range []struct {
		query, path string
		options     options
		kind        error
		says        string
	}{
		{" ", text, options{}, hal.ErrInvalidArgument, "the query is empty"},
		{"red", "absent", options{}, fs.ErrNotExist, "absent"},
		{"red", blank, options{}, hal.ErrInvalidArgument, "no text in blank"},
		{"red", text, options{device: "abacus"}, hal.ErrNotFound, "abacus"},
		{"red", text, options{model: "absent"}, fs.ErrNotExist, "absent"},
		{"red", text, options{device: "local", vocabulary: "absent"}, fs.ErrNotExist, "absent"},
		{"red", text, options{device: "local", vocabulary: blank}, hal.ErrMalformed, "blank"},
		{"red", text, options{device: "local", vocabulary: vocabulary, model: "absent"}, fs.ErrNotExist, "absent"},
		{"red", text, options{device: "local", vocabulary: vocabulary, model: blank}, program.ErrNotProgram, "blank"},
	} {
		err := run(t.Context(), io.Discard, tc.options, tc.query, []string{tc.path})
		assert.ErrorIs(t, err, tc.kind)
		assert.ErrorContains(t, err, tc.says)
	}
}

//go:embed testdata/onehot.mlir
var oneHot string

// compile compiles MLIR to model.vmfb, in the current folder.
func compile(t *testing.T, source string, flags ...string) {
	t.Helper()
	output(t, testenv.IREE(t, "iree-compile", append(flags, write(t, "model.mlir", source), "-o", "model.vmfb")...))
}

// compiledFor returns the options to search on a device with the model that source holds.
func compiledFor(t *testing.T, uri, source string) options {
	t.Helper()
	testenv.IREE(t, "iree-compile") // skips first, since not every system has the device
	dev, err := device.Open(t.Context(), uri)
	require.NoError(t, err)
	flags, err := program.CompileFlags(dev)
	require.NoError(t, errors.Join(err, dev.Close()))
	compile(t, source, flags...)
	return options{device: uri, model: "model.vmfb", vocabulary: write(t, "vocab", smallVocabulary), top: 4}
}

func TestAnotherModelIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	o := compiledFor(t, "local", strings.ReplaceAll(oneHot, "384", "8"))
	err := run(t.Context(), io.Discard, o, "red", []string{write(t, "a", "red")})
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, "f32[1 3 8]")
}

func TestItRanksLinesOfManyBatches(t *testing.T) {
	t.Chdir(t.TempDir())
	paths := []string{
		write(t, "a", "red red\n"+strings.Repeat("blue blue green\n", 2*batchSize)+"Red, green\n"),
		write(t, "b", "\nred\n"+strings.Repeat("blue ", maxTokens)+"red\n"),
	}
	for _, uri := range []string{"local", "vgpu://gfx942"} {
		t.Run(uri, func(t *testing.T) {
			var out strings.Builder
			require.NoError(t, run(t.Context(), &out, compiledFor(t, uri, oneHot), "red", paths))
			heading, ranking, _ := strings.Cut(out.String(), "\n")
			assert.Contains(t, heading, "Device: "+strings.TrimSuffix(uri, "://gfx942"))
			// With [CLS] and [SEP], the cosines are 3/√(3·3), 4/√(3·6), 3/√(3·5) and 2/√(3·7).
			assert.Equal(t, `
 1.000  b:2: red
 0.943  a:1: red red
 0.775  a:66: Red, green
 0.436  a:2: blue blue green
`, "\n"+ranking)
		})
	}
}

func TestOpenTakesTheBestDeviceThatTheModelHasCodeFor(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	t.Chdir(t.TempDir())
	compile(t, oneHot, "--iree-hal-target-device=cuda")
	_, err := open(t.Context(), "", "model.vmfb")
	assert.ErrorIs(t, err, hal.ErrNoDevice)
	assert.ErrorContains(t, err, "cuda")

	compile(t, oneHot, "--iree-hal-target-device=cuda,local", "--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic")
	dev, err := open(t.Context(), "", "model.vmfb")
	require.NoError(t, err)
	assert.Contains(t, dev.String(), "local")
	assert.NoError(t, dev.Close())
}

var resultLine = regexp.MustCompile(`(?m)^ ?(\S+)  lines\.txt:(\d+): `)

// This follows the commands of the package's comment.
func TestMiniLMRanksAsONNXRuntimeDoes(t *testing.T) {
	const query = "something warm for dinner"
	folder, dir := testenv.MiniLM(t), t.TempDir()
	notes, err := os.ReadFile("notes.txt")
	require.NoError(t, err)
	text := string(notes) + "Crème brûlée, 拉面 & “hot” soup!\r\n" + strings.Repeat("The stew is ready. ", 60) + "Now for the news.\n"
	path := write(t, filepath.Join(dir, "lines.txt"), text)
	var want []float64
	require.NoError(t, json.Unmarshal([]byte(output(t, testenv.ONNXRuntime(t, "testdata/scores.py", folder, query, path))), &want))

	output(t, exec.CommandContext(t.Context(), "go", "build", "-o", dir, ".", "../../tools/halctl"))
	t.Setenv("PATH", fmt.Sprintf("%s%c%s", filepath.Dir(testenv.IREE(t, "iree-compile").Path), os.PathListSeparator, os.Getenv("PATH")))
	t.Setenv("GOHAL_DEVICE", "")
	t.Chdir(dir)
	output(t, exec.CommandContext(t.Context(), "./halctl", "-d", "local", "compile", filepath.Join(folder, "onnx/model.onnx"), "-o", "model.vmfb"))
	out := output(t, exec.CommandContext(t.Context(), "./search", "--top=99", "--vocab", filepath.Join(folder, "vocab.txt"), query, "lines.txt"))

	assert.Contains(t, out, "Device: local")

	var ranked []float64 // ONNX Runtime's scores, in the order of our ranking
	for _, match := range resultLine.FindAllStringSubmatch(out, -1) {
		score, err := strconv.ParseFloat(match[1], 64)
		require.NoError(t, err)
		number, err := strconv.Atoi(match[2])
		require.NoError(t, err)
		assert.InDelta(t, want[number-1], score, 0.00051, "line %d, to three places", number)
		ranked = append(ranked, want[number-1])
	}
	slices.SortFunc(want, func(a, b float64) int { return cmp.Compare(b, a) })
	assert.Equal(t, want, ranked)
}
