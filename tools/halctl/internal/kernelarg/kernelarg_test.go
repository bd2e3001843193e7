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
		"out:4x64xf32":            {"", "", "4x64xf32", 1024},
		"OUT:3XBF16:a:b.npy":      {"", "a:b.npy", "3xbf16", 6},
		"out:u64":                 {"", "", "u64", 8},
		"out:5x0xi8":              {"", "", "5x0xi8", 0},
		"in:My Data/12:00.in":     {source: "My Data/12:00.in"},
		"out:2x3xcomplex64":       {"", "", "2x3xc64", 48},
		"out:3xfloat6_e2m3fn":     {"", "", "3xf6e2m3fn", 3},
		"in:lr=0.1/a.npy":         {source: "lr=0.1/a.npy"},
		"in:./f32=@a":             {source: "./f32=@a"},
		"inout:bf16=@a.npy:b.npy": {source: "a.npy", target: "b.npy"},
		"inout:a.npy:b.npy":       {source: "a.npy", target: "b.npy"},
	} {
		a := parse(t, text)
		got := buffer{target: a.Target, size: a.Size}
		if a.source != nil {
			got.source = a.source.path
		}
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
		"expect:":                      "name must follow",
		"in:bf16=@":                    "name must follow",
		"in:bf61=@a.npy":               "the types are",
		"in:bf16=a.npy":                "write bf16=@FILE",
		"in:2x2xf32=1,2,3":             "4 elements, and there are 3",
		"in:u4=1,16":                   "16 does not fit",
		"4xf32=1":                      "in:4xf32=1",
		"out:4xf32:expect:a.npy":       "inout:4xf32=0:expect:a.npy",
		"out:" + strings.Repeat("1x", 1<<16) + "f32": "up to 64 axes",
		"lds:-1":  "whole number",
		"hex:abc": "two digits",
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
		{hal.Param{Size: 8, Kind: hal.ParamBuffer, Element: hal.BFloat16}, "out:bf16 null", "out:f16 out:u16 out:u8 out:f32"},
		{hal.Param{Size: 8, Kind: hal.ParamBuffer, Element: hal.Signless8}, "out:i8 out:u8 out:f8e5m2 out:2xi4", "out:i16"},
		{hal.Param{Size: 4, Element: hal.Signless32}, "i32:1 u32:1 hex:00000000", "f32:1 i64:1"},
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

func TestInputsTakeATypeAndAShape(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("raw", []byte{0x80, 0x3f, 0x00, 0xc0}, 0o600))
	for name, text := range map[string]string{"floats.npy": "in:2xf64=1.004,7e4", "longs.npy": "in:i64=-8,200"} {
		a, file := parse(t, text), new(strings.Builder)
		_, err := a.Load(100)
		require.NoError(t, err)
		a.Target = name
		require.NoError(t, a.Save(file))
		require.NoError(t, os.WriteFile(name, []byte(file.String()), 0o600))
	}
	for text, want := range map[string]string{
		"in:2x2xi4=1,-2 3, 4":          "2x2xi4: 1 -2\n3 4\n",
		"in:3xf6e2m3fn=0.5":            "3xf6e2m3fn: 0.5 0.5 0.5\n",
		"in:bool=true,0":               "2xbool: 1 0\n",
		"in:bf16=@raw":                 "2xbf16: 1 -2\n",
		"in:2x4xu4=@raw":               "2x4xu4: 0 8 15 3\n0 0 0 12\n",
		"in:2x1xbfloat16=@floats.npy":  "2x1xbf16: 1.01\n70144\n",
		"in:i16=@longs.npy":            "2xi16: -8 200\n",
		"in:f16=@floats.npy":           "element 1 is 70000, which does not fit in f16",
		"in:i8=@longs.npy":             "element 1 is 200, which does not fit in i8",
		"in:f64=@longs.npy":            "holds i64, which is not converted to f64",
		"in:3xf32=@floats.npy":         "holds 2xf64, which is not 3xf32",
		"in:f64=@raw":                  "raw has 4 bytes",
		"in:201xu8=0":                  "more than 200 B",
		"inout:3xf32=0:expect:raw":     "the input is 3xf32, and the expected result 1xf32",
		"inout:2xf32=0:expect:i32=1,2": "the input is 2xf32, and the expected result 2xi32",
		"expect:i32=@floats.npy":       "not converted",
	} {
		a, printed := parse(t, text), new(strings.Builder)
		if _, err := a.Load(200); err != nil {
			assert.ErrorContains(t, err, want, text)
			continue
		}
		require.NoError(t, a.Print(printed))
		assert.Equal(t, want, a.Layout()+": "+printed.String(), text)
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
	for _, seed := range []string{"f16:0.5", "i64:-0x10", "out:4x64xf32:c.npy", "inout:a:b", "lds:1KiB", "hex:00ff", "in:3xi4=1,2,-3", "inout:bf16=@a:expect:b", "c64:1-2j"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if args, err := Parse([]string{text}); err == nil {
			require.GreaterOrEqual(t, args[0].Size, int64(len(args[0].Data)))
			if in := args[0].source; in != nil && in.path == "" {
				if a, err := in.load(0, 1<<16); err == nil {
					size, err := a.Type.Size(a.Shape...)
					require.NoError(t, err)
					require.Len(t, a.Data, int(size))
				}
			}
		}
	})
}
