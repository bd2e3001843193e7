package hostcall

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

// value is an argument as HIP sends it.
type value []byte

func integer(n int64) value { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
func float(x float64) value { return integer(int64(math.Float64bits(x))) }
func text(s string) value   { return append([]byte(s), make([]byte, 8-len(s)%8)...) }

func join(values ...value) (all []byte) {
	for _, v := range values {
		all = append(all, v...)
	}
	return all
}

func sprintf(format string, args ...value) string {
	return string(expand([]byte(format), new(words(join(args...)))))
}

// The expected values are glibc's.
func TestConversions(t *testing.T) {
	assert.Equal(t, "-1|255|-128|ffff|+0042|  0x2a|052||-9223372036854775808",
		sprintf("%d|%hhu|%hhd|%hx|%+05d|%#6x|%#o|%.0d|%lld",
			integer(0xffffffff), integer(-1), integer(128), integer(-1), integer(42), integer(42), integer(42), integer(0), integer(math.MinInt64)))
	assert.Equal(t, "0.1|1e+06|100000|1.00000|2|1.e+00|-00001.50|  -INF|nan",
		sprintf("%g|%g|%g|%#g|%.0f|%#.0e|%09.2f|%06F|%f",
			float(0.1), float(1e6), float(1e5), float(1), float(2.5), float(1), float(-1.5), float(math.Inf(-1)), float(math.NaN())))
	assert.Equal(t, "0x1.999999999999ap-4|0x2p+0|0x0.0000000000001p-1022|0X0.00P+0",
		sprintf("%a|%.0a|%a|%.2A", float(0.1), float(1.5), float(5e-324), float(0)))
	assert.Equal(t, "   ab|eight...|x  |7  |(nil)|0x10|100%",
		sprintf("%5.2s|%s|%-3c|%*d|%p|%p|100%%",
			text("abcdefghijk"), text("eight..."), integer('x'), integer(-3), integer(7), integer(0), integer(16)))
}

func TestWhatCLeavesUndefinedIsHarmless(t *testing.T) {
	for _, format := range []string{
		"%", "%5", "%y", "%v4hld", "%v0d", "%.", "%2000000d", "%.99999999999999999999f", "%*d", "%lllld",
	} {
		assert.Equal(t, "a"+format, sprintf("a"+format, integer(1<<30), integer(1)))
	}
	assert.Equal(t, "1 %d %s %*d", sprintf("%d %d %s %*d", integer(1)))
	assert.Equal(t, "ab2", sprintf("a%nb%d", integer(0x1000), integer(2)))
	assert.Equal(t, "no end..", sprintf("%s", value("no end..")))
	assert.Len(t, sprintf("%600000d%600000d", integer(1), integer(2)), 600000+len("%600000d"))
}

// What is dropped again must not be made first, or one message could keep the host busy for minutes.
func TestWorkIsBoundedByTheText(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := sprintf("%.999999g %999999d %999999f %999999s %999999c", float(0.5))
	runtime.ReadMemStats(&after)
	assert.Equal(t, "0.5 %999999d %999999f %999999s %999999c", got)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(500_000))
}

// randomCall returns a conversion that C defines, and its arguments for us and for C.
func randomCall(r *rand.Rand) (format string, args []value, source []string) {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	amount := func() string {
		if r.IntN(4) > 0 {
			return fmt.Sprint(1 + r.IntN(24))
		}
		n := r.Int64N(40) - 12
		args, source = append(args, integer(int64(uint32(n)))), append(source, fmt.Sprint(n))
		return "*"
	}
	verb := pick(strings.Split("diuoxXfFeEgGaAcsp", "")...)
	format = "%" + pick("", "-")
	if !strings.ContainsAny(verb, "csp") {
		format += pick("", "+") + pick("", " ") + pick("", "0") + pick("", "", "#")
	}
	if r.IntN(2) == 0 {
		format += amount()
	}
	if !strings.ContainsAny(verb, "cp") && r.IntN(2) == 0 {
		if format += "."; r.IntN(5) > 0 {
			format += amount()
		}
	}
	n := int64(r.Uint64()) >> r.IntN(70)
	switch {
	case verb == "s":
		s := "The quick brown fox"[:r.IntN(20)]
		return format + verb, append(args, text(s)), append(source, `"`+s+`"`)
	case verb == "c":
		n = 'A' + r.Int64N(26)
	case strings.ContainsAny(verb, "fFeEgGaA"):
		x := [...]float64{
			math.Float64frombits(r.Uint64()), math.Float64frombits(r.Uint64() >> 12), float64(n), float64(n%4000) / 16, r.NormFloat64(),
			math.Pow10(r.IntN(20) - 10), 0, math.Copysign(0, -1), math.Inf(int(n)), math.Copysign(math.NaN(), float64(n)),
		}[r.IntN(10)]
		return format + verb, append(args, float(x)), append(source, fmt.Sprintf("real(%#x)", math.Float64bits(x)))
	case verb != "p":
		format += pick("", "", "hh", "h", "l", "ll", "z", "j", "t")
	}
	return format + verb, append(args, integer(n)), append(source, fmt.Sprintf("%#xull", uint64(n)))
}

func TestRandomConversionsAgreeWithC(t *testing.T) {
	cc, r := testenv.CC(t), rand.New(rand.NewPCG(1, 2))
	var program strings.Builder
	program.WriteString(`#include <stdio.h>
		static double real(unsigned long long bits) { return ((union { unsigned long long bits; double x; }){bits}).x; }
		int main(void) {`)
	var calls, got []string
	for range 4000 {
		format, args, source := randomCall(r)
		call := fmt.Sprintf(`printf("[%s]\n", %s);`, format, strings.Join(source, ", "))
		calls, got = append(calls, call), append(got, "["+sprintf(format, args...)+"]")
		fmt.Fprintln(&program, call)
	}
	source, binary := filepath.Join(t.TempDir(), "main.c"), filepath.Join(t.TempDir(), "main")
	require.NoError(t, os.WriteFile(source, []byte(program.String()+"}"), 0o600))
	out, err := exec.CommandContext(t.Context(), cc, "-w", "-fno-builtin", "-o", binary, source).CombinedOutput()
	require.NoError(t, err, "%s", out)
	out, err = exec.CommandContext(t.Context(), binary).Output()
	require.NoError(t, err)
	want := strings.Split(string(out), "\n")
	require.Len(t, want, len(calls)+1)
	for i, call := range calls {
		assert.Equal(t, want[i], got[i], call)
	}
}

func FuzzFormat(f *testing.F) {
	f.Add("%d %-*.*s %#a%n%%", join(integer(1), integer(9), integer(2), text("text"), float(0.1), integer(0)))
	f.Add("%+010.3v16hlg %v3hhx %p %c", join(text("0123456789012345678901234567890123456789012345678901234567890123456789")))
	f.Fuzz(func(t *testing.T, format string, data []byte) {
		const longestNumber = 330
		sized := &fields{data: data, strings: countStrings([]byte(format)), unterminated: len(data) % 3}
		for left := len(data); left > 0; left -= sized.sizes[len(sized.sizes)-1] {
			sized.sizes = append(sized.sizes, min(left, 1+int(data[left-1])%128))
		}
		for _, args := range []arguments{new(words(data)), sized} {
			out := expand([]byte(format), args)
			assert.LessOrEqual(t, len(out), maxTextBytes+16*longestNumber+len(format)+len(data))
			plain, _, _ := strings.Cut(format, "%")
			assert.True(t, strings.HasPrefix(string(out), plain))
		}
	})
}
