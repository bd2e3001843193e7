package piglit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLiterals(t *testing.T) {
	for text, want := range map[string]string{
		"char -1":                    "\xff",
		"char 0X80":                  "\x80",
		"short2 -0x2 010":            "\xfe\xff\x08\x00",
		"uchar3 1 2 3":               "\x01\x02\x03\x00",
		"ulong 18446744073709551615": "\xff\xff\xff\xff\xff\xff\xff\xff",
		"float 0x10":                 "\x00\x00\x80\x41",
		"float -nan":                 "\x00\x00\xc0\xff",
		"float -0":                   "\x00\x00\x00\x80",
		"double 0x1.8p1":             "\x00\x00\x00\x00\x00\x00\x08\x40",
		"half -2":                    "\x00\xc0",
		"half 65504":                 "\xff\x7b",
		"half 0x1p-24":               "\x01\x00",
		"half 0x1.007p0":             "\x01\x3c",
		"half -65535":                "\xff\xfb",
		"half 65536":                 "\x00\x7c",
		"half 0x1.fffffffffp-1":      "\xff\x3b",
		"half -0x1.fp-25":            "\x00\x80",
		"half -nan":                  "\x00\xfe",
		"half inf":                   "\x00\x7c",
		"buffer char[5] repeat 1 2":  "\x01\x02\x01\x02\x01",
	} {
		a, err := parseArgument("0 " + text)
		require.NoError(t, err, text)
		assert.Equal(t, []byte(want), a.Data, text)
	}
}

func TestHalvesSurviveTheRoundTrip(t *testing.T) {
	for bits := range uint64(0x7c01) {
		require.Equal(t, bits, halfBits(halfValue(bits)))
		require.Equal(t, bits|0x8000, halfBits(halfValue(bits|0x8000)))
	}
}

func TestTolerances(t *testing.T) {
	for _, tc := range []struct {
		typ, want, got string
		ok             bool
	}{
		{"int", "5", "6", false},
		{"char", "-1 tolerance 2", "1", true},
		{"uchar", "255 tolerance 2", "1", false},
		{"long", "-9223372036854775808 tolerance 1", "9223372036854775807", false},
		{"float", "0", "-0", true},
		{"float", "1", "0x1.000002p0", false},
		{"float", "1 tolerance 2 ulp", "0x1.000004p0", true},
		{"float", "1 tolerance 2 ulp", "0x1.000006p0", false},
		{"float", "0 tolerance 1 ulp", "0x1p-149", true},
		{"float", "0 tolerance 1 ulp", "0x1p-148", false},
		{"float", "1 tolerance 0.5", "1.5", true},
		{"float", "1 tolerance 0.5", "0.25", false},
		{"float", "nan", "-nan", true},
		{"float", "nan tolerance 4 ulp", "1", false},
		{"float", "1 tolerance 4 ulp", "nan", false},
		{"float", "inf tolerance 4 ulp", "0x1.fffffep127", false},
		{"float", "inf", "-inf", false},
		{"float", "1 tolerance 16777216 ulp", "nan", true},
		{"double", "1 tolerance 1 ulp", "0x1.0000000000001p0", true},
		{"double", "1 tolerance 1 ulp", "0x1.0000000000002p0", false},
		{"half", "1", "0x1.004p0", false},
	} {
		want, err := parseArgument("0 buffer " + tc.typ + "[1] " + tc.want)
		require.NoError(t, err)
		got, err := parseArgument("0 " + tc.typ + " " + tc.got)
		require.NoError(t, err)
		assert.Equal(t, tc.ok, want.check(got.Data) == nil, "%+v", tc)
	}
}

func TestPaddingIsNotCompared(t *testing.T) {
	want, err := parseArgument("0 buffer char3[2] 1 2 3 4 5 6")
	require.NoError(t, err)
	assert.NoError(t, want.check([]byte{1, 2, 3, 9, 4, 5, 6, 9}))
	assert.ErrorContains(t, want.check([]byte{1, 2, 3, 0, 4, 5, 7, 0}), "[5] is 7 (0x7), want 6")
}
