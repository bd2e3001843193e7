package weights_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/weights"
)

func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return out
}

// asThePackageReads runs the oracle on target, and returns the tensors that the safetensors
// package finds in the file at path. Their bytes are ours, checked against its digests.
func asThePackageReads(t *testing.T, target, path string) (tensors []tensor) {
	t.Helper()
	var found map[string]struct {
		Dtype, SHA256 string
		Shape         []int
	}
	require.NoError(t, json.Unmarshal(output(t, testenv.NumPy(t, "testdata/oracle.py", target)), &found))
	f, elements := open(t, path), map[string]hal.ElementType{}
	for _, d := range everyDtype() {
		elements[d.dtype] = d.element
	}
	for name, want := range found {
		r, err := f.Reader(name)
		require.NoError(t, err)
		data, err := io.ReadAll(r)
		require.NoError(t, err)
		require.Equal(t, want.SHA256, fmt.Sprintf("%x", sha256.Sum256(data)), name)
		tensors = append(tensors, tensor{name, want.Dtype, elements[want.Dtype], want.Shape, data})
	}
	return tensors
}

func TestFilesOfTheRealToolsReadBackExactly(t *testing.T) {
	dir := t.TempDir()
	whole := filepath.Join(dir, "whole.safetensors")
	want := asThePackageReads(t, dir, whole)
	require.Len(t, want, 23)
	convert := func(t *testing.T, args ...string) *weights.File {
		t.Helper()
		path := filepath.Join(t.TempDir(), "out.irpa")
		output(t, testenv.IREE(t, "iree-convert-parameters", append(args, "--output="+path)...))
		return open(t, path)
	}

	t.Run("safetensors", func(t *testing.T) { checkFile(t, open(t, whole), want...) })
	t.Run("sharded", func(t *testing.T) {
		f := open(t, dir)
		assert.Equal(t, map[string]string{"format": "np"}, f.Metadata())
		checkFile(t, f, want...)
	})
	t.Run("converted", func(t *testing.T) {
		var asBytes []tensor
		for _, w := range want {
			if w.name == "int16.large" {
				w.data = make([]byte, len(w.data))
			}
			asBytes = append(asBytes, byteTensor(w.name, w.data))
		}
		checkFile(t, convert(t, "--parameters="+whole, "--splat=int16.large"), asBytes...)
	})
	t.Run("described", func(t *testing.T) {
		path := filepath.Join(dir, "described.irpa")
		f := open(t, path)
		typed := slices.DeleteFunc(slices.Clone(want), func(w tensor) bool {
			_, err := f.Lookup(w.name)
			return err != nil
		})
		require.Len(t, typed, 15)
		checkFile(t, f, typed...)
		checkHost(t, convert(t, "--parameters="+path), typed...)
	})
}

func TestSplatsOfIREEsToolReadBackExactly(t *testing.T) {
	create := func(args ...string) []byte {
		path := filepath.Join(t.TempDir(), "out.irpa")
		output(t, testenv.IREE(t, "iree-create-parameters", append(args, "--output="+path)...))
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return data
	}
	// No tool links archives, but the format is made for it: only the link is ours.
	f := open(t, writeFile(t, chain(
		create("--splat=i8=3xi8=-2", "--splat=f16=2x2xf16=1", "--splat=f32=5xf32=1.5"),
		create("--splat=i64=3xi64=7", "--splat=f64=40000xf64=2", "--alignment=4096"))))
	repeated := func(name, pattern string, count int) tensor {
		return byteTensor(name, bytes.Repeat([]byte(pattern), count))
	}
	checkFile(t, f, repeated("i8", "\xfe", 3), repeated("f16", "\x00\x3c", 4), repeated("f32", "\x00\x00\xc0\x3f", 5),
		repeated("i64", "\x07\x00\x00\x00\x00\x00\x00\x00", 3), repeated("f64", "\x00\x00\x00\x00\x00\x00\x00\x40", 40000))
}

// The other tests' builders are right if the real readers take their files, and refuse the damaged ones.
func TestTheRealToolsAgreeWithTheBuilders(t *testing.T) {
	path := writeFile(t, safetensors(everyDtype()...))
	assert.ElementsMatch(t, everyDtype(), asThePackageReads(t, path, path))

	files := folder{}
	for name, header := range soundHeaders {
		files["sound "+name] = withHeader(header, []byte("aabb"))
	}
	for name, r := range badSafetensors {
		files["bad "+name] = r.file
	}
	const misjudged = `
import pathlib, sys, safetensors
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        verdict = safetensors.deserialize(path.read_bytes()) is not None
    except safetensors.SafetensorError:
        verdict = False
    if verdict != path.name.startswith("sound"):
        print(path.name)`
	assert.Empty(t, string(output(t, testenv.NumPy(t, "-c", misjudged, files.write(t)))))

	dir := folder{"in.irpa": irpa(irpaEntry{kind: skipEntry}, stored("a", "first"), splatOf("s", "xy", 6), stored("a", "second"))}.write(t)
	extracted := filepath.Join(dir, "a")
	output(t, testenv.IREE(t, "iree-dump-parameters", "--parameter_mode=preload", "--parameters="+filepath.Join(dir, "in.irpa"), "--extract=a="+extracted))
	data, err := os.ReadFile(extracted)
	require.NoError(t, err)
	assert.Equal(t, "first", string(data))
}

func TestSmolLM2IsWhatThePackageReads(t *testing.T) {
	dir := testenv.SmolLM2(t)
	path := filepath.Join(dir, "model.safetensors")
	want := asThePackageReads(t, path, path)
	require.Len(t, want, 272)
	checkFile(t, open(t, dir), want...)
}
