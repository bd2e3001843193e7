package inference_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/examples/fashion/internal/inference"
	"github.com/gohal/gohal/examples/fashion/internal/mlp"
	"github.com/gohal/gohal/examples/fashion/internal/mnist"
	"github.com/gohal/gohal/weights"
)

func devices() []string {
	if runtime.GOOS != "linux" {
		return []string{"local"}
	}
	return []string{"local", "vgpu://gfx942?check=on", "vgpu://gfx1100"}
}

// synthetic returns a network with its file at path, and images of sparse noise. It has
// a layer wider than a workgroup, and training has given it biases.
func synthetic(t *testing.T, path string, images int) (*mlp.Network, mlp.File, []byte) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	set := mnist.Set{Images: make([]byte, images*mnist.Pixels)}
	for i := range images {
		set.Labels = append(set.Labels, byte(i%mnist.Classes))
		for range 100 {
			set.Images[i*mnist.Pixels+random.IntN(mnist.Pixels)] = byte(random.Uint32())
		}
	}
	network := mlp.New(random, 7, 70)
	network.Train(set, 0.5, random)
	var saved bytes.Buffer
	require.NoError(t, network.Save(&saved))
	require.NoError(t, os.WriteFile(path, saved.Bytes(), 0o600))
	opened, err := weights.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, opened.Close()) })
	file, err := mlp.Check(opened)
	require.NoError(t, err)
	return network, file, set.Images
}

func TestEveryDeviceGivesGonumsPredictions(t *testing.T) {
	network, file, images := synthetic(t, filepath.Join(t.TempDir(), "weights"), 130)
	want := network.Classify(images)
	require.Greater(t, len(slices.Compact(slices.Sorted(slices.Values(want)))), 5, "the predictions must vary")

	for _, uri := range devices() {
		t.Run(uri, func(t *testing.T) {
			model, err := inference.Load(t.Context(), devicetest.Open(t, uri), file)
			require.NoError(t, err)
			var progress []int
			got, err := model.Classify(t.Context(), images, func(done int) { progress = append(progress, done) })
			require.NoError(t, err)
			assert.Equal(t, want, got)
			assert.Equal(t, []int{100, 130}, progress)

			got, err = model.Classify(t.Context(), nil, func(int) { t.Error("progress without images") })
			require.NoError(t, err)
			assert.Empty(t, got)
			assert.NoError(t, model.Close())
		})
	}
}

func TestAFileThatShrinksFailsTheLoadAndLeaksNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weights")
	_, file, _ := synthetic(t, path, 1)
	require.NoError(t, os.Truncate(path, file.Layers[0].Weight.Size+1000))
	for _, uri := range devices() {
		t.Run(uri, func(t *testing.T) {
			_, err := inference.Load(t.Context(), devicetest.Open(t, uri), file)
			assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		})
	}
}
