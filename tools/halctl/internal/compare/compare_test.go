package compare

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// array reads text such as "2xf32 1 2".
func array(t *testing.T, text string) element.Array {
	t.Helper()
	words := strings.Fields(text)
	a, err := element.ParseLayout(words[0])
	require.NoError(t, err)
	for _, word := range words[1:] {
		number, err := element.Parse(a.Type, word)
		require.NoError(t, err)
		a.Data = append(a.Data, number.Data...)
	}
	return element.Pack(a.Type, a.Shape, a.Data)
}

func compare(t *testing.T, got, want element.Array, tolerance Tolerance) Result {
	t.Helper()
	reference, err := NewReference(want, got.Type)
	require.NoError(t, err)
	result, err := reference.Compare(got, nil, tolerance)
	require.NoError(t, err)
	return result
}

func TestDefaults(t *testing.T) {
	for _, c := range []struct {
		got, want string
		passes    bool
	}{
		{"f32 1.00001", "f64 1", true},
		{"f32 1.00002", "f64 1", false},
		{"f32 -0", "f32 0", true},
		{"f32 nan", "f32 nan", true},
		{"f32 1", "f32 nan", false},
		{"f32 inf", "f32 inf", true},
		{"f32 inf", "f32 -inf", false},
		{"f16 inf", "f32 1e5", false},
		{"bf16 1.016", "f32 1", true},
		{"bf16 1.023", "f32 1", false},
		{"f8e4m3fn 0.3125", "f32 0.3", true},
		{"f8e4m3fn 0.28125", "f32 0.3", false},
		{"f8e4m3fn nan", "f32 500", false},
		{"c64 1+1j", "c128 1+1.00001j", true},
		{"c64 1+1j", "c128 1-1j", false},
		{"i64 9007199254740993", "i64 9007199254740992", false},
		{"i4 -1", "i64 -1", true},
		{"i32 -1", "i32 1", false},
		{"signless8 -1", "u8 255", true},
	} {
		got := array(t, c.got)
		assert.Equal(t, c.passes, compare(t, got, array(t, c.want), DefaultTolerance(got.Type)).Differing == 0, c)
	}
}

func TestAgreesWithNumPysIsclose(t *testing.T) {
	const n = 70_000 // more than a chunk
	out, err := testenv.NumPy(t, "-c", `
import sys, numpy as np
rng = np.random.default_rng(1)
want = rng.normal(size=70_000) * 3
got = want + rng.normal(size=70_000) * 0.1
for x in got, want:
    x[rng.integers(0, 100, 50)] = rng.choice([np.nan, np.inf, -np.inf], 50)
close = np.isclose(got, want, rtol=0.03, atol=0.02, equal_nan=True)
sys.stdout.buffer.write(got.tobytes() + want.tobytes() + close.tobytes())`).Output()
	require.NoError(t, err)
	got, want := element.Array{Type: hal.Float64, Shape: []int{n}, Data: out[:8*n]}, element.Array{Type: hal.Float64, Shape: []int{n}, Data: out[8*n : 16*n]}
	assert.Equal(t, bytes.Count(out[16*n:], []byte{0}), compare(t, got, want, Tolerance{Absolute: 0.02, Relative: 0.03}).Differing)
}

func TestPoisonFailsInEveryElement(t *testing.T) {
	for _, typ := range hal.ElementTypes() {
		want := element.Array{Type: typ, Shape: []int{512 * 8 / max(typ.Bits(), 8)}}
		for i := range 512 {
			want.Data = append(want.Data, byte(i/2))
		}
		want, tolerance := element.Pack(typ, want.Shape, want.Data), Tolerance{Absolute: 1, Relative: 0.5}
		reference, err := NewReference(want, typ)
		require.NoError(t, err)
		poison, err := reference.Poison()
		require.NoError(t, err)
		result, err := reference.Compare(poison, poison.Data, tolerance)
		require.NoError(t, err)
		assert.Equal(t, want.Len(), result.Differing, typ)
		assert.Equal(t, want.Len(), result.Unchanged, typ)
	}
}

func TestTheWorstAreReported(t *testing.T) {
	result := compare(t, array(t, "2x4xf32 1 2 nan 4 5 6 7 0"), array(t, "8xf32 0 0 0 0 0 0 0 0"), Tolerance{Absolute: 1})
	assert.True(t, math.IsInf(result.LargestError, 1))
	assert.Equal(t, `6 of 8 elements differ (atol 1, rtol 0)
INDEX  GOT  WANT  ERROR
[0,2]  NaN  0     +Inf
[1,2]  7    0     7
[1,1]  6    0     6
[1,0]  5    0     5
[0,3]  4    0     4
`, result.String())

	text, err := json.Marshal(compare(t, array(t, "2xf16 1 nan"), array(t, "2xf16 1 2"), Tolerance{Relative: 0.5}))
	require.NoError(t, err)
	assert.JSONEq(t, `{"atol": 0, "rtol": 0.5, "elements": 2, "differing": 1, "unchanged": 0, "largest_error": "+Inf",
		"worst": [{"index": [1], "got": "NaN", "want": 2, "error": "+Inf"}]}`, string(text))
}

func TestWhatCannotBeCompared(t *testing.T) {
	_, err := NewReference(array(t, "i64 300"), hal.Int8)
	assert.ErrorIs(t, err, hal.ErrOutOfRange)
	_, err = NewReference(array(t, "c64 1"), hal.Float32)
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	reference, err := NewReference(array(t, "2xf32 1 2"), hal.Float16)
	require.NoError(t, err)
	_, err = reference.Compare(array(t, "3xf16 1 2 3"), nil, Tolerance{})
	assert.ErrorContains(t, err, "the result is 3xf16, and the reference is for 2xf16")
}
