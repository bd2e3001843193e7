package vmfb_test

import (
	"archive/zip"
	"bytes"
	"errors"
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

// checkArchive returns the errors in opening data and checking each member's CRC.
func checkArchive(data []byte) error {
	members, err := vmfb.Members(reader(data))
	for _, m := range members {
		err = errors.Join(err, m.CheckCRC())
	}
	return err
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

func TestMembersAreAllButTheProgram(t *testing.T) {
	want := []cot.File{{Name: "rodata0", Data: []byte("code")}, {Name: "rodata1", Data: []byte("weights")}}
	for _, data := range [][]byte{cot.VMFB(t, want...), cot.PlainVMFB(want[0].Data, want[1].Data)} {
		assert.True(t, vmfb.IsModule(data))
		members, err := vmfb.Members(reader(data))
		require.NoError(t, err)
		var got []cot.File
		for _, m := range members {
			require.NoError(t, m.CheckCRC())
			content, err := io.ReadAll(m.Data)
			require.NoError(t, err)
			got = append(got, cot.File{Name: m.Name, Data: content})
		}
		assert.Equal(t, want, got)
	}
}

func TestBadArchives(t *testing.T) {
	sound := cot.VMFB(t, cot.File{Name: "../a", Data: []byte("code")})
	// The first member of this size ends inside the file, but two are larger than it.
	const overlapping = 120
	for says, tc := range map[string]struct {
		data     []byte
		sentinel error
	}{
		"reading the .vmfb": {sound[:len(sound)-1], hal.ErrMalformed},
		"its CRC":           {bytes.Replace(sound, []byte("code"), []byte("cody"), 1), hal.ErrMalformed},
		"it is compressed":  {rawArchive(t, zip.FileHeader{Name: "a", Method: zip.Deflate}), hal.ErrUnsupported},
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
