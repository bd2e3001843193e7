//go:build linux

package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// tolerance bounds the error of each token's row, as a share of the row's length.
// Each of the layer's steps rounds to bf16, which is off by up to 0.4%.
const tolerance = 0.01

// embeddedChips are the virtual ones that the example has kernels for.
var embeddedChips = []string{"gfx90a", "gfx942", "gfx1100"}

// devices returns the device that GOHAL_DEVICE names, or else virtual GPUs.
func devices(chips ...string) (uris []string) {
	if uri := os.Getenv("GOHAL_DEVICE"); uri != "" {
		return []string{uri}
	}
	for _, chip := range chips {
		uris = append(uris, "vgpu://"+chip+"?check=on")
	}
	return uris
}

// someTokens returns ids for one tile and part of another.
func someTokens(vocabulary int) []int { return rand.New(rand.NewPCG(3, 4)).Perm(vocabulary)[:37] }

// checkLayer runs a model's layer on a device, and compares the result with want.
func checkLayer(t *testing.T, uri string, kernels fs.FS, folder string, ids []int, want []float64) {
	t.Helper()
	l, err := load(t.Context(), devicetest.Open(t, uri), kernels, folder)
	require.NoError(t, err)
	for _, made := range []io.Closer{l.stream, l.exe, l.weights} {
		t.Cleanup(func() { assert.NoError(t, made.Close()) })
	}
	start := time.Now()
	y, err := l.forward(t.Context(), ids)
	require.NoError(t, err)
	took := time.Since(start)

	require.Len(t, y, len(want))
	worst, got := 0.0, make([]float64, l.Hidden)
	for token := range ids {
		for i := range got {
			got[i] = float64(y[token*l.Hidden+i])
		}
		row := want[token*l.Hidden:][:l.Hidden]
		worst = max(worst, floats.Distance(got, row, 2)/floats.Norm(row, 2))
	}
	t.Logf("%d tokens took %v, and the worst row is off by %.2f%%", len(ids), took.Round(time.Millisecond), 100*worst)
	assert.InDelta(t, 0, worst, tolerance)
}

func checkRandomModels(t *testing.T, kernels fs.FS, chips []string) {
	t.Helper()
	ids := someTokens(vocabulary)
	for _, c := range []struct {
		model   model
		changes object
	}{
		{randomModel(6, 2, 64), nil},
		// With the config.json of transformers 5, and as many key/value heads as heads by default.
		{randomModel(2, 2, 128), object{
			"num_key_value_heads": nil, "rope_theta": nil, "rope_parameters": object{"rope_type": "default", "rope_theta": theta},
		}},
	} {
		folder, want := c.model.save(t, c.changes), c.model.forward(ids)
		for _, uri := range devices(chips...) {
			t.Run(fmt.Sprint(uri, " head_dim ", c.model.headDim), func(t *testing.T) { checkLayer(t, uri, kernels, folder, ids, want) })
		}
	}
}

func TestTheLayerAgreesWithGonum(t *testing.T) {
	if testenv.Race {
		testenv.RequireFull(t)
	}
	checkRandomModels(t, kernels, embeddedChips)
}

func TestItPrintsTheStartOfEachTokensRow(t *testing.T) {
	m := randomModel(1, 1, 64)
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, devices("gfx942")[0], m.save(t, nil), []string{"49", "0"}))

	lines, want := strings.Split(strings.TrimSpace(out.String()), "\n"), m.forward([]int{49, 0})
	require.Len(t, lines, 3)
	for token, id := range []float64{49, 0} {
		var numbers []float64
		for field := range strings.FieldsSeq(strings.NewReplacer("[", " ", "]", " ").Replace(lines[1+token])) {
			number, err := strconv.ParseFloat(field, 64)
			require.NoError(t, err)
			numbers = append(numbers, number)
		}
		assert.InDeltaSlice(t, append([]float64{id}, want[token*hidden:][:8]...), numbers, 0.05)
	}
}

