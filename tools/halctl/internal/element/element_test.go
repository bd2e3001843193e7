package element

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

func parse(t *testing.T, text string) (Type, []byte, error) {
	t.Helper()
	name, number, _ := strings.Cut(text, ":")
	typ, ok := Lookup(name)
	require.True(t, ok, name)
	data, err := typ.Parse(number)
	return typ, data, err
}

func TestParseAndFormat(t *testing.T) {
	for text, want := range map[string][2]string{
		"i8:-128":                  {"80", "-128"},
		"I16:+0x7FFF":              {"ff7f", "32767"},
		"i32: -1":                  {"ffffffff", "-1"},
		"u8:010":                   {"0a", "10"},
		"u64:18446744073709551615": {"ffffffffffffffff", "18446744073709551615"},
		"f16:65519":                {"ff7b", "65504"},
		"f16:0.1":                  {"662e", "0.1"},
		"f16:2049":                 {"0068", "2048"}, // a tie goes to the even one
		"f16:6e-8":                 {"0100", "6e-08"},
		"f16:-0":                   {"0080", "-0"},
		"f16:-inf":                 {"00fc", "-Inf"},
		"bf16:3.14159":             {"4940", "3.14"},
		"bf16:nan":                 {"c07f", "NaN"},
		"f32:0.1":                  {"cdcccc3d", "0.1"},
		"f64:-2":                   {"00000000000000c0", "-2"},
	} {
		typ, data, err := parse(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, [2]string{hex.EncodeToString(data), typ.Format(data)}, text)
	}
	assert.Equal(t, "1-2j", Of(npy.Complex, 8).Format([]byte{0, 0, 0x80, 0x3f, 0, 0, 0, 0xc0}))
}

func TestRefusals(t *testing.T) {
	for want, texts := range map[string]string{
		"does not fit": "i8:128 i8:-129 u8:256 u32:-1 i64:9223372036854775808 f16:65520 bf16:1e39 f32:1e39 f64:1e309",
		"is not a":     "i32: i32:1.5 i32:--1 i32:-+1 i32:0x u32:1e3 f32:0,5 f32:1f",
	} {
		for text := range strings.FieldsSeq(texts) {
			_, _, err := parse(t, text)
			assert.ErrorContains(t, err, want, text)
		}
	}
}

func TestEveryHalfSurvivesPrinting(t *testing.T) {
	for _, name := range []string{"f16", "bf16"} {
		typ, _ := Lookup(name)
		for bits := range 1 << 16 {
			data := binary.LittleEndian.AppendUint16(nil, uint16(bits))
			if text := typ.Format(data); text != "NaN" {
				back, err := typ.Parse(text)
				require.NoError(t, err)
				require.Equal(t, data, back, text)
			}
		}
	}
}

func TestBFloat16IsTheTopOfAFloat32(t *testing.T) {
	for bits := range uint32(1 << 16) {
		if want := float64(math.Float32frombits(bits << 16)); !math.IsNaN(want) {
			require.Equal(t, math.Float64bits(want), math.Float64bits(bfloat16.decode(uint16(bits))))
		}
	}
}

func TestFloat16RoundsAsNumPyDoes(t *testing.T) {
	// Every float16, and each midpoint with its two neighbours.
	out, err := testenv.NumPy(t, "-c", `
import sys, numpy as np
exact = np.arange(0x7c00, dtype="u2").view("f2").astype("f8")
ties = (exact[1:] + exact[:-1]) / 2
x = np.concatenate([exact, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9)])
sys.stdout.buffer.write(np.rec.fromarrays([x, x.astype("f2")], formats="<f8,<f2").tobytes())`).Output()
	require.NoError(t, err)
	require.NotEmpty(t, out)
	for ; len(out) > 0; out = out[10:] {
		v := math.Float64frombits(binary.LittleEndian.Uint64(out))
		require.Equal(t, binary.LittleEndian.Uint16(out[8:]), float16.encode(v), v)
	}
}
