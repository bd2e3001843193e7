package modulearg

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
)

const (
	limit   = 1 << 20
	printed = 10
)

func read(t *testing.T, specs ...string) []Value {
	t.Helper()
	values, _, err := Read(specs, nil, limit)
	require.NoError(t, err)
	return values
}

func show(t *testing.T, values ...Value) string {
	t.Helper()
	var text strings.Builder
	for _, v := range values {
		require.NoError(t, v.Print(&text, printed))
	}
	return strings.TrimSpace(strings.ReplaceAll(text.String(), "hal.buffer_view\n", ""))
}

// notations has what iree-run-module prints for each input.
var notations = map[string]string{
	"2x3xf32=1 2 3 4 5 6":              "2x3xf32=[1 2 3][4 5 6]",
	"2x1x2xsi16=[[[1, -2]], [[3, 4]]]": "2x1x2xsi16=[[1 -2]][[3 4]]",
	`"3xui8=255"`:                      "3xui8=255 255 255",
	"2xi64":                            "2xi64=0 0",
	"f64=":                             "f64=0",
	"2x0x3xf32":                        "2x0x3xf32=[][]",
	"3x2x3xi8=200":                     "3x2x3xi8=[[-56 -56 -56][-56 -56 -56]][[-56 -56 -56][-56...]][[...][...]]",
	"4xi32=010 0x10 4294967295 +7":     "4xi32=8 16 -1 7",
	"ui64=18446744073709551615":        "ui64=18446744073709551615",
	"5xf32=nan -nan inf -INF -0":       "5xf32=NAN -NAN INF -INF -0",
	"6xf32=1e-5 123456789 .0001 1e5 1e6 0.25": "6xf32=1E-05 1.23457E+08 0.0001 100000 1E+06 0.25",
	"2xf64=1e300 nan":                         "2xf64=1E+300 NAN",
	"4xf16=1e9 1e-9 0.1 1.00048828126":        "4xf16=INF 0 0.0999756 1",
	"2xbf16=3.14159 -1e30":                    "2xbf16=3.14062 -1.00026E+30",
	"2xf8E4M3FN=0.3 448":                      "2xf8E4M3FN=0.3125 448",
	"2xf8E4M3FNUZ=0.3 240":                    "2xf8E4M3FNUZ=0.3125 240",
	"2xf8E5M2=0.3 -inf":                       "2xf8E5M2=0.3125 -INF",
	"2xf8E5M2FNUZ=0.3 -7":                     "2xf8E5M2FNUZ=0.3125 -7",
	"2xf8E8M0FNU=0.25 8":                      "2xf8E8M0FNU=0.25 8",
	"3xi1=01 00 01":                           "3xi1=01 00 01",
	"cf64=0000803f000000c0":                   "cf64=0000803F000000C0",
}

func TestNotation(t *testing.T) {
	for spec, want := range notations {
		assert.Equal(t, want, show(t, read(t, spec)...), spec)
	}
	// IREE refuses these.
	for spec, want := range map[string]string{"3xi1=1 false true": "3xi1=01 00 01", "cf64=1-2j": "cf64=0000803F000000C0", "4xsi4=21 f3": "4xsi4=1 2 3 -1"} {
		assert.Equal(t, want, show(t, read(t, spec)...), spec)
	}
}

