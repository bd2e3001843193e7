package mnist

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const (
	imagesMagic = "\x00\x00\x08\x03"
	labelsMagic = "\x00\x00\x08\x01"
	one         = "\x00\x00\x00\x01"
	two         = "\x00\x00\x00\x02"
	square      = "\x00\x00\x00\x1c\x00\x00\x00\x1c"
)

func zip(t *testing.T, data string) []byte {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(data))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

func load(t *testing.T, images, labels []byte) (Set, error) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "t10k-images-idx3-ubyte.gz"), images, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "t10k-labels-idx1-ubyte.gz"), labels, 0o600))
	return Load(dir, Test)
}

func TestTheTestSetHasAThousandOfEachClass(t *testing.T) {
	set, err := Load(testenv.FashionMNIST(t), Test)
	require.NoError(t, err)
	assert.Len(t, set.Images, 10_000*28*28)
	for class := range byte(Classes) {
		assert.Equal(t, 1000, bytes.Count(set.Labels, []byte{class}))
	}
}

func TestAMissingSetSaysWhereToGetIt(t *testing.T) {
	_, err := Load(t.TempDir(), Training)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, "dataset-fashion-mnist")
}

func TestLoadRefusesDamage(t *testing.T) {
	pixels := strings.Repeat("p", Pixels)
	image, label := zip(t, imagesMagic+one+square+pixels), zip(t, labelsMagic+one+"\x09")
	set, err := load(t, image, label)
	require.NoError(t, err)
	assert.Equal(t, Set{[]byte(pixels), []byte{9}}, set)

	badSum := bytes.Clone(image)
	badSum[len(badSum)-8]++
	for _, c := range []struct {
		images, labels []byte
		says           string
	}{
		{[]byte(imagesMagic + one + square + pixels), label, "gzip: invalid header"},
		{badSum, label, "checksum"},
		{label, label, "reading the header"},
		{image, image, "starts with 0x00000803"},
		{zip(t, imagesMagic+one+two+two+"abcd"), label, "shape [2 2]"},
		{zip(t, imagesMagic+"\xff\xff\xff\xff"+square), label, "4294967295 items"},
		{image, zip(t, labelsMagic+"\x00\x00\x00\x00"), "0 items"},
		{zip(t, imagesMagic+two+square+pixels), label, "not the 1568 bytes"},
		{zip(t, imagesMagic+one+square+pixels+"p"), label, "not the 784 bytes"},
		{image, zip(t, labelsMagic+two+"\x01\x02"), "1 images but 2 labels"},
		{image, zip(t, labelsMagic+one+"\x0a"), "the label 10"},
	} {
		_, err := load(t, c.images, c.labels)
		assert.ErrorIs(t, err, hal.ErrMalformed, c.says)
		assert.ErrorContains(t, err, c.says)
	}
}

func FuzzReadIDX(f *testing.F) {
	f.Add([]byte(labelsMagic + two + "ab"))
	f.Add([]byte(imagesMagic + one + two + two + "abcd"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, shape := range [][]uint32{nil, {2, 2}} {
			if items, err := readIDX(bytes.NewReader(data), shape); err == nil {
				require.Equal(t, data[8+4*len(shape):], items)
			}
		}
	})
}
