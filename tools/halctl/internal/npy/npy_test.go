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
	a, err := npy.Read(r)
	require.NoError(t, err)
	assert.Equal(t, npy.Array{Type: npy.Type{Kind: npy.Uint, Size: 2}, Shape: []int{2, 3}, Data: []byte("AaBbCcDdEeFf")}, a)
	assert.Equal(t, len("next"), r.Len())
}

func TestReadTakesOtherWritersHeaders(t *testing.T) {
	for _, header := range []string{
		"{'descr': '|u1', 'fortran_order': False, 'shape': (1L, 2L), }   \n",
		`{"shape":(1,2),"fortran_order":False,"descr":"u1"}`,
	} {
		a, err := npy.Read(strings.NewReader(file(header, "ab")))
		require.NoError(t, err, header)
		assert.Equal(t, []int{1, 2}, a.Shape, header)
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	for n := range len(fortranBigEndian) {
		_, err := npy.Read(strings.NewReader(fortranBigEndian[:n]))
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
		_, err := npy.Read(strings.NewReader(data))
		assert.ErrorIs(t, err, hal.ErrMalformed, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestReadRefusesWhatIsPastALimit(t *testing.T) {
	for says, data := range map[string]string{
		"header of 4294967295 bytes": "\x93NUMPY\x02\x00\xff\xff\xff\xff",
		"[17179869185] of float32":   shaped("(17179869185,)"),
		"over the limit of 64 GiB":   shaped("(0, 4294967296, 4294967296)"),
		"65 dimensions":              shaped("(" + strings.Repeat("1,", 65) + ")"),
	} {
		_, err := npy.Read(strings.NewReader(data))
		assert.ErrorIs(t, err, hal.ErrOutOfRange, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestReadRefusesLaterVersions(t *testing.T) {
	_, err := npy.Read(strings.NewReader("\x93NUMPY\x04\x00"))
	assert.ErrorIs(t, err, hal.ErrUnsupported)
	assert.ErrorContains(t, err, "4.0")
}

func TestIOErrorsComeThrough(t *testing.T) {
	cause := errors.New("disk failure")
	_, err := npy.Read(io.MultiReader(strings.NewReader(shaped("(1,)")), iotest.ErrReader(cause)))
	assert.ErrorIs(t, err, cause)

	r, w := io.Pipe()
	r.CloseWithError(cause)
	assert.ErrorIs(t, npy.Write(w, npy.Array{Type: npy.Type{Kind: npy.Bool, Size: 1}, Data: []byte{1}}), cause)
}

func TestWriteRefusesAnInconsistentArray(t *testing.T) {
	half := npy.Type{Kind: npy.Float, Size: 2}
	for says, a := range map[string]npy.Array{
		"unknown element type": {},
		"float24":              {Type: npy.Type{Kind: npy.Float, Size: 3}},
		"negative":             {Type: half, Shape: []int{-1, -1}, Data: []byte{0, 0}},
		"needs 4 bytes":        {Type: half, Shape: []int{2}, Data: []byte{0, 0}},
	} {
		var out bytes.Buffer
		err := npy.Write(&out, a)
		assert.ErrorIs(t, err, hal.ErrInvalidArgument, says)
		assert.ErrorContains(t, err, says)
		assert.Zero(t, out.Len(), says)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(fortranBigEndian))
	f.Add([]byte(file("{'descr': '>c8', 'fortran_order': True, 'shape': (1, 2, 1), }", "0123456789abcdef")))
	for _, data := range damaged {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := npy.Read(bytes.NewReader(data))
		if err != nil {
			require.Contains(t, []error{hal.ErrMalformed, hal.ErrOutOfRange, hal.ErrUnsupported}, errors.Unwrap(err))
			return
		}
		var out bytes.Buffer
		require.NoError(t, npy.Write(&out, a))
		require.Zero(t, (out.Len()-len(a.Data))%64, "the data is aligned")
		again, err := npy.Read(&out)
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}
