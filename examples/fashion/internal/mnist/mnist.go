// Package mnist reads Fashion-MNIST: greyscale pictures of clothes in ten
// classes, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research,
// under the MIT licence. See https://github.com/zalandoresearch/fashion-mnist.
package mnist

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gohal/gohal/hal"
)

const (
	// Pixels is the size of an image, at a byte for each pixel.
	Pixels = side * side
	// Classes is the number of different labels.
	Classes = 10

	side      = 28
	maxImages = 100_000
)

// Part is a part of the data set.
type Part string

// The 60,000 images to learn from, and the 10,000 to be judged on.
const (
	Training Part = "train"
	Test     Part = "t10k"
)

// Set is a run of images, with the class of each.
type Set struct {
	Images, Labels []byte
}

// Len returns the number of images.
func (s Set) Len() int { return len(s.Labels) }

// Slice returns the images from first up to end, without copying.
func (s Set) Slice(first, end int) Set {
	return Set{s.Images[first*Pixels : end*Pixels], s.Labels[first:end]}
}

// Load reads a part, of 1 to 100,000 images, from the gzipped IDX files in dir.
func Load(dir string, part Part) (Set, error) {
	images, err := readFile(filepath.Join(dir, string(part)+"-images-idx3-ubyte.gz"), side, side)
	if err != nil {
		return Set{}, err
	}
	labels, err := readFile(filepath.Join(dir, string(part)+"-labels-idx1-ubyte.gz"))
	if err != nil {
		return Set{}, err
	}
	if len(images) != len(labels)*Pixels {
		return Set{}, fmt.Errorf("%w: %s has %d images but %d labels", hal.ErrMalformed, dir, len(images)/Pixels, len(labels))
	}
	if label := slices.Max(labels); label >= Classes {
		return Set{}, fmt.Errorf("%w: %s has the label %d, but there are %d classes", hal.ErrMalformed, dir, label, Classes)
	}
	return Set{images, labels}, nil
}

func readFile(path string, itemShape ...uint32) (_ []byte, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; install Debian's dataset-fashion-mnist, or give -data a folder with the "+
			"four .gz files of https://github.com/zalandoresearch/fashion-mnist", err)
	}
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, hal.ErrMalformed, err)
	}
	items, err := readIDX(unzipped, itemShape)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", path, hal.ErrMalformed, err)
	}
	return items, nil
}

// readIDX returns the bytes of an IDX array whose items have a given shape. Its
// header is big-endian words: the type and rank, then the size of each axis.
func readIDX(r io.Reader, itemShape []uint32) ([]byte, error) {
	const unsignedBytes = 0x0800
	header := make([]uint32, 2+len(itemShape))
	if err := binary.Read(r, binary.BigEndian, header); err != nil {
		return nil, fmt.Errorf("reading the header: %w", err)
	}
	magic, count, shape := header[0], header[1], header[2:]
	if want := unsignedBytes | uint32(1+len(itemShape)); magic != want {
		return nil, fmt.Errorf("it starts with %#08x, not %#08x", magic, want)
	}
	if count < 1 || count > maxImages || !slices.Equal(shape, itemShape) {
		return nil, fmt.Errorf("it has %d items of shape %v, not 1 to %d of shape %v", count, shape, maxImages, itemShape)
	}
	size := int64(count)
	for _, n := range shape {
		size *= int64(n)
	}
	// Asking for a byte too many finds trailing data, and makes gzip check its sum.
	items, err := io.ReadAll(io.LimitReader(r, size+1))
	if err != nil {
		return nil, err
	}
	if int64(len(items)) != size {
		return nil, fmt.Errorf("its data is not the %d bytes that its header says", size)
	}
	return items, nil
}
