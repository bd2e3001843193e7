package program_test

import (
	"errors"
	"math"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/local"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program"
	_ "github.com/gohal/gohal/program/cpu"
	"github.com/gohal/gohal/semaphore"
	"github.com/gohal/gohal/weights"
)

// modelTolerance is how far an element may be from that of the model's own framework.
const modelTolerance = 1e-4

func TestMiniLMAgreesWithONNXRuntime(t *testing.T) {
	folder, dir := testenv.MiniLM(t), t.TempDir()
	runModelTool(t, testenv.IREE(t, "iree-import-onnx", filepath.Join(folder, "onnx/model.onnx"), "--opset-version=17",
		"--externalize-params", "--save-params-to", filepath.Join(dir, "model.irpa"), "-o", filepath.Join(dir, "model.mlir")))
	newCase := func(sentences ...string) string {
		path := filepath.Join(t.TempDir(), "case.safetensors")
		runModelTool(t, testenv.ONNXRuntime(t, append([]string{"testdata/models/minilm.py", folder, path}, sentences...)...))
		return path
	}
	const sentence = "The quick brown fox jumps over the lazy old dog."
	single, padded := newCase(sentence), newCase("Padded.", sentence+sentence)

	t.Run("local", func(t *testing.T) {
		m := loadWholeModel(t, "local", compileWholeModel(t, "local", dir, "--iree-opt-level=O1"), dir)
		m.checkMiniLM(t, single)
		m.checkMiniLM(t, padded)
	})
	for _, target := range []string{"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"} {
		t.Run(target, func(t *testing.T) {
			module := compileWholeModel(t, "vgpu://"+target, dir, "--iree-opt-level=O3")
			for _, check := range []string{"off", "on"} {
				t.Run("check="+check, func(t *testing.T) {
					loadWholeModel(t, "vgpu://"+target+"?check="+check, module, dir).checkMiniLM(t, single)
				})
			}
		})
	}
}

// checkMiniLM runs a case that minilm.py wrote.
func (m wholeModel) checkMiniLM(t *testing.T, path string) {
	t.Helper()
	c := m.loadCase(t, path)
	args := []program.Value{c["input_ids"], c["attention_mask"], c["token_type_ids"]}
	// Weights are no state, so a call that never starts holds up no other.
	gate := newFence()
	unused, _, err := m.CallAsync(t.Context(), gate, "torch_jit", args...)
	require.NoError(t, errors.Join(err, unused.Close()))
	results, err := m.Call(t.Context(), "torch_jit", args...)
	gate.Fail(errBroken)
	require.NoError(t, err)
	m.assertNear(t, c["want"], results)
}

func TestResNetAgreesWithPyTorch(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	runModelTool(t, testenv.PyTorch(t, "testdata/models/resnet.py", testenv.ResNet18(t), dir))
	m := loadWholeModel(t, "local", compileWholeModel(t, "local", dir), dir)
	c := m.loadCase(t, filepath.Join(dir, "case.safetensors"))

	for _, name := range []string{"main", "main$async"} {
		results, err := m.Call(ctx, name, c["image"])
		require.NoError(t, err, name)
		m.assertNear(t, c["want"], results)
	}

	t.Run("checked", func(t *testing.T) {
		const uri = "vgpu://gfx942?check=on"
		m := loadWholeModel(t, uri, compileWholeModel(t, uri, dir), dir)
		c := m.loadCase(t, filepath.Join(dir, "case.safetensors"))
		results, err := m.Call(ctx, "main", c["image"])
		require.NoError(t, err)
		m.assertNear(t, c["want"], results)
	})

	// The image arrives after the call has returned, so the answer is right only if the program waits.
	image, err := m.stream.Device().AllocateTensor(ctx, c["image"].Type(), c["image"].Shape()...)
	require.NoError(t, err)
	arrived := semaphore.New(0)
	results, done, err := m.CallAsync(ctx, semaphore.Fence{arrived.At(1)}, "main$async", image)
	require.NoError(t, err)
	require.NoError(t, m.stream.Copy(ctx, image.Buffer(), c["image"].Buffer()))
	require.NoError(t, m.stream.Signal(ctx, arrived.At(1)))
	require.NoError(t, m.stream.Wait(ctx, done...))
	m.assertNear(t, c["want"], results)
}

func runModelTool(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%v\n%s", cmd, out)
}

// wholeModel is a loaded model, and a stream of its device.
type wholeModel struct {
	*program.Program
	stream *device.Stream
}

// compileWholeModel compiles model.mlir of a folder for a device, and returns the module's path.
func compileWholeModel(t *testing.T, uri, dir string, flags ...string) string {
	t.Helper()
	target, err := program.CompileFlags(devicetest.Open(t, uri))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "model.vmfb")
	runModelTool(t, testenv.IREE(t, "iree-compile", append(append(target, flags...), filepath.Join(dir, "model.mlir"), "-o", path)...))
	return path
}

// loadWholeModel loads a module with model.irpa of a folder.
func loadWholeModel(t *testing.T, uri, path, dir string) wholeModel {
	t.Helper()
	dev, err := device.Open(t.Context(), uri)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dev.Close()) })
	file, err := weights.Open(filepath.Join(dir, "model.irpa"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	p, err := program.Load(t.Context(), dev, executable.File(path), program.WithWeights("model", file))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	stream, err := dev.NewStream()
	require.NoError(t, err)
	return wholeModel{p, stream}
}

// loadCase returns the tensors of a file, which last as long as the device.
func (m wholeModel) loadCase(t *testing.T, path string) weights.Set {
	t.Helper()
	file, err := weights.Open(path)
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	tensors, err := file.LoadAll(t.Context(), m.stream, weights.LoadOptions{})
	require.NoError(t, err)
	return tensors
}

// assertNear checks that results are one tensor near want, and closes them.
func (m wholeModel) assertNear(t *testing.T, want *buffer.Tensor, results program.Results) {
	t.Helper()
	require.Len(t, results, 1)
	require.Equal(t, want.Shape(), results[0].Shape())
	got, err := device.ReadTensor[float32](t.Context(), m.stream, results.Tensor(0))
	require.NoError(t, err)
	expected, err := device.ReadTensor[float32](t.Context(), m.stream, want)
	require.NoError(t, err)
	var worst float64
	for i := range got {
		worst = max(worst, math.Abs(float64(got[i]-expected[i]))) // a NaN stays, and fails below
	}
	t.Logf("%v: the largest error is %.2g", want, worst)
	assert.InDelta(t, 0, worst, modelTolerance)
	assert.NoError(t, results.Close())
}
