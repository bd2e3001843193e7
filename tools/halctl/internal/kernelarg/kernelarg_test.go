package kernelarg

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func parse(t *testing.T, text string) *Arg {
	t.Helper()
	args, err := Parse([]string{text})
	require.NoError(t, err)
	return args[0]
}

func TestBuffers(t *testing.T) {
	type buffer struct {
		source, target, layout string
		size                   int64
	}
	for text, want := range map[string]buffer{
		"out:4x64xf32":        {"", "", "4x64xf32", 1024},
		"OUT:3XBF16:a:b.npy":  {"", "a:b.npy", "3xbf16", 6},
		"out:u64":             {"", "", "u64", 8},
		"out:5x0xi8":          {"", "", "5x0xi8", 0},
		"in:My Data/12:00.in": {source: "My Data/12:00.in"},
		"inout:a.npy:b.npy":   {source: "a.npy", target: "b.npy"},
	} {
		a := parse(t, text)
		got := buffer{source: a.Source, target: a.Target, size: a.Size}
		if a.Form == Out {
			got.layout = a.Layout()
		}
		assert.Equal(t, want, got, text)
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "an argument is",
		"7":                            "needs its type",
		"a.npy":                        "in:a.npy",
		"float:1":                      "the types are",
		"null:0":                       "an argument is",
		"in":                           "name must follow",
		"inout::b":                     "name must follow",
		"out:4xf32:":                   "name must follow",
		"out:c.npy":                    "4x64xf32",
		"out:4x64":                     "4x64xf32",
		"out:-4xf32":                   "4x64xf32",
		"out:4294967296x4294967296xu8": "at most 64 GiB",
		"out:99999999999999999999xu8":  "at most 64 GiB",
		"lds:-1":                       "whole number",
		"hex:abc":                      "two digits",
	} {
		_, err := Parse([]string{"null", text})
		assert.ErrorContains(t, err, "argument 1", text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestWhatAParameterTakes(t *testing.T) {
	for _, c := range []struct {
		param          hal.Param
		takes, refuses string
	}{
		{hal.Param{Size: 4}, "i32:1 f32:1 hex:00000000", "i64:1 null lds:4 hex:00"},
		{hal.Param{Size: 4, Type: "uint"}, "u32:1 i32:-1", "f32:1"},
		{hal.Param{Size: 2, Type: "half"}, "f16:1 u16:1", "bf16:1"},
		{hal.Param{Size: 8, Type: "float2"}, "u64:1", "f32:1"},
		{hal.Param{Size: 8, Kind: hal.ParamUntyped}, "f64:1 null out:i8", "f32:1 lds:4"},
		{hal.Param{Size: 4, Kind: hal.ParamUntyped}, "f32:1", "null"},
		{hal.Param{Size: 8, Kind: hal.ParamBuffer, Type: "float4*"}, "out:f32 out:u8 null", "out:f64 out:i32 u64:0"},
		{hal.Param{Size: 8, Kind: hal.ParamBuffer, Type: "uchar*"}, "out:f64", "lds:4"},
		{hal.Param{Size: 4, Kind: hal.ParamShared, Type: "int*"}, "lds:4", "u32:4 null"},
	} {
		kernel := hal.FunctionInfo{Params: []hal.Param{c.param}}
		for text := range strings.FieldsSeq(c.takes) {
			assert.NoError(t, Check([]*Arg{parse(t, text)}, kernel))
		}
		for text := range strings.FieldsSeq(c.refuses) {
			assert.Error(t, Check([]*Arg{parse(t, text)}, kernel), "%s for %+v", text, c.param)
		}
	}
}

func TestInputsAreBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(path, make([]byte, 100), 0o600))
	_, err := parse(t, "in:"+path).Load(100)
	require.NoError(t, err)
	_, err = parse(t, "in:"+path).Load(99)
	require.ErrorIs(t, err, hal.ErrOutOfRange)

	if _, err := os.Stat("/dev/zero"); err == nil {
		_, err = parse(t, "in:/dev/zero").Load(1 << 16)
		assert.ErrorIs(t, err, hal.ErrOutOfRange)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"f16:0.5", "i64:-0x10", "out:4x64xf32:c.npy", "inout:a:b", "lds:1KiB", "hex:00ff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if args, err := Parse([]string{text}); err == nil {
			require.GreaterOrEqual(t, args[0].Size, int64(len(args[0].Data)))
		}
	})
}
