package safetensors

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

// oneTwo is the floats 1 and 2.
const oneTwo = "\x00\x00\x80\x3f\x00\x00\x00\x40"

func file(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

func index(file []byte) (map[string]Entry, error) {
	return Index(bytes.NewReader(file), int64(len(file)))
}

func tensor(shape, offsets string) string {
	return `{"dtype":"F32","shape":` + shape + `,"data_offsets":` + offsets + `}`
}

func TestWriteFollowsTheFormat(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, Write(&out, []Tensor{{"w", []int{1, 2}, []float32{1, 2}}}))
	assert.Equal(t, file(`{"w":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}`, oneTwo), out.Bytes())

	out.Reset()
	require.NoError(t, Write(&out, []Tensor{{"b", []int{2}, []float32{1, 2}}}))
	assert.Equal(t, file(`{"b":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}  `, oneTwo), out.Bytes())
}

func TestIndexTakesMetadataScalarsAndEmptyTensorsInAnyOrder(t *testing.T) {
	data := file(`{"__metadata__":{"format":"pt"},"a":`+tensor("[]", "[4,8]")+
		`,"b":`+tensor("[1,1]", "[0,4]")+`,"c":`+tensor("[3,0]", "[4,4]")+`} `, oneTwo)
	entries, err := index(data)
	require.NoError(t, err)
	got := make(map[string][]float32)
	for name, e := range entries {
		got[name], err = e.Read(bytes.NewReader(data))
		require.NoError(t, err)
	}
	assert.Equal(t, map[string][]float32{"a": {2}, "b": {1}, "c": {}}, got)
	assert.Equal(t, []int{3, 0}, entries["c"].Shape)
}

var damaged = map[string]struct {
	file []byte
	says string
}{
	"empty":           {nil, "0 bytes are too few"},
	"other format":    {[]byte("GGUF\x03\x00\x00\x00 and so on"), "in a file of 18"},
	"not JSON":        {file(`{"a":`, ""), "safetensors header"},
	"not a tensor":    {file(`{"a":3}`, ""), `tensor "a"`},
	"negative shape":  {file(`{"a":`+tensor("[-1,-2]", "[0,8]")+`}`, oneTwo), "the shape [-1 -2]"},
	"huge shape":      {file(`{"a":`+tensor("[65536,65536,65536,65536]", "[0,0]")+`}`, ""), "the shape"},
	"truncated":       {file(`{"a":`+tensor("[2]", "[0,8]")+`}`, oneTwo[:7]), "7 bytes of data"},
	"wrong length":    {file(`{"a":`+tensor("[1]", "[0,8]")+`}`, oneTwo), "the offsets [0 8]"},
	"negative offset": {file(`{"a":`+tensor("[1]", "[-4,0]")+`}`, oneTwo), "the offsets [-4 0]"},
	"one offset":      {file(`{"a":`+tensor("[2]", "[0]")+`}`, oneTwo), "the offsets [0]"},
	"trailing data":   {file(`{"a":`+tensor("[1]", "[0,4]")+`}`, oneTwo), "gap"},
	"overlap":         {file(`{"a":`+tensor("[2]", "[0,8]")+`,"b":`+tensor("[1]", "[4,8]")+`}`, oneTwo), "overlap"},
}

func TestIndexRefusesDamage(t *testing.T) {
	for name, c := range damaged {
		_, err := index(c.file)
		assert.ErrorIs(t, err, hal.ErrMalformed, name)
		assert.ErrorContains(t, err, c.says, name)
	}
}

func TestIndexNamesAnotherType(t *testing.T) {
	_, err := index(file(`{"a":{"dtype":"BF16","shape":[4],"data_offsets":[0,8]}}`, oneTwo))
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "BF16")
}

func TestTheHeaderHasALimit(t *testing.T) {
	header := "{}" + strings.Repeat(" ", maxHeaderBytes-2)
	_, err := index(file(header, ""))
	assert.NoError(t, err)
	_, err = index(file(header+" ", ""))
	assert.ErrorIs(t, err, hal.ErrMalformed)
}

func FuzzIndex(f *testing.F) {
	f.Add(file(`{"a":`+tensor("[1]", "[0,4]")+`,"b":`+tensor("[1,1]", "[4,8]")+`}`, oneTwo))
	for _, c := range damaged {
		f.Add(c.file)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := index(data)
		if err != nil {
			return
		}
		for _, e := range entries {
			values, err := e.Read(bytes.NewReader(data))
			require.NoError(t, err)
			elements := 1
			for _, n := range e.Shape {
				elements *= n
			}
			require.Len(t, values, elements)
		}
	})
}
