package npy_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

func file(header, data string) string {
	return string(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))) + header + data
}

func shaped(shape string) string {
	return file("{'descr': '<f4', 'fortran_order': False, 'shape': "+shape+", }\n", "")
}

var fortranBigEndian = file("{'descr': '>u2', 'fortran_order': True, 'shape': (2, 3), }\n", "aAdDbBeEcCfF")

func TestReadConverts(t *testing.T) {
	r := strings.NewReader(fortranBigEndian + "next")
	a, err := npy.Read(r, 0)
	require.NoError(t, err)
	assert.Equal(t, element.Array{Type: hal.Uint16, Shape: []int{2, 3}, Data: []byte("AaBbCcDdEeFf")}, a)
	assert.Equal(t, len("next"), r.Len())
}

func TestReadTakesOtherWritersHeaders(t *testing.T) {
	for _, header := range []string{
		"{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }   \n",
		`{"shape":(1,2),"fortran_order":False,"descr":"u1"}`,
	} {
		a, err := npy.Read(strings.NewReader(file(header, "ab")), 0)
		require.NoError(t, err, header)
		assert.Equal(t, []int{1, 2}, a.Shape, header)
	}
}

// records returns a file of three elements.
func records(descr, data string) string {
	return file("{'descr': '"+descr+"', 'fortran_order': False, 'shape': (3,), }\n", data)
}

