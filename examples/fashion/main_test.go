package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/examples/fashion/internal/mlp"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestTheModelReaches85PercentAndEveryDeviceAgreesWithGonum(t *testing.T) {
	if testenv.Race {
		testenv.RequireFull(t)
	}
	o := options{data: testenv.FashionMNIST(t), weights: filepath.Join(t.TempDir(), "weights")}
	classify := func(uri string, images int) string {
		var out strings.Builder
		o.device, o.images = uri, images
		require.NoError(t, run(t.Context(), &out, o))
		t.Log(out.String())
		assert.Contains(t, out.String(), fmt.Sprintf("All %d predictions are gonum's.", images))
		return out.String()
	}

	_, accuracy, _ := strings.Cut(classify("local", 10_000), "Accuracy: ")
	percent, err := strconv.ParseFloat(strings.TrimSuffix(accuracy, "%\n"), 64)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, percent, 85.0)

	if runtime.GOOS != "linux" {
		return
	}
	images := 1000
	if testenv.Full() && !testenv.Race {
		images = 10_000
	}
	for _, uri := range []string{"vgpu://gfx942", "vgpu://gfx1100"} {
		assert.NotContains(t, classify(uri, images), "Epoch", "the saved weights are used again")
	}
}

// writeBlankIDX writes a gzipped IDX array of zero bytes.
func writeBlankIDX(t *testing.T, path string, shape ...uint32) {
	t.Helper()
	data, size := []byte{0, 0, 8, byte(len(shape))}, uint32(1)
	for _, n := range shape {
		data, size = binary.BigEndian.AppendUint32(data, n), size*n
	}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(append(data, make([]byte, size)...))
	require.NoError(t, errors.Join(err, w.Close()))
	require.NoError(t, os.WriteFile(path, zipped.Bytes(), 0o600))
}

// untrained returns options for a quick run, on blank images and random weights.
func untrained(t *testing.T) options {
	t.Helper()
	dir := t.TempDir()
	o := options{device: "local", data: dir, images: 250, weights: filepath.Join(dir, "weights")}
	writeBlankIDX(t, filepath.Join(dir, "t10k-images-idx3-ubyte.gz"), 300, 28, 28)
	writeBlankIDX(t, filepath.Join(dir, "t10k-labels-idx1-ubyte.gz"), 300)
	var saved bytes.Buffer
	require.NoError(t, mlp.New(rand.New(rand.NewPCG(1, 2)), 8).Save(&saved))
	require.NoError(t, os.WriteFile(o.weights, saved.Bytes(), 0o600))
	return o
}

func TestTheTraceHasEachStepOfEachBatch(t *testing.T) {
	o := untrained(t)
	o.trace = filepath.Join(t.TempDir(), "trace.json")
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, o))
	assert.Contains(t, out.String(), "Classified 250 of 250 images")
	assert.Regexp(t, `dense +layer1 +3 `, out.String())

	data, err := os.ReadFile(o.trace)
	require.NoError(t, err)
	var trace struct{ TraceEvents []struct{ Name string } }
	require.NoError(t, json.Unmarshal(data, &trace))
	counts := make(map[string]int)
	for _, event := range trace.TraceEvents {
		counts[event.Name]++
	}
	assert.Subset(t, counts, map[string]int{"to_float": 3, "dense": 6, "argmax": 3})
}

func TestAWrongCallIsRefusedAndKeepsTheWeights(t *testing.T) {
	good := untrained(t)
	weights, err := os.ReadFile(good.weights)
	require.NoError(t, err)
	notWeights := filepath.Join(good.data, "t10k-labels-idx1-ubyte.gz")
	for _, c := range []struct {
		change func(*options)
		want   error
		says   string
	}{
		{func(o *options) { o.images = 0 }, hal.ErrInvalidArgument, "-images is 0"},
		{func(o *options) { o.images = 301 }, hal.ErrInvalidArgument, "from 1 to 300"},
		{func(o *options) { o.data = t.TempDir() }, fs.ErrNotExist, "dataset-fashion-mnist"},
		{func(o *options) { o.weights = notWeights }, hal.ErrMalformed, notWeights},
		{func(o *options) { o.trace = o.weights }, hal.ErrInvalidArgument, "overwrite"},
	} {
		o := good
		c.change(&o)
		err := run(t.Context(), io.Discard, o)
		assert.ErrorIs(t, err, c.want)
		assert.ErrorContains(t, err, c.says)
	}
	after, err := os.ReadFile(good.weights)
	require.NoError(t, err)
	assert.Equal(t, weights, after)
}

func TestTrainingThatFailsLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "weights")
	assert.ErrorIs(t, trainIfMissing(t.Context(), io.Discard, dir, path), fs.ErrNotExist)
	assert.NoFileExists(t, path)
}

func TestReportCountsTheRightClassesAndRefusesADisagreement(t *testing.T) {
	var out strings.Builder
	labels := []byte{1, 2, 3, 4}
	require.NoError(t, report(&out, []byte{1, 2, 3, 9}, []byte{1, 2, 3, 9}, labels))
	assert.Contains(t, out.String(), "Accuracy: 75.00%")
	assert.ErrorContains(t, report(&out, labels, []byte{1, 2, 7, 4}, labels), "image 2 in class 3, but gonum in class 7")
}