// verdicts says whether iree-run-module accepts a result, by default.
var verdicts = []struct {
	got, want string
	passes    bool
}{
	{"f32=0.0001", "f32=0", true},
	{"f32=0.00010001", "f32=0", false},
	{"f32=1000.01", "f32=1000", true},
	{"f32=1000.0102", "f32=1000", false},
	{"f64=0.0001", "f64=0", true},
	{"f64=0.00010001", "f64=0", false},
	{"f16=1.001", "f16=1", true},
	{"f16=1.002", "f16=1", false},
	{"bf16=1.008", "bf16=1", true},
	{"bf16=1.016", "bf16=1", false},
	{"3xf32=nan inf -0", "3xf32=-nan inf 0", true},
	{"f32=nan", "f32=1", false},
	{"f32=1", "f32=nan", false},
	{"f32=3e38", "f32=inf", false},
	{"f32=-inf", "f32=inf", false},
	{"f8E5M2=-0", "f8E5M2=0", false},
	{"f8E5M2=nan", "f8E5M2=nan", true},
	{"cf64=0100803f00000000", "cf64=0000803f00000000", false},
	{"2xi8=-1", "2xi8=255", true},
	{"2xi64=1 9007199254740993", "2xi64=1 9007199254740992", false},
	{"2xi32=1", "2xsi32=1", false},
	{"2xi1=01", "2xi8=1", false},
	{"2xi1=01 ff", "2xi1=01", false},
	{"2xf32=1", "1x2xf32=1", false},
	{"0xf32", "0xf32", true},
}

func passes(got, want Value) bool {
	thresholds := make(Thresholds)
	for of, absolute := range map[hal.ElementType]float64{hal.Float16: 1e-3, hal.BFloat16: 1e-2, hal.Float32: 1e-4, hal.Float64: 1e-4} {
		thresholds.Set(of, absolute, 1e-5)
	}
	result, err := thresholds.Compare(got, want)
	return err == nil && result.Differing == 0
}

func TestCompare(t *testing.T) {
	for _, c := range verdicts {
		values := read(t, c.got, c.want)
		assert.Equal(t, c.passes, passes(values[0], values[1]), "%s for %s", c.got, c.want)
	}
}

func TestTheTablesAreIREEs(t *testing.T) {
	t.Chdir(t.TempDir())
	// One function that returns its arguments takes a whole table, as each start of a tool is slow.
	through := func(flags []string, n int) (string, error) {
		types := strings.Repeat(", !hal.buffer_view", n)[2:]
		var params, names []string
		for i := range n {
			name := fmt.Sprintf("%%x%d", i)
			params, names = append(params, name+": !hal.buffer_view"), append(names, name)
		}
		compile := testenv.IREE(t, "iree-compile", "-", "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx", "-o", "same.vmfb")
		compile.Stdin = strings.NewReader("func.func @same(" + strings.Join(params, ", ") + ") -> (" + types + ") { return " + strings.Join(names, ", ") + " : " + types + " }")
		out, err := compile.CombinedOutput()
		require.NoError(t, err, "%s", out)
		out, err = testenv.IREE(t, "iree-run-module", append(flags, "--device=local-sync", "--module=same.vmfb")...).CombinedOutput()
		return string(out), err
	}
	var flags []string
	var want strings.Builder
	var data []byte
	for spec, text := range notations {
		flags, data = append(flags, "--input="+spec), append(data, read(t, spec)[0].Data...)
		want.WriteString("hal.buffer_view\n" + text + "\n")
	}
	out, err := through(append(flags, append(repeat("--output=-", len(flags)), "--output_max_element_count=10")...), len(flags))
	require.NoError(t, err, out)
	assert.Equal(t, "EXEC @same\n"+want.String(), out)
	out, err = through(append(flags, repeat("--output=+all.bin", len(flags))...), len(flags))
	require.NoError(t, err, out)
	saved, err := os.ReadFile("all.bin")
	require.NoError(t, err)
	assert.Equal(t, saved, data, "the bits of the inputs")

	flags = nil
	for _, c := range verdicts {
		flags = append(flags, "--input="+c.got, "--expected_output="+c.want)
	}
	out, err = through(flags, len(verdicts))
	require.Error(t, err)
	for i, c := range verdicts {
		assert.Equal(t, c.passes, !strings.Contains(out, fmt.Sprintf("[FAILED] result[%d]", i)), "%s for %s", c.got, c.want)
	}
}

func repeat(flag string, n int) []string { return slices.Repeat([]string{flag}, n) }

