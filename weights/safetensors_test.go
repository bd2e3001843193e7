package weights_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

// everyDtype has a tensor of 3 by 4 for each Dtype of the safetensors library, with its bitsize.
func everyDtype() (tensors []tensor) {
	for _, d := range []struct {
		name    string
		element hal.ElementType
		bits    int
	}{
		{"BOOL", hal.Bool, 8}, {"F4", hal.Float4E2M1FN, 4}, {"F6_E2M3", hal.Float6E2M3FN, 6}, {"F6_E3M2", hal.Float6E3M2FN, 6},
		{"U8", hal.Uint8, 8}, {"I8", hal.Int8, 8}, {"F8_E5M2", hal.Float8E5M2, 8}, {"F8_E4M3", hal.Float8E4M3FN, 8},
		{"F8_E8M0", hal.Float8E8M0FNU, 8}, {"F8_E4M3FNUZ", hal.Float8E4M3FNUZ, 8}, {"F8_E5M2FNUZ", hal.Float8E5M2FNUZ, 8},
		{"I16", hal.Int16, 16}, {"U16", hal.Uint16, 16}, {"F16", hal.Float16, 16}, {"BF16", hal.BFloat16, 16},
		{"I32", hal.Int32, 32}, {"U32", hal.Uint32, 32}, {"F32", hal.Float32, 32},
		{"C64", hal.Complex64, 64}, {"F64", hal.Float64, 64}, {"I64", hal.Int64, 64}, {"U64", hal.Uint64, 64},
	} {
		tensors = append(tensors, tensor{d.name, d.name, d.element, []int{3, 4}, noise(100 + len(tensors))[:12*d.bits/8]})
	}
	return tensors
}

func TestSafetensorsReadBackExactly(t *testing.T) {
	tensors := append(everyDtype(),
		tensor{"scalar", "F64", hal.Float64, []int{}, noise(8)},
		tensor{"empty", "F32", hal.Float32, []int{2, 0, 3}, nil},
		byteTensor("", noise(1)),
		byteTensor("größe/层.0", noise(7)),
		byteTensor("largest update", noise(hal.MaxUpdateBytes)),
		byteTensor("smallest piece", noise(hal.MaxUpdateBytes+1)),
		byteTensor("three pieces", noise(8<<20+3)),
		byteTensor("empty at the end", nil))
	f := open(t, writeFile(t, safetensors(tensors...)))
	assert.Equal(t, "safetensors", f.Format())
	for i, info := range f.Tensors() {
		assert.Equal(t, tensors[i].name, info.Name)
	}
	checkFile(t, f, tensors...)
}

const (
	twoBytes  = `{"dtype":"U8","shape":[2],"data_offsets":[0,2]}`
	nextBytes = `{"dtype":"U8","shape":[2],"data_offsets":[2,4]}`
)

var soundHeaders = map[string]string{
	"padding":        `{"a":` + twoBytes + `,"b":` + nextBytes + `}     `,
	"another order":  `{"b":` + nextBytes + `,"a":` + twoBytes + `}`,
	"white space":    "\n {\r\n\t\"a\" : {\"shape\": [ 2 ] ,\"dtype\":\"U8\",\"data_offsets\":[ 0 ,\n2 ]}, \"b\":" + nextBytes + "}\n",
	"escapes":        `{"\u0061":` + twoBytes + `,"b":` + nextBytes + `}`,
	"an extra field": `{"a":{"dtype":"U8","more":[{}],"shape":[2],"data_offsets":[0,2]},"b":` + nextBytes + `}`,
	"null metadata":  `{"a":` + twoBytes + `,"__metadata__":null,"b":` + nextBytes + `}`,
}

func TestHeadersMayBeWrittenInManyWays(t *testing.T) {
	for name, header := range soundHeaders {
		f, err := openBytes(withHeader(header, []byte("aabb")))
		require.NoError(t, err, name)
		checkHost(t, f, byteTensor("a", []byte("aa")), byteTensor("b", []byte("bb")))
	}
}

func TestMetadataIsNoTensor(t *testing.T) {
	f, err := openBytes(withHeader(`{"__metadata__":{"format":"pt","":""}}`, nil))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"format": "pt", "": ""}, f.Metadata())
	checkFile(t, f)
}

func TestAHeadersLengthIsNotTakenForAMagic(t *testing.T) {
	for _, length := range []int{0x0280 /* a pickle */, '{', '<', '{'<<8 | ' '} {
		f, err := openBytes(withHeader(fmt.Sprintf("%-*s", length, `{"a":`+twoBytes+`}`), []byte("aa")))
		require.NoError(t, err, length)
		checkHost(t, f, byteTensor("a", []byte("aa")))
	}
}

