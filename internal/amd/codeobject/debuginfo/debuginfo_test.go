package debuginfo_test

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/debuginfo"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const source = `#line 1 "lib/inner.h"
#define DEVICE __attribute__((device))
#define KERNEL __attribute__((global))
namespace lib {
template <class T> DEVICE inline T load(const T *p, int i) { return p[i * 3]; }
struct Pair {
  float a, b;
  DEVICE float sum(const float *p) const;
};
DEVICE inline float Pair::sum(const float *p) const { return a * load(p, (int)b) + load(p, 7); }
}
#line 1 "outer.hip"
static DEVICE __attribute__((noinline)) void leaf(float *p) { p[5] = 2; }
DEVICE __attribute__((noinline)) float called(float *p, int n) {
  float total = 0;
  for (int i = 0; i < n; i++) total += lib::Pair{total, p[i]}.sum(p);
  leaf(p);
  return total;
}
typedef float real;
enum Mode { fast, slow };
extern "C" KERNEL void plain(float *p, const real x, unsigned n, Mode m, lib::Pair s) { p[n] = called(p, m) + x * s.sum(p); }
namespace app {
template <class T, int N, class U> KERNEL void typed(const T *a, const T *b, U u, T t, lib::Pair s, long l, double d) { leaf((float *)a); }
template KERNEL void typed<float, -3, unsigned>(const float *, const float *, unsigned, float, lib::Pair, long, double);
}
template <class... T> KERNEL void pack(int first, T... rest) {}
template KERNEL void pack<float, long>(int, float, long);
`

// Release 19 compiles for the first, and 22 for the second.
var targets = []string{"gfx942", "gfx950"}

// agree holds the frames of every word of code to llvm-symbolizer's, and returns the most that one has.
func agree(t *testing.T, code []byte) (deepest int) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "code")
	require.NoError(t, os.WriteFile(name, code, 0o600))
	var addresses []uint64
	var input strings.Builder
	for _, s := range functions(t, code) {
		for address := s.Value; address < s.Value+s.Size; address += 4 {
			addresses = append(addresses, address)
			fmt.Fprintln(&input, address)
		}
	}
	cmd := exec.CommandContext(t.Context(), testenv.LLVM(t, "llvm-symbolizer"), "--obj="+name, "--output-style=JSON", "--functions=short")
	cmd.Stdin = strings.NewReader(input.String())
	out, err := cmd.Output()
	require.NoError(t, err)
	file, answers := debuginfo.Read(code), json.NewDecoder(bytes.NewReader(out))
	for _, address := range addresses {
		var want struct {
			Symbol []struct {
				FunctionName, FileName string
				Line, Column           int
			}
		}
		require.NoError(t, answers.Decode(&want))
		got := file.Frames(address)
		require.Len(t, got, len(want.Symbol), "%#x", address)
		for i, w := range want.Symbol {
			require.NotEmpty(t, got[i].Function)
			if w.FunctionName == "" { // Only the symbol table has it.
				w.FunctionName = got[i].Function
			}
			if w.FileName != "" {
				w.FileName = path.Clean(w.FileName)
			}
			require.Equal(t, hal.SourceFrame{Function: w.FunctionName, File: w.FileName, Line: w.Line, Column: w.Column}, got[i], "%#x", address)
		}
		deepest = max(deepest, len(got))
	}
	return deepest
}

func functions(tb testing.TB, code []byte) []elf.Symbol {
	tb.Helper()
	object, err := elf.NewFile(bytes.NewReader(code))
	require.NoError(tb, err)
	symbols, err := object.Symbols()
	require.NoError(tb, err)
	return slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) != elf.STT_FUNC })
}

func function(tb testing.TB, code []byte, name string) elf.Symbol {
	tb.Helper()
	all := functions(tb, code)
	return all[slices.IndexFunc(all, func(s elf.Symbol) bool { return strings.Contains(s.Name, name) })]
}

func TestFramesAgreeWithLLVM(t *testing.T) {
	for _, target := range targets {
		for flags, deepest := range map[string]int{
			"-g": 3, "-gdwarf-4": 3, "-gline-tables-only": 3, "-gdwarf-4 -gline-tables-only": 3, "-g -O0": 1, "-g -gz -ffunction-sections": 3,
		} {
			t.Run(target+flags, func(t *testing.T) {
				assert.Equal(t, deepest, agree(t, testenv.HIP(t, target, source, strings.Fields(flags)...)))
			})
		}
	}
}

func TestFramesOfTritonAgreeWithLLVM(t *testing.T) {
	testenv.RequireFull(t)
	code, err := testenv.Triton(t, "testdata/sum.py").Output()
	require.NoError(t, err)
	assert.Greater(t, agree(t, code), 1)
}

func TestFramesWithoutDWARFNameTheFunction(t *testing.T) {
	code := testenv.HIP(t, targets[0], source)
	file := debuginfo.Read(code)
	for _, name := range []string{"leaf", "called", "plain", "typed"} {
		assert.Equal(t, []hal.SourceFrame{{Function: name}}, file.Frames(function(t, code, name).Value+4))
	}
	assert.Empty(t, file.Frames(0))
	assert.Nil(t, file.Params(function(t, code, "plain").Value))
}

func TestParams(t *testing.T) {
	const integer, float = debuginfo.Integer, debuginfo.Float
	typed := []debuginfo.Param{
		{Name: "a"}, {Name: "b"}, {"u", "unsigned int", integer}, {"t", "float", float}, {Name: "s"}, {"l", "long", integer}, {"d", "double", float},
	}
	for _, target := range targets {
		code := testenv.HIP(t, target, source, "-g")
		file := debuginfo.Read(code)
		assert.Equal(t, []debuginfo.Param{{Name: "p"}, {"x", "float", float}, {"n", "unsigned int", integer}, {"m", "unsigned int", integer}, {Name: "s"}},
			file.Params(function(t, code, "plain").Value))
		assert.Equal(t, typed, file.Params(function(t, code, "typed").Value))
		assert.Equal(t, []debuginfo.Param{{"first", "int", integer}, {"rest", "float", float}, {"rest", "long", integer}},
			file.Params(function(t, code, "pack").Value))

		mangled := debuginfo.MangledParams(function(t, code, "typed").Name)
		require.Len(t, mangled, len(typed))
		for i, want := range typed {
			if want.Name == "t" { // A type's second use is a substitution.
				want = debuginfo.Param{}
			}
			assert.Equal(t, debuginfo.Param{Type: want.Type, Class: want.Class}, mangled[i])
		}
	}
	for _, symbol := range []string{"", "plain", "_Z", "_Z9k", "_Z1kv", "_Z1kP", "_Z1kIJflEEviDpT_", "_Z1kPFvfE", "_Z1kSsf1a_f"} {
		assert.Empty(t, debuginfo.MangledParams(symbol), symbol)
	}
}

func readAll(code []byte, symbols []elf.Symbol) {
	file := debuginfo.Read(code)
	for _, s := range symbols {
		file.Frames(s.Value + s.Size/8*4)
		file.Params(s.Value)
	}
}

func TestDamagedDWARFIsSurvived(t *testing.T) {
	code := testenv.HIP(t, targets[0], source, "-g")
	object, err := elf.NewFile(bytes.NewReader(code))
	require.NoError(t, err)
	symbols, random := functions(t, code), rand.New(rand.NewPCG(1, 2))
	for _, s := range object.Sections {
		for i := 0; i < 100 && strings.HasPrefix(s.Name, ".debug"); i++ {
			// The first rounds put a number of 2^35 at each place of a header.
			damaged, at, with := slices.Clone(code), uint64(i), []byte{0x80, 0x80, 0x80, 0x80, 0x80, 1}
			if i > 60 {
				at, with = random.Uint64N(s.Size), []byte{byte(random.Uint32())}
			}
			copy(damaged[s.Offset+at:], with)
			assert.NotPanics(t, func() { readAll(damaged, symbols) })
		}
	}
}

func FuzzRead(f *testing.F) {
	code := testenv.HIP(f, targets[0], source, "-g")
	symbols := functions(f, code)
	f.Add(code, function(f, code, "typed").Name)
	f.Fuzz(func(_ *testing.T, code []byte, symbol string) {
		readAll(code, symbols)
		debuginfo.MangledParams(symbol)
	})
}