func TestWhatTheKernelsDoNotFitIsRefused(t *testing.T) {
	m := randomModel(2, 1, 64)
	good := m.save(t, nil)
	edited := func(name, from, to string) string {
		folder := m.save(t, nil)
		data, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), bytes.ReplaceAll(data, []byte(from), []byte(to)), 0o600))
		return folder
	}
	for _, c := range []struct {
		folder, id string
		want       error
		says       string
	}{
		{"", "", hal.ErrInvalidArgument, "hf download"},
		{good, "one", hal.ErrInvalidArgument, `"one" is no token id`},
		{good, "50", hal.ErrOutOfRange, "token id 50"},
		{good, "-1", hal.ErrOutOfRange, "token id -1"},
		{t.TempDir(), "", fs.ErrNotExist, "config.json"},
		{edited("config.json", "}", ""), "", hal.ErrMalformed, "config.json"},
		{edited("model.safetensors", `"BF16"`, ` "F16"`), "", hal.ErrUnsupported, "f16, not bf16"},
		{edited("model.safetensors", "up_proj", "UP_proj"), "", hal.ErrNotFound, "up_proj"},
		{m.save(t, object{"model_type": "qwen2"}), "", hal.ErrUnsupported, "qwen2"},
		{m.save(t, object{"hidden_act": "gelu"}), "", hal.ErrUnsupported, "gelu"},
		{m.save(t, object{"attention_bias": true}), "", hal.ErrUnsupported, "biases"},
		{m.save(t, object{"mlp_bias": true}), "", hal.ErrUnsupported, "biases"},
		{m.save(t, object{"rope_scaling": object{"type": "linear", "factor": 2}}), "", hal.ErrUnsupported, "RoPE scaling"},
		{m.save(t, object{"rope_parameters": object{"rope_type": "llama3"}}), "", hal.ErrUnsupported, "RoPE scaling"},
		{m.save(t, object{"num_attention_heads": nil}), "", hal.ErrMalformed, "lacks a size"},
		{m.save(t, object{"num_key_value_heads": 3}), "", hal.ErrMalformed, "2 heads cannot share 3"},
		{m.save(t, object{"intermediate_size": 16}), "", hal.ErrMalformed, "[272 304], but config.json implies [272 16]"},
		// gohal refuses these two by itself, from what Triton wrote.
		{randomModel(1, 1, 32).save(t, nil), "", hal.ErrNotFound, "attention_32"},
		{randomModel(1, 1, 24).save(t, nil), "", hal.ErrInvalidArgument, "multiple of 16"},
	} {
		err := run(t.Context(), io.Discard, devices("gfx942")[0], c.folder, []string{cmp.Or(c.id, "0")})
		t.Log(err)
		assert.ErrorIs(t, err, c.want)
		assert.ErrorContains(t, err, c.says)
	}
}

func TestSmolLM2AgreesWithNumPy(t *testing.T) {
	folder, ids := testenv.SmolLM2(t), someTokens(49152)
	args := []string{"testdata/reference.py", folder}
	for _, id := range ids {
		args = append(args, strconv.Itoa(id))
	}
	var want []float64
	require.NoError(t, json.Unmarshal(output(t, testenv.NumPy(t, args...)), &want))
	for _, uri := range devices("gfx942", "gfx1100") {
		t.Run(uri, func(t *testing.T) { checkLayer(t, uri, kernels, folder, ids, want) })
	}
}

func TestTheEmbeddedKernelsAreWhatTritonBuilds(t *testing.T) {
	dir := t.TempDir()
	output(t, testenv.Triton(t, "kernels.py", filepath.Join(dir, "kernels")))
	assert.Equal(t, digests(t, os.DirFS(dir)), digests(t, kernels), "run kernels.py with the Triton that .ci/install pins")
}

func TestNewestTritonBuildsKernelsThatAgreeWithGonum(t *testing.T) {
	dir := t.TempDir()
	output(t, testenv.NewestTriton(t, "kernels.py", filepath.Join(dir, "kernels")))
	checkRandomModels(t, os.DirFS(dir), embeddedChips)
}

func TestKernelsBuiltForOtherChipsAgreeWithGonum(t *testing.T) {
	dir, chips := t.TempDir(), []string{"gfx950", "gfx1030", "gfx1151", "gfx1201"}
	output(t, testenv.Triton(t, append([]string{"kernels.py", filepath.Join(dir, "kernels")}, chips...)...))
	checkRandomModels(t, os.DirFS(dir), chips)
}

func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &stderr)
	return out
}

// digests returns the checksum of each file, by path. No file may depend on where it was built.
func digests(t *testing.T, files fs.FS) map[string]uint32 {
	t.Helper()
	sums := make(map[string]uint32)
	require.NoError(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		assert.NotRegexp(t, `kernels\.py|site-packages`, string(data), "%s holds a path of the machine that built it", path)
		sums[path] = crc32.ChecksumIEEE(data)
		return err
	}))
	return sums
}
