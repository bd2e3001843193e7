package vm

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
)

// recordedPath holds what IREE's runtime gives for the sampled trials, a line for each opcode.
const recordedPath = "testdata/numeric.txt"

var record = flag.Bool("record", false, "write "+recordedPath+" anew, with IREE's runtime")

// numeric is an opcode that computes a number from numbers. Its types are taken from its mnemonic.
type numeric struct {
	mnemonic string
	operands []string
	result   string
}

var (
	typeInMnemonic = regexp.MustCompile(`[if](8|16|32|64)`)
	notNumeric     = regexp.MustCompile(`^(global|const|list|buffer|select|switch)\.`)
	isBinary       = regexp.MustCompile(`^(add|sub|mul|div|rem|and|or|xor|min|max|atan2|pow|cmp\.(eq|ne|lt|lte))\.`)
	// isInexact matches what libraries of mathematics may round differently.
	isInexact = regexp.MustCompile(`^(atan2?|cos|sin|exp.*|log.*|pow|tanh|erf)\.`)
)

func numerics() []numeric {
	var all []numeric
	for _, name := range slices.Sorted(maps.Keys(bt.Opcodes())) {
		types := typeInMnemonic.FindAllString(strings.NewReplacer("i8", "i32", "i16", "i32").Replace(name), -1)
		if types == nil || notNumeric.MatchString(name) {
			continue
		}
		n := numeric{mnemonic: name, operands: types[:1:1], result: types[len(types)-1]}
		switch verb, _, _ := strings.Cut(name, "."); {
		case isBinary.MatchString(name):
			n.operands = slices.Repeat(n.operands, 2)
		case verb == "fma":
			n.operands = slices.Repeat(n.operands, 3)
		case verb == "shl" || verb == "shr" || verb == "fpowi":
			n.operands = append(n.operands, "i32")
		}
		if strings.HasPrefix(name, "cmp.") {
			n.result = "i32"
		}
		all = append(all, n)
	}
	return all
}

// edges returns the bits of the values of a type that are worth trying. Every type has as many.
func edges(of string) []int64 {
	switch of {
	case "i32":
		return []int64{0, 1, -1, 3, -7, 31, 32, 65, 0x80, 0x8000, 0x12345678, 1<<24 + 1, -100000, 2, math.MaxInt32, math.MinInt32}
	case "i64":
		// As an f32, the one above 1<<62 rounds up. By way of an f64 it would round down.
		return []int64{0, 1, -1, 3, -7, 1 << 31, 1 << 32, 1<<32 + 1, -1 << 32, 1<<53 + 1, 1<<62 + 1<<38 + 1, 0x123456789abcdef, -100000, 2, math.MaxInt64, math.MinInt64}
	}
	var bits []int64
	for _, x := range []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 2.5, -3.5, 0.1, 7.3, 1<<24 + 1, 3e9, 1e19, 1e-40, math.Inf(1), math.Inf(-1), math.NaN()} {
		if of == "f32" {
			bits = append(bits, int64(int32(math.Float32bits(float32(x)))))
		} else {
			bits = append(bits, int64(math.Float64bits(x)))
		}
	}
	return bits
}

