package piglit

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

const example = `
[config]
program_source_file: k.inc
build_options: -D T=char
clc_version_min: 20
kernel_name: k
global_size: 700 3 0  # a comment

[test]
name: a b/c
dimensions: 2
global_offset: 9 8 7
arg_out: 1 buffer char[2] \
   1 2 \

arg_in: 0 short 3
arg_in: 2 buffer int4[2] NULL
arg_in: 3 long NULL

[test]
name: a b/c
local_size: 7 0 0
arg_in: 0 buffer char[8] random
arg_out: 0 buffer char[8] repeat 0
`

func parseConfig(config string) (*file, error) {
	return parseFile(fstest.MapFS{
		"d/t.program_test": {Data: []byte(config)},
		"d/k.inc":          {Data: []byte("source")},
	}, "d/t.program_test")
}

func TestParse(t *testing.T) {
	f, err := parseConfig(example)
	require.NoError(t, err)
	assert.Equal(t, "source", f.source)
	assert.Equal(t, []string{"-D", "T=char", "-cl-std=CL2.0"}, f.flags)
	require.Len(t, f.cases, 2)
	assert.Equal(t, "a_b_c", f.cases[0].name)
	assert.Equal(t, "a_b_c#01", f.cases[1].name)

	launch, err := f.cases[0].launch()
	require.NoError(t, err)
	assert.Equal(t, Launch{
		Kernel: "k",
		Args: []Arg{
			{Kind: Value, Data: []byte{3, 0}},
			{Kind: Buffer, Data: []byte{0xfe, 0xfd}},
			{Kind: Local, Size: 32},
			{Kind: Null},
		},
		Dimensions: 2,
		GlobalSize: [3]uint32{700, 3, 1},
		LocalSize:  [3]uint32{175, 1, 1},
		Offset:     [3]uint64{9, 8, 0},
	}, launch)

	launch, err = f.cases[1].launch()
	require.NoError(t, err)
	assert.Equal(t, [3]uint32{100, 1, 1}, launch.Groups())
	assert.Equal(t, f.cases[1].in[0].Data, launch.Args[0].Data, "an input is not poisoned")
	assert.NotEqual(t, make([]byte, 8), launch.Args[0].Data)
}

func TestParseErrors(t *testing.T) {
	for line, says := range map[string]string{
		"colour: red":                              "unknown setting",
		"[program binary]":                         "want [config]",
		"dimensions: 4":                            "1 to 3",
		"global_size: 1":                           "three numbers",
		"arg_in: 0 int5 1":                         "unknown type",
		"arg_in: 0 int2 1":                         "1 values for 2",
		"arg_in: 0 int one":                        "invalid syntax",
		"arg_in: 0 buffer int[1]":                  "no values",
		"arg_in: 0 buffer int[999999999] repeat 1": "over",
		"arg_out: 0 buffer int[1] NULL":            "must be a buffer",
	} {
		_, err := parseConfig("[test]\n" + line)
		assert.ErrorContains(t, err, says, line)
	}
}

func TestOnlyErrataAreForgiven(t *testing.T) {
	config := &fstest.MapFile{Data: []byte("/*![test]\narg_out: 0 buffer half[2] nan 0\n!*/")}
	for name, forgiven := range map[string]bool{"fdiv-modifiers-f32.cl": true, "other.cl": false} {
		f, err := parseFile(fstest.MapFS{name: config}, name)
		require.NoError(t, err)
		out := f.cases[0].out[0]
		assert.Equal(t, forgiven, out.check([]byte{0, 0, 0, 0}) == nil, name)
		assert.Error(t, out.check([]byte{0, 0x7e, 1, 0}), name)
	}
}

func TestEveryInstalledCaseCanBeLaunched(t *testing.T) {
	fsys := os.DirFS(testenv.Piglit(t))
	paths, err := findFiles(fsys)
	require.NoError(t, err)
	assert.Len(t, paths, 639)
	fit := 0
	for _, path := range paths {
		f, err := parseFile(fsys, path)
		require.NoError(t, err)
		for _, c := range f.cases {
			if c.unfit != "" {
				continue
			}
			fit++
			_, err := c.launch()
			assert.NoError(t, err, "%s: %s", path, c.name)
			assert.NotEmpty(t, c.out, "%s: %s", path, c.name)
		}
	}
	assert.Equal(t, 4080-11, fit)
}

func FuzzParse(f *testing.F) {
	f.Add(example)
	f.Add("[test]\narg_out: 0 buffer half3[1] 1 nan 0x1p-20 tolerance 2 ulp")
	f.Fuzz(func(t *testing.T, config string) {
		parsed, err := parseConfig(config)
		if err != nil {
			return
		}
		for _, c := range parsed.cases {
			if launch, err := c.launch(); err == nil {
				assert.NotContains(t, launch.Groups(), uint32(0))
			}
			for _, a := range c.out {
				assert.NoError(t, a.check(a.Data))
			}
		}
	})
}
