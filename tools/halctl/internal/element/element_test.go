package element

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func parse(t *testing.T, text string) (Array, error) {
	t.Helper()
	name, number, _ := strings.Cut(text, ":")
	typ, ok := Lookup(name)
	require.True(t, ok, name)
	return Parse(typ, number)
}

func TestSpellings(t *testing.T) {
	for name, want := range map[string]hal.ElementType{
		"BFloat16": hal.BFloat16, "float8_e4m3fnuz": hal.Float8E4M3FNUZ, "uint4": hal.Uint4, "int64": hal.Int64, "complex128": hal.Complex128,
		"fp32": hal.Float32, "fp8e4nv": hal.Float8E4M3FN, "fp8e4b8": hal.Float8E4M3FNUZ, "fp8e5": hal.Float8E5M2, "fp8e5b16": hal.Float8E5M2FNUZ,
		"fp8_e5m2": hal.Float8E5M2, "float": 0, "": 0,
	} {
		got, _ := Lookup(name)
		assert.Equal(t, want, got, name)
	}
	for _, want := range hal.ElementTypes() {
		a, err := ParseLayout("2x3x" + want.String())
		require.NoError(t, err)
		assert.Equal(t, Array{Type: want, Shape: []int{2, 3}}, a)
		if want.IsFloat() {
			assert.Regexp(t, `\b`+want.String()+`\b`, Names)
		}
	}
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
		"i4:-8":                    {"08", "-8"},
		"u4:15":                    {"0f", "15"},
		"signless8:255":            {"ff", "-1"},
		"bool:True":                {"01", "1"},
		"f8e5m2:1.5":               {"3e", "1.5"},
		"f8e4m3fn:0.3":             {"2a", "0.3"}, // 0.3125
		"f6e2m3fn:7.5":             {"1f", "7.5"},
		"c64:(1-2j)":               {"0000803f000000c0", "1-2j"},
		"c64:inf+0.1j":             {"0000807fcdcccc3d", "+Inf+0.1j"},
		"f32:0.1":                  {"cdcccc3d", "0.1"},
		"f64:-2":                   {"00000000000000c0", "-2"},
	} {
		a, err := parse(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, [2]string{hex.EncodeToString(a.Data), a.Text(0)}, text)
	}
}

func TestRefusals(t *testing.T) {
	for want, texts := range map[string]string{
		"does not fit": "i8:128 i8:-129 u8:256 u32:-1 i64:9223372036854775808 f16:65520 bf16:1e39 f32:1e39 f64:1e309 " +
			"i4:8 u4:16 signless4:-9 f8e4m3fn:465 f8e4m3fn:inf f4e2m1fn:7 f4e2m1fn:nan f4e2m1fn:inf f8e8m0fnu:0 c64:1e39j",
		"is not a": "i32: i32:1.5 i32:--1 i32:-+1 i32:0x u32:1e3 f32:0,5 f32:1f bool:2 c64:1+",
	} {
		for text := range strings.FieldsSeq(texts) {
			_, err := parse(t, text)
			assert.ErrorContains(t, err, want, text)
		}
	}
}

func TestEveryNarrowNumberSurvivesPrinting(t *testing.T) {
	for _, typ := range hal.ElementTypes() {
		if typ.Bits() > 16 || typ == hal.Bool {
			continue
		}
		for bits := range 1 << typ.Bits() {
			a := Array{Type: typ, Data: binary.LittleEndian.AppendUint16(nil, uint16(bits))[:Width(typ)]}
			if text := a.Text(0); text != "NaN" {
				if back, err := Parse(typ, text); err != nil || !bytes.Equal(a.Data, back.Data) {
					require.Failf(t, "no round trip", "%v %x is %s, which reads as %x, %v", typ, a.Data, text, back.Data, err)
				}
			}
		}
	}
}
