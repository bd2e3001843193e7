package weights_test

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

const (
	lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 269060552\n"
	pickle     = "\x80\x02}q\x00X\x01\x00\x00\x00aq\x01K\x01s."

	indexName   = "model.safetensors.index.json"
	firstShard  = "model-00001-of-00002.safetensors"
	secondShard = "model-00002-of-00002.safetensors"
	index       = `{"metadata": {"total_size": 6}, "weight_map": {"a": "` + firstShard + `", "b": "` + secondShard + `", "c": "` + firstShard + `"}}`
)

var tensorA, tensorB, tensorC = byteTensor("a", noise(1)), byteTensor("b", noise(2)), byteTensor("c", noise(3))

// sharded returns a model of two shards, with some files replaced, or removed by a nil.
func sharded(changes folder) folder {
	files := folder{indexName: []byte(index), firstShard: safetensors(tensorA, tensorC), secondShard: safetensors(tensorB), "config.json": []byte("{}")}
	maps.Copy(files, changes)
	maps.DeleteFunc(files, func(_ string, data []byte) bool { return data == nil })
	return files
}

func zipOf(t *testing.T, name string, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	require.NoError(t, w.AddFS(folder{name: data}.fs()))
	require.NoError(t, w.Close())
	return out.Bytes()
}

func TestOtherFilesAreRefusedAsWhatTheyAre(t *testing.T) {
	checkRefusals(t, map[string]refusal{
		"LFS pointer":   {[]byte(lfsPointer), hal.ErrMalformed, "Git LFS pointer, not the file of 269060552 bytes"},
		"HTML":          {[]byte("\n<!DOCTYPE html>\n<html>"), hal.ErrMalformed, "HTML"},
		"S3's error":    {[]byte(`<?xml version="1.0"?><Error>`), hal.ErrMalformed, "download it again"},
		"GGUF":          {[]byte("GGUF\x03\x00\x00\x00\x23\x01\x00\x00\x00\x00\x00\x00"), hal.ErrUnsupported, "GGUF"},
		"pickle":        {[]byte(pickle), hal.ErrUnsupported, "pickle"},
		"PyTorch's ZIP": {zipOf(t, "archive/data.pkl", []byte(pickle)), hal.ErrUnsupported, "torch.save"},
		"short index":   {[]byte(index[:70]), io.ErrUnexpectedEOF, "cut short"},

		"empty":       {nil, weights.ErrNotWeights, "empty"},
		"ELF":         {[]byte("\x7fELF\x02\x01\x01\x40\x03\x00\x00\x00\x00\x00\x00\x00"), weights.ErrNotWeights, `\x7fELF`},
		"another ZIP": {zipOf(t, "module.fb", nil), weights.ErrNotWeights, "PK"},
		"other JSON":  {[]byte(`{"error": "Invalid credentials"}`), weights.ErrNotWeights, "Invalid credentials"},
		"not JSON":    {[]byte("{ int x; }"), weights.ErrNotWeights, "weight_map"},
		"text":        {[]byte("Entry not found"), weights.ErrNotWeights, "Entry not found"},
	})
}

func TestAShardedModelOpensByItsIndexOrItsFolder(t *testing.T) {
	dir := sharded(nil).write(t)
	checkFile(t, open(t, filepath.Join(dir, indexName)), tensorA, tensorB, tensorC)
	checkHost(t, open(t, dir), tensorA, tensorB, tensorC)
	checkHost(t, open(t, filepath.Join(dir, secondShard)), tensorB)

	t.Chdir(dir)
	checkHost(t, open(t, "."), tensorA, tensorB, tensorC)
	checkHost(t, open(t, indexName), tensorA, tensorB, tensorC)
}

// Each file of a snapshot there links to a blob that is named for its hash.
func TestAModelOpensInHuggingFacesCache(t *testing.T) {
	cache := t.TempDir()
	blobs, snapshot := filepath.Join(cache, "blobs"), filepath.Join(cache, "snapshots", "main")
	require.NoError(t, os.MkdirAll(blobs, 0o700))
	require.NoError(t, os.MkdirAll(snapshot, 0o700))
	for name, data := range sharded(nil) {
		require.NoError(t, os.WriteFile(filepath.Join(blobs, "hash of "+name), data, 0o600))
		if err := os.Symlink(filepath.Join("..", "..", "blobs", "hash of "+name), filepath.Join(snapshot, name)); err != nil {
			t.Skip("no symbolic links here:", err)
		}
	}
	checkHost(t, open(t, snapshot), tensorA, tensorB, tensorC)

	// The system resolves ".." after a link, and so must the search of a folder.
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(snapshot, link))
	checkHost(t, open(t, link+"/../main"), tensorA, tensorB, tensorC)
}

