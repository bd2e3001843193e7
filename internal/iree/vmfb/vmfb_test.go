package vmfb_test

import (
	"archive/zip"
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

func reader(data []byte) *io.SectionReader {
	return input.File(bytes.NewReader(data), int64(len(data)))
}

// checkArchive returns the first error in opening data and checking each member's CRC.
func checkArchive(data []byte) error {
	archive, err := vmfb.OpenArchive(reader(data))
	if err != nil {
		return err
	}
	return archive.Walk(vmfb.Member.CheckCRC)
}

// rawArchive gives each header the content "data", whatever the header says.
func rawArchive(t *testing.T, headers ...zip.FileHeader) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, header := range headers {
		w, err := archive.CreateRaw(&header)
		require.NoError(t, err)
		_, err = io.WriteString(w, "data")
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return out.Bytes()
}

func TestWalkVisitsEveryMemberButTheProgram(t *testing.T) {
	want := []cot.File{{Name: "b.bin", Data: []byte("code")}, {Name: "../a.bin", Data: []byte("weights")}}
	data := cot.VMFB(t, want...)
	assert.True(t, vmfb.IsArchive(data))
	archive, err := vmfb.OpenArchive(reader(data))
	require.NoError(t, err)
	assert.Equal(t, 3, archive.Len())

	var got []cot.File
	require.NoError(t, archive.Walk(func(m vmfb.Member) error {
		require.NoError(t, m.CheckCRC())
		content, err := io.ReadAll(m.Data)
		got = append(got, cot.File{Name: m.Name, Data: content})
		return err
	}))
	assert.Equal(t, want, got)
}

func TestBadArchives(t *testing.T) {
	sound := cot.VMFB(t, cot.File{Name: "a", Data: []byte("code")})
	// The first member of this size ends inside the file, but two are larger than it.
	const overlapping = 120
	for says, tc := range map[string]struct {
		data     []byte
		sentinel error
	}{
		"reading the .vmfb":                       {sound[:len(sound)-1], hal.ErrMalformed},
		`member "a": malformed file: its CRC`:     {bytes.Replace(sound, []byte("code"), []byte("cody"), 1), hal.ErrMalformed},
		"it is compressed":                        {rawArchive(t, zip.FileHeader{Name: "a", Method: zip.Deflate}), hal.ErrUnsupported},
		"it (100 bytes at offset 31) ends beyond": {rawArchive(t, zip.FileHeader{Name: "a", CompressedSize64: 100}), hal.ErrMalformed},
		`member "b" of the .vmfb overlaps`: {
			rawArchive(t, zip.FileHeader{Name: "a", CompressedSize64: overlapping}, zip.FileHeader{Name: "b", CompressedSize64: overlapping}),
			hal.ErrMalformed,
		},
	} {
		err := checkArchive(tc.data)
		assert.ErrorIs(t, err, tc.sentinel, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestACRCOfZeroIsNoSum(t *testing.T) {
	assert.NoError(t, checkArchive(rawArchive(t, zip.FileHeader{Name: "a", CompressedSize64: 4})))
}
