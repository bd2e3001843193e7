package main

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

func safetensors() []byte {
	const header = `{"__metadata__":{"format":"pt"},"gain":{"dtype":"BF16","shape":[2,512],"data_offsets":[0,2048]},` +
		`"step\u001b":{"dtype":"I64","shape":[],"data_offsets":[2048,2056]}}`
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, 2056)...)
}

func TestInspectWeights(t *testing.T) {
	t.Chdir(filepath.Dir(writeFile(t, "model.safetensors", safetensors())))
	assert.Equal(t, `model.safetensors: safetensors
  format: pt

NAME        TYPE  SHAPE    SIZE
gain        bf16  [2 512]  2 KiB
"step\x1b"  i64   []       8 B

2 tensors, 1025 elements, 2 KiB
`, halctl(t, "inspect", "model.safetensors").ok(t))
	assert.JSONEq(t, `{"file": ".", "format": "safetensors", "metadata": {"format": "pt"}, "tensors": [
		{"name": "gain", "type": "bf16", "shape": [2, 512], "size": 2048, "splat": false},
		{"name": "step\u001b", "type": "i64", "shape": [], "size": 8, "splat": false}],
		"totals": {"tensors": 2, "elements": 1025, "size": 2056}}`, halctl(t, "inspect", "--json", ".").ok(t))
	halctl(t, "inspect", ".", "--kernel", "gain").fails(t, exitUsage, "holds weights")

	const index = "model.safetensors.index.json"
	require.NoError(t, os.WriteFile(index, []byte(`{"weight_map": {"gain": "model.safetensors", "step\u001b": "model.safetensors"}}`), 0o600))
	assert.Contains(t, halctl(t, "inspect", index).ok(t), "2 tensors")
	require.NoError(t, os.Remove("model.safetensors"))
	halctl(t, "inspect", index).fails(t, exitFailure, `"model.safetensors"`)
}

func TestInspectSaysWhatAFileIsInstead(t *testing.T) {
	for want, data := range map[string]string{
		"Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 269060552\n",
		"pickle":          "\x80\x02}q\x00.",
		"GGUF":            "GGUF\x03\x00\x00\x00",
		"download":        string(safetensors()[:1000]),
	} {
		halctl(t, "inspect", writeFile(t, "model", []byte(data))).fails(t, exitFailure, want)
	}
}

func TestInspectSeveralFiles(t *testing.T) {
	paints := codeobjecttest.EditMetadata(t, codeobjecttest.Saxpy(t, "gfx90a"), func(m codeobjecttest.Map) {
		codeobjecttest.First(t, codeobjecttest.Kernel(t, m, "saxpy"), ".args")[".value_kind"] = "image"
	})
	paths := []string{kernels, "missing", writeFile(t, "weights", safetensors()), writeFile(t, "paints", paints)}
	inspect := func(args ...string) outcome { return halctl(t, append([]string{"inspect"}, args...)...) }

	got := inspect(paths...)
	got.fails(t, exitFailure, "missing")
	assert.Regexp(t, `(?s)15 kernels\n\nmissing\n  unreadable: .*2 tensors.*kernel saxpy.*refused: [^\n]*image.*2 kernels, 1 refused\n\n`+
		`4 files, 1 with a problem, 1 kernel refused\n$`, got.stdout)

	report := decode[struct {
		Files  []json.RawMessage
		Totals fileTotals
	}](t, inspect(append(paths, "--json")...).stdout)
	assert.Equal(t, fileTotals{Files: 4, Failed: 1, Refused: 1}, report.Totals)
	require.Len(t, report.Files, 4)
	assert.Contains(t, string(report.Files[1]), `"problem":`)
	for _, i := range []int{0, 2, 3} {
		assert.JSONEq(t, inspect("--json", paths[i]).ok(t), string(report.Files[i]))
	}

	inspect(kernels, paths[3], "--target", "gfx942").ok(t)
	inspect(kernels, paths[3], "--kernel", "gemm").fails(t, exitFailure, "no file has code")
}