func save(t *testing.T, values []Value, specs ...string) {
	t.Helper()
	var files outfile.Set
	_, err := PlanOutputs(specs, &files, func(i int) Value { return values[i] })
	require.NoError(t, err)
	require.NoError(t, files.Commit(t.Context()))
}

func TestFilesHoldSeveralValues(t *testing.T) {
	t.Chdir(t.TempDir())
	values := read(t, "2xi8=1 2", "bf16=3", "1x1xf32=4")
	save(t, values, "@a.npy", "+./a.npy", "")
	save(t, values, "+a.bin", "+a.bin", "+a.npy")
	data, err := os.ReadFile("a.bin")
	require.NoError(t, err)
	assert.Equal(t, []byte{1, 2, 0x40, 0x40}, data)

	assert.Equal(t, "2xsi8=1 2\nui16=16448\n1x1xf32=[4]", show(t, read(t, "*a.npy")...))
	assert.Equal(t, "2xsi8=1 2\nbf16=3\n1x1xf32=[4]\n1x2xi32=[1 2]", show(t, read(t, "@a.npy", "bf16=+a.npy", "+a.npy", "*a.npy", "1x2xi32=@a.npy")...))
	assert.Equal(t, "i8=1\n2xi8=1 2\nbf16=3", show(t, read(t, "i8=+a.bin", "&2xi8=@a.bin", "bf16=+a.bin")...))
	assert.True(t, passes(values[0], read(t, "@a.npy")[0]), "NumPy has no signless type")
	assert.False(t, passes(read(t, "2xui8=1 2")[0], read(t, "@a.npy")[0]))

	declared, _, err := Read([]string{"*a.npy"}, []program.Param{{Kind: program.KindTensor}, {Kind: program.KindTensor, Type: hal.BFloat16}}, limit)
	require.NoError(t, err)
	assert.Equal(t, "bf16=3", show(t, declared[1]))

	_, warnings, err := Read([]string{"3xi8=@a.bin"}, nil, limit)
	require.NoError(t, err)
	assert.Equal(t, []string{"a.bin has 4 bytes, and only the first 3 are used"}, warnings)
}

func TestBadValues(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, read(t, "3xf32", "1000xi8"), "@a.npy", "@big.npy")
	require.NoError(t, os.WriteFile("a.bin", bytes.Repeat([]byte{1}, 12), 0o600))
	for specs, want := range map[string]string{
		"":                        "there is no value",
		"5":                       "not a shape and a type",
		"2x?xf32":                 "not a shape and a type",
		"2xfloat":                 "the types are i1",
		"3xf32=1,2":               "takes 3 values, and there are 2",
		"0xf32=1":                 "takes 0 values, and there are 1",
		"i32=1.5":                 "not a whole number",
		"si8=128":                 "does not fit",
		"f32=one":                 "not a number",
		"2xi4=1":                  "packed bytes",
		"1000xf32":                "more than 512 B",
		"9999999999x999999999xi8": "at most 64 GiB",
		"@big.npy":                "more than 512 B",
		"@a.bin":                  "not a .npy file",
		"@absent.npy":             "absent.npy",
		"@a.npy +a.npy":           "no more arrays",
		"4xf32=@a.npy":            "holds 3xf32, which is not 4xf32",
		"2xf32=@a.bin f64=+a.bin": "takes 8 bytes, and the file has only 4 left",
	} {
		_, _, err := Read(strings.Split(specs, " "), nil, 512)
		assert.ErrorContains(t, err, want, specs)
	}
}

func FuzzWhatIsPrintedReadsBack(f *testing.F) {
	for spec := range notations {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		if strings.ContainsAny(spec, "@*+") {
			t.Skip("it may name a file")
		}
		values, _, err := Read([]string{spec}, nil, printed)
		if err != nil || values[0].IsNull() || values[0].Type.Bits() < 8 || values[0].Len() == 0 {
			return
		}
		text := show(t, values...)
		assert.Equal(t, text, show(t, read(t, text)...))
	})
}
