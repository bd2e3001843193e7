package hal_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

// The numbers are those of IREE's runtime/src/iree/hal/buffer_view.h. Zero is a type that it lacks.
var elements = map[hal.ElementType]struct {
	name string
	bits int
	iree uint32
}{
	hal.Bool:              {"bool", 8, 0x13000008},
	hal.Signless4:         {"signless4", 4, 0x10000004},
	hal.Signless8:         {"signless8", 8, 0x10000008},
	hal.Signless16:        {"signless16", 16, 0x10000010},
	hal.Signless32:        {"signless32", 32, 0x10000020},
	hal.Signless64:        {"signless64", 64, 0x10000040},
	hal.Int4:              {"i4", 4, 0x11000004},
	hal.Int8:              {"i8", 8, 0x11000008},
	hal.Int16:             {"i16", 16, 0x11000010},
	hal.Int32:             {"i32", 32, 0x11000020},
	hal.Int64:             {"i64", 64, 0x11000040},
	hal.Uint4:             {"u4", 4, 0x12000004},
	hal.Uint8:             {"u8", 8, 0x12000008},
	hal.Uint16:            {"u16", 16, 0x12000010},
	hal.Uint32:            {"u32", 32, 0x12000020},
	hal.Uint64:            {"u64", 64, 0x12000040},
	hal.Float16:           {"f16", 16, 0x21000010},
	hal.Float32:           {"f32", 32, 0x21000020},
	hal.Float64:           {"f64", 64, 0x21000040},
	hal.BFloat16:          {"bf16", 16, 0x22000010},
	hal.Complex64:         {"c64", 64, 0x23000040},
	hal.Complex128:        {"c128", 128, 0x23000080},
	hal.Float8E5M2:        {"f8e5m2", 8, 0x24000008},
	hal.Float8E4M3FN:      {"f8e4m3fn", 8, 0x25000008},
	hal.Float8E5M2FNUZ:    {"f8e5m2fnuz", 8, 0x26000008},
	hal.Float8E4M3FNUZ:    {"f8e4m3fnuz", 8, 0x27000008},
	hal.Float8E8M0FNU:     {"f8e8m0fnu", 8, 0x28000008},
	hal.Float8E3M4:        {"f8e3m4", 8, 0},
	hal.Float8E4M3:        {"f8e4m3", 8, 0},
	hal.Float8E4M3B11FNUZ: {"f8e4m3b11fnuz", 8, 0},
	hal.Float6E2M3FN:      {"f6e2m3fn", 6, 0},
	hal.Float6E3M2FN:      {"f6e3m2fn", 6, 0},
	hal.Float4E2M1FN:      {"f4e2m1fn", 4, 0},
}

func TestElementTypes(t *testing.T) {
	require.Len(t, hal.ElementTypes(), len(elements))
	for _, element := range hal.ElementTypes() {
		want := elements[element]
		assert.Equal(t, want.name, element.String())
		assert.Equal(t, want.bits, element.Bits(), element)
		if want.iree != 0 {
			assert.Equal(t, want.iree, uint32(element), element)
		}
		family := want.name[:strings.IndexAny(want.name+"0", "0123456789")]
		assert.Equal(t, slices.Contains([]string{"i", "u", "signless"}, family), element.IsInteger(), element)
		assert.Equal(t, family == "u", element.IsUnsigned(), element)
		assert.Equal(t, family == "f" || family == "bf", element.IsFloat(), element)
	}
}

func TestOnlyASignlessTypeMatchesAnother(t *testing.T) {
	others := map[hal.ElementType][]hal.ElementType{
		hal.Signless4: {hal.Int4, hal.Uint4}, hal.Signless8: {hal.Int8, hal.Uint8, hal.Bool}, hal.Signless16: {hal.Int16, hal.Uint16},
		hal.Signless32: {hal.Int32, hal.Uint32}, hal.Signless64: {hal.Int64, hal.Uint64},
	}
	types := append(hal.ElementTypes(), 0)
	for _, a := range types {
		for _, b := range types {
			assert.Equal(t, a == b || slices.Contains(others[a], b) || slices.Contains(others[b], a), a.Matches(b), "%v and %v", a, b)
		}
	}
}

func TestSizeOfATensor(t *testing.T) {
	for _, c := range []struct {
		element hal.ElementType
		shape   []int
		size    int64
		err     error
	}{
		{element: hal.Complex128, size: 16},
		{element: hal.Int4, size: 1},
		{element: hal.BFloat16, shape: []int{3, 576}, size: 3456},
		{element: hal.Uint4, shape: []int{3, 3}, size: 5},
		{element: hal.Float6E2M3FN, shape: []int{4}, size: 3},
		{element: hal.Float64, shape: []int{math.MaxInt, math.MaxInt, 0}},
		{element: hal.Bool, shape: slices.Repeat([]int{1}, 64), size: 1},
		{element: hal.Bool, shape: []int{1<<60 - 1}, size: 1<<60 - 1},
		{element: hal.Bool, shape: []int{1 << 60}, err: hal.ErrOutOfRange},
		{element: hal.Bool, shape: []int{1 << 32, 1 << 32}, err: hal.ErrOutOfRange},
		{element: hal.Bool, shape: slices.Repeat([]int{1}, 65), err: hal.ErrOutOfRange},
		{element: hal.Bool, shape: []int{0, -1}, err: hal.ErrInvalidArgument},
		{element: 0, err: hal.ErrInvalidArgument},
		{element: hal.Float32 + 1, err: hal.ErrInvalidArgument},
	} {
		size, err := c.element.Size(c.shape...)
		assert.ErrorIs(t, err, c.err, "%+v", c)
		assert.Equal(t, c.size, size, "%+v", c)
	}
}

func TestElementTypesAsText(t *testing.T) {
	for element, want := range elements {
		text, err := json.Marshal(element)
		require.NoError(t, err)
		assert.Equal(t, `"`+want.name+`"`, string(text))
		var back hal.ElementType
		require.NoError(t, json.Unmarshal([]byte(strings.ToUpper(string(text))), &back))
		assert.Equal(t, element, back)
	}
	_, err := hal.ElementType(0x99).MarshalText()
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, "ElementType(0x99)")

	kept := hal.Int8
	err = kept.UnmarshalText([]byte("float\x1b"))
	assert.ErrorIs(t, err, hal.ErrInvalidArgument)
	assert.ErrorContains(t, err, `"float\x1b" is no element type`)
	assert.Equal(t, hal.Int8, kept)
}