func TestTheIndexChoosesAmongShardsAndHidesNoTensor(t *testing.T) {
	unlisted := byteTensor("unlisted", noise(4))
	files := sharded(folder{
		indexName:  []byte("\ufeff" + index + "\r\n"),
		firstShard: safetensors(tensorA, byteTensor("b", []byte("stale")), tensorC, unlisted),
	})
	f, err := weights.OpenFS(files.fs(), ".")
	require.NoError(t, err)
	checkHost(t, f, tensorA, tensorB, tensorC, unlisted)
}

func TestAFolderOpensItsOneModel(t *testing.T) {
	a, b := safetensors(tensorA), safetensors(tensorB)
	for _, files := range []folder{
		{"model.safetensors": a, "adapter.safetensors": b, "pytorch_model.bin": []byte(pickle)},
		{"diffusion_pytorch_model.safetensors": a, "._diffusion_pytorch_model.safetensors": b},
		{"net.irpa": irpa(stored("a", string(tensorA.data))), "net.vmfb": b},
		{"x.safetensors.index.json": []byte(`{"weight_map": {"a": "sub/1"}}`), "sub/1": a, "y.safetensors": b},
	} {
		checkHost(t, open(t, files.write(t)), tensorA)
	}
}

func TestABrokenModelIsRefusedAndLeavesNoFileOpen(t *testing.T) {
	placing := func(members string) folder {
		return sharded(folder{indexName: []byte(`{"weight_map": {` + members + `}}`)})
	}
	for name, c := range map[string]struct {
		files folder
		is    error
		says  string
	}{
		"missing shard":  {sharded(folder{secondShard: nil}), fs.ErrNotExist, secondShard + `" is missing`},
		"missing tensor": {sharded(folder{firstShard: safetensors(tensorA)}), hal.ErrMalformed, `"c" in the shard "` + firstShard},
		"LFS shard":      {sharded(folder{secondShard: []byte(lfsPointer)}), hal.ErrMalformed, secondShard + `": malformed file: it is a Git LFS`},
		"empty shard":    {sharded(folder{secondShard: {}}), hal.ErrMalformed, "0 bytes are no safetensors"},
		"short shard":    {sharded(folder{secondShard: bytes.TrimSuffix(safetensors(tensorB), tensorB.data)}), io.ErrUnexpectedEOF, "2 more are missing"},
		"missing index":  {sharded(folder{indexName: nil}), hal.ErrNotFound, indexName},
		"parent's file":  {placing(`"a": "sub/../../x"`), hal.ErrMalformed, "leads out"},
		"absolute path":  {placing(`"a": "/x"`), hal.ErrMalformed, "leads out"},
		"folder":         {placing(`"a": "."`), hal.ErrInvalidArgument, "not a regular file"},
		"itself":         {placing(`"a": "` + indexName + `"`), hal.ErrMalformed, "no safetensors"},
		"number":         {placing(`"a": 1`), hal.ErrMalformed, `the shard of "a"`},
		"listed twice":   {placing(`"a": "` + firstShard + `", "a": "` + secondShard + `"`), hal.ErrMalformed, `"a" twice`},
		"two models":     {folder{"a.irpa": irpa(), "b.safetensors": safetensors()}, hal.ErrInvalidArgument, `"a.irpa" and "b.safetensors"`},
		"only a pickle":  {folder{"pytorch_model.bin": []byte(pickle)}, hal.ErrUnsupported, "pickle"},
		"no model":       {folder{"config.json": []byte("{}")}, weights.ErrNotWeights, "no .safetensors"},
	} {
		t.Run(name, func(t *testing.T) {
			files := &watchedFS{FS: c.files.fs()}
			_, err := weights.OpenFS(files, ".")
			require.ErrorIs(t, err, c.is)
			assert.ErrorContains(t, err, c.says)
			if name != "no model" {
				assert.NotErrorIs(t, err, weights.ErrNotWeights)
			}
			assert.Zero(t, files.open.Load())
		})
	}
}

func TestWhatCannotBeOpenedIsNamed(t *testing.T) {
	_, err := weights.Open(filepath.Join(t.TempDir(), "absent"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, "absent")

	_, err = weights.OpenFS(nil, "w")
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)

	zipped := zipOf(t, "w", safetensors(tensorA))
	compressed, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	require.NoError(t, err)
	_, err = weights.OpenFS(compressed, "w")
	assert.ErrorIs(t, err, hal.ErrUnsupported)
}

func TestAReadThatFailsIsNotTakenForDamage(t *testing.T) {
	for _, files := range []folder{sharded(nil), {"net.irpa": twoArchives}} {
		for allowed := 0; ; allowed++ {
			reads := 0
			watched := &watchedFS{FS: files.fs(), beforeRead: func(int64) error {
				if reads++; reads > allowed {
					return errDisk
				}
				return nil
			}}
			_, err := weights.OpenFS(watched, ".")
			if reads <= allowed {
				require.NoError(t, err)
				break
			}
			assert.ErrorIs(t, err, errDisk)
			assert.NotErrorIs(t, err, hal.ErrMalformed)
		}
	}
}