func asFloat(bits int64, of string) float64 {
	if of == "f32" {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(uint64(bits))
}

// trial is an opcode with the bits of its operands.
type trial struct {
	numeric
	args []int64
}

// isDefined reports whether C defines the result.
func (tr trial) isDefined() bool {
	switch name := tr.mnemonic; {
	case strings.HasPrefix(name, "div.i") || strings.HasPrefix(name, "rem.i"):
		return tr.args[1] != 0 && (tr.args[1] != -1 || tr.args[0] != slices.Min(edges(tr.result)))
	case name == "cast.f32.ui64":
		x := asFloat(tr.args[0], "f32")
		return x >= 0 && x < 1<<64
	case strings.HasPrefix(name, "cast.f"):
		return math.Abs(asFloat(tr.args[0], tr.operands[0])) < 1<<63
	}
	return true
}

// trials pairs each edge value with those that are the given distances further on.
func trials(distances ...int) []trial {
	var all []trial
	for _, n := range numerics() {
		for _, distance := range distances {
			for i := range edges("i32") {
				tr := trial{numeric: n}
				for j, operand := range n.operands {
					values := edges(operand)
					tr.args = append(tr.args, values[(i+j*distance)%len(values)])
				}
				if tr.isDefined() {
					all = append(all, tr)
				}
			}
			if len(n.operands) == 1 {
				break
			}
		}
	}
	return all
}

func sampledTrials() []trial { return trials(0, 1, 11) }

// results runs the trials, as many in each module as a frame has room for.
func results(trials []trial, run func(bt.Module) []int64) []int64 {
	const firstResult = 6
	var all []int64
	for chunk := range slices.Chunk(trials, 8000) {
		var source, letters, returned strings.Builder
		for i, tr := range chunk {
			for j, operand := range tr.operands {
				fmt.Fprintf(&source, "const.i%s %d:%[1]s i%[3]d ", operand[1:], tr.args[j], 2*j)
			}
			fmt.Fprintf(&source, "%s %s i%d\n", tr.mnemonic, "i0 i2 i4"[:3*len(tr.args)-1], firstResult+2*i)
			fmt.Fprintf(&returned, " i%d", firstResult+2*i)
			letters.WriteString(map[string]string{"32": "i", "64": "I"}[tr.result[1:]])
		}
		all = append(all, run(bt.Module{Functions: []bt.Function{{
			Name: "f", Signature: "v_" + letters.String(), Words: 1 << 14, Source: source.String() + "return [" + returned.String() + "]",
		}}})...)
	}
	return all
}

func assertResults(t *testing.T, trials []trial, want []int64) {
	t.Helper()
	got := results(trials, func(m bt.Module) []int64 { return numbers(t, new(host).link(t, m.Load(t)), "f") })
	require.Len(t, want, len(got))
	for i, tr := range trials {
		if tr.result[0] == 'f' {
			x, y := asFloat(want[i], tr.result), asFloat(got[i], tr.result)
			// Go's Pow is the least exact, by 13 units in the last place of an f64.
			ulps := map[string]int64{"f32": 1, "f64": 16}[tr.result]
			if math.IsNaN(x) && math.IsNaN(y) || isInexact.MatchString(tr.mnemonic) && x != 0 && want[i]-ulps <= got[i] && got[i] <= want[i]+ulps {
				continue
			}
		}
		assert.Equal(t, want[i], got[i], "%s of %#x", tr.mnemonic, tr.args)
	}
}

func TestNumbersAreAsRecorded(t *testing.T) {
	trials := sampledTrials()
	if *record {
		var text strings.Builder
		for i, result := range results(trials, func(m bt.Module) []int64 { return numbersOfIREE(t, m) }) {
			if i == 0 || trials[i].mnemonic != trials[i-1].mnemonic {
				fmt.Fprintf(&text, "\n%s", trials[i].mnemonic)
			}
			fmt.Fprintf(&text, " %x", result)
		}
		require.NoError(t, os.WriteFile(recordedPath, []byte(text.String()[1:]+"\n"), 0o600))
	}
	text, err := os.ReadFile(recordedPath)
	require.NoError(t, err)
	var want []int64
	for line := range strings.Lines(string(text)) {
		for _, field := range strings.Fields(line)[1:] {
			n, err := strconv.ParseInt(field, 16, 64)
			require.NoError(t, err)
			want = append(want, n)
		}
	}
	assertResults(t, trials, want)
}

func TestNumbersAgreeWithIREE(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("IREE fuses multiplications and additions on other architectures")
	}
	all := trials(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
	assertResults(t, all, results(all, func(m bt.Module) []int64 { return numbersOfIREE(t, m) }))
	t.Logf("%d trials of %d opcodes", len(all), len(numerics()))
}

// Where C defines no result, the VM gives what x86-64's conversion does, and wraps around.
func TestNumbersThatCLeavesOpen(t *testing.T) {
	byName := map[string]numeric{}
	for _, n := range numerics() {
		byName[n.mnemonic] = n
	}
	bits := func(x float64) []int64 { return []int64{int64(math.Float64bits(x))} }
	assertResults(t, []trial{
		{byName["div.i32.s"], []int64{math.MinInt32, -1}},
		{byName["div.i64.s"], []int64{math.MinInt64, -1}},
		{byName["rem.i64.s"], []int64{math.MinInt64, -1}},
		{byName["cast.f64.si64"], bits(math.NaN())},
		{byName["cast.f64.si64"], bits(1e19)},
		{byName["cast.f64.si32"], bits(math.Inf(-1))},
		{byName["cast.f64.ui64"], bits(1e19)},
		{byName["cast.f64.ui64"], bits(1e20)},
	}, []int64{math.MinInt32, math.MinInt64, 0, math.MinInt64, math.MinInt64, 0, 1e19 - 1<<64, math.MinInt64})
}