func oneTensor(dtype, shape, offsets string, size int) []byte {
	return withHeader(fmt.Sprintf(`{"a":{"dtype":%s,"shape":%s,"data_offsets":%s}}`, dtype, shape, offsets), make([]byte, size))
}

// refusal is a file, and what its error matches and says.
type refusal struct {
	file []byte
	is   error
	says string
}

var badSafetensors = map[string]refusal{
	"overlap":        {withHeader(`{"a":`+twoBytes+`,"b":`+twoBytes+`}`, []byte("aa")), hal.ErrMalformed, "overlap"},
	"hole":           {withHeader(`{"b":`+nextBytes+`}`, []byte("aabb")), hal.ErrMalformed, `2 bytes before the tensor "b"`},
	"tail":           {withHeader(`{"a":`+twoBytes+`}`, []byte("aabbb")), hal.ErrMalformed, "3 bytes follow"},
	"repeated name":  {withHeader(`{"a":`+twoBytes+`,"a":`+nextBytes+`}`, []byte("aabb")), hal.ErrMalformed, `two tensors named "a"`},
	"more JSON":      {withHeader(`{"a":`+twoBytes+`}{}`, []byte("aa")), hal.ErrMalformed, "more follows"},
	"zero padding":   {withHeader(`{"a":`+twoBytes+"}\x00", []byte("aa")), hal.ErrMalformed, "more follows"},
	"unclosed":       {withHeader(`{"a":`+twoBytes, []byte("aa")), hal.ErrMalformed, "cut short"},
	"not UTF-8":      {withHeader("{\"\xff\":"+twoBytes+`}`, []byte("aa")), hal.ErrMalformed, "UTF-8"},
	"no object":      {withHeader(`{"a":1}`, nil), hal.ErrMalformed, `tensor "a"`},
	"no shape":       {withHeader(`{"a":{"dtype":"U8","data_offsets":[0,1]}}`, []byte("a")), hal.ErrMalformed, "needs a dtype, a shape"},
	"odd metadata":   {withHeader(`{"__metadata__":{"step":1}}`, nil), hal.ErrMalformed, `metadata "step"`},
	"control codes":  {withHeader(`{"\u001b[2J":1}`, nil), hal.ErrMalformed, `\x1b[2J`},
	"new dtype":      {oneTensor(`"F128"`, "[1]", "[0,16]", 16), hal.ErrUnsupported, `"F128"`},
	"wrong size":     {oneTensor(`"F32"`, "[2,3]", "[0,20]", 20), hal.ErrMalformed, "f32[2 3] takes 24 bytes"},
	"backwards":      {oneTensor(`"U8"`, "[2]", "[2,0]", 2), hal.ErrMalformed, "[2 0]"},
	"three offsets":  {oneTensor(`"U8"`, "[2]", "[0,2,2]", 2), hal.ErrMalformed, "two data_offsets"},
	"half a byte":    {oneTensor(`"F4"`, "[3]", "[0,2]", 2), hal.ErrMalformed, "inside a byte"},
	"negative":       {oneTensor(`"U8"`, "[-1]", "[0,0]", 0), hal.ErrMalformed, `"-1"`},
	"null extent":    {oneTensor(`"U8"`, "[null]", "[0,0]", 0), hal.ErrMalformed, `"null"`},
	"null shape":     {oneTensor(`"U8"`, "null", "[0,1]", 1), hal.ErrMalformed, `"null"`},
	"fraction":       {oneTensor(`"U8"`, "[2.0]", "[0,2]", 2), hal.ErrMalformed, `"2.0"`},
	"overflow":       {oneTensor(`"U8"`, "[4294967296,4294967296]", "[0,0]", 0), hal.ErrMalformed, "overflows"},
	"beyond reason":  {oneTensor(`"U8"`, "[9007199254740992]", "[0,9007199254740992]", 0), hal.ErrMalformed, "no file could hold"},
	"short data":     {oneTensor(`"U8"`, "[1000]", "[0,1000]", 400), io.ErrUnexpectedEOF, "600 more are missing"},
	"a short header": {withHeader("{"+strings.Repeat(" ", 98)+"}", nil)[:38], io.ErrUnexpectedEOF, "70 more are missing"},
}

func checkRefusals(t *testing.T, refusals map[string]refusal) {
	t.Helper()
	for name, r := range refusals {
		t.Run(name, func(t *testing.T) {
			f, err := openBytes(r.file)
			require.ErrorIs(t, err, r.is)
			assert.Nil(t, f)
			assert.ErrorContains(t, err, r.says)
			assert.NotContains(t, err.Error(), "\x1b")
			if r.is != weights.ErrNotWeights { //nolint:errorlint // It is the table's own value.
				assert.NotErrorIs(t, err, weights.ErrNotWeights)
			}
		})
	}
}

func TestDamagedSafetensorsAreRefused(t *testing.T) { checkRefusals(t, badSafetensors) }