func TestTheTypesOfMLDtypes(t *testing.T) {
	for _, c := range []struct {
		descr, data string
		as, want    hal.ElementType
		packed      string
	}{
		{"<f1", "\x3c\xc0\x42", 0, hal.Float8E5M2, "\x3c\xc0\x42"},
		{"<f1", "\x3c\xc0\x42", hal.Float8E4M3FN, hal.Float8E5M2, "\x3c\xc0\x42"},
		{"|V2", "aAbBcC", hal.BFloat16, hal.BFloat16, "aAbBcC"},
		{"<i2", "aAbBcC", hal.BFloat16, hal.BFloat16, "aAbBcC"}, // as PyTorch's users view it
		{"<u2", "aAbBcC", hal.Float8E5M2, hal.Uint16, "aAbBcC"},
		{"<V1", "\x41\xce\x43", hal.Int4, hal.Int4, "\xe1\x03"}, // as ml_dtypes 0.2 writes 1, -2, 3
		{"|u1", "\x01\xfe\x03", hal.Int4, hal.Int4, "\xe1\x03"},
		{"<V1", "\x08\x30\x14", hal.Float6E2M3FN, hal.Float6E2M3FN, "\x08\x4c\x01"},
	} {
		a, err := npy.Read(strings.NewReader(records(c.descr, c.data)), c.as)
		require.NoError(t, err, c)
		assert.Equal(t, element.Array{Type: c.want, Shape: []int{3}, Data: []byte(c.packed)}, a, c)
	}
	for _, c := range []struct {
		descr string
		as    hal.ElementType
		says  string
	}{
		{"<V1", 0, "raw records of 8 bits, and does not say their type"},
		{"<V2", hal.Float8E4M3FN, "16 bits, which cannot be f8e4m3fn"},
		{"|u1", hal.Float4E2M1FN, "one element in each byte"},
		{"<c4", 0, "complex numbers of 32 bits"},
	} {
		_, err := npy.Read(strings.NewReader(records(c.descr, "abcdef")), c.as)
		assert.ErrorContains(t, err, c.says)
		assert.NotErrorIs(t, err, hal.ErrMalformed)
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	for n := range len(fortranBigEndian) {
		_, err := npy.Read(strings.NewReader(fortranBigEndian[:n]), 0)
		assert.ErrorIs(t, err, hal.ErrMalformed)
		assert.ErrorContains(t, err, "truncated")
	}
}

var damaged = map[string]string{
	"not a .npy file":            "PK\x03\x04 an archive",
	"0 of the 68719476736 bytes": shaped("(17179869184,)"),
	`dimension, found "-1`:       shaped("(-1,)"),
	`dimension, found "99`:       shaped("(99999999999999999999,)"),
	"want a comma or )":          shaped("(1 2)"),
	"want (":                     shaped("3"),
	`repeated key "shape"`:       shaped("(), 'shape': ()"),
	"want its end":               shaped("()}"),
	"lacks":                      file("{'descr': '<f4'}", ""),
	"want True or False":         file("{'fortran_order': 0}", ""),
	"want a closing quote":       file("{'descr", ""),
	"want a colon":               file("{'descr'}", ""),
	`unknown element type "<f3"`: file("{'descr': '<f3'}", ""),
	`unknown element type ""`:    file("{'descr': ''}", ""),
}

func TestReadNamesTheDamage(t *testing.T) {
	for says, data := range damaged {
		_, err := npy.Read(strings.NewReader(data), 0)
		assert.ErrorIs(t, err, hal.ErrMalformed, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestReadRefusesWhatIsPastALimit(t *testing.T) {
	for says, data := range map[string]string{
		"header of 4294967295 bytes": "\x93NUMPY\x02\x00\xff\xff\xff\xff",
		"shape [17179869185]":        shaped("(17179869185,)"),
		"at most 64 GiB":             shaped("(0, 4294967296, 4294967296)"),
		"has 65":                     shaped("(" + strings.Repeat("1,", 65) + ")"),
	} {
		_, err := npy.Read(strings.NewReader(data), 0)
		assert.ErrorIs(t, err, hal.ErrOutOfRange, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestReadRefusesLaterVersions(t *testing.T) {
	_, err := npy.Read(strings.NewReader("\x93NUMPY\x04\x00"), 0)
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "4.0")
}

func TestIOErrorsComeThrough(t *testing.T) {
	cause := errors.New("disk failure")
	_, err := npy.Read(io.MultiReader(strings.NewReader(shaped("(1,)")), iotest.ErrReader(cause)), 0)
	assert.ErrorIs(t, err, cause)

	r, w := io.Pipe()
	r.CloseWithError(cause)
	assert.ErrorIs(t, npy.Write(w, element.Array{Type: hal.Bool, Data: []byte{1}}), cause)
}

func TestWriteRefusesAnInconsistentArray(t *testing.T) {
	half := hal.Float16
	for says, a := range map[string]element.Array{
		"no element type": {},
		"negative":        {Type: half, Shape: []int{-1, -1}, Data: []byte{0, 0}},
		"needs 4 bytes":   {Type: half, Shape: []int{2}, Data: []byte{0, 0}},
	} {
		var out bytes.Buffer
		err := npy.Write(&out, a)
		assert.ErrorIs(t, err, hal.ErrInvalidArgument, says)
		assert.ErrorContains(t, err, says)
		assert.Zero(t, out.Len(), says)
	}
}

func FuzzRead(f *testing.F) {
	types := append(hal.ElementTypes(), 0)
	for as := range uint8(len(types)) {
		f.Add([]byte(fortranBigEndian), as)
		f.Add([]byte(records("<V1", "\x01\x0e\x03")), as)
	}
	f.Add([]byte(file("{'descr': '>c8', 'fortran_order': True, 'shape': (1, 2, 1), }", "0123456789abcdef")), uint8(0))
	for _, data := range damaged {
		f.Add([]byte(data), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, as uint8) {
		a, err := npy.Read(bytes.NewReader(data), types[int(as)%len(types)])
		if err != nil {
			require.Contains(t, []error{hal.ErrMalformed, hal.ErrOutOfRange, hal.ErrUnsupported, hal.ErrInvalidArgument}, errors.Unwrap(err))
			return
		}
		var out bytes.Buffer
		require.NoError(t, npy.Write(&out, a))
		require.Zero(t, (out.Len()-len(a.Unpack()))%64, "the data is aligned")
		again, err := npy.Read(&out, a.Type)
		require.NoError(t, err)
		require.True(t, again.Type.Matches(a.Type))
		require.Equal(t, a.Shape, again.Shape)
		require.Equal(t, a.Data, again.Data)
	})
}
