package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/gohal/gohal/hal"
)

// Read reads one array, and nothing after it, as numpy.load does. It takes memory
// in proportion to what r delivers, whatever the header claims.
//
// The error matches [hal.ErrMalformed] for a damaged or truncated file,
// [hal.ErrOutOfRange] for one past a limit, and [hal.ErrUnsupported] for a version
// or an element type that we do not read.
func Read(r io.Reader) (Array, error) {
	h, err := readHeader(r)
	if err != nil {
		return Array{}, err
	}
	a := Array{Type: h.typ, Shape: h.shape}
	size, err := a.dataSize()
	if err != nil {
		return Array{}, err
	}
	if a.Data, err = readPart(r, size, "data"); err != nil {
		return Array{}, err
	}
	if h.bigEndian {
		for word := range slices.Chunk(a.Data, a.Type.wordSize()) {
			slices.Reverse(word)
		}
	}
	if h.fortran {
		a.Data = fromFortranOrder(a)
	}
	return a, nil
}

func readHeader(r io.Reader) (header, error) {
	start, err := readPart(r, len(magic)+2, "signature")
	if err != nil {
		return header{}, err
	}
	if !HasMagic(start) {
		return header{}, errorf(hal.ErrMalformed, "not a .npy file: it starts with %q, not %q", start[:len(magic)], magic)
	}
	major, minor := start[len(magic)], start[len(magic)+1]
	if major < 1 || major > 3 || minor != 0 {
		return header{}, errorf(hal.ErrUnsupported, "the format's version is %d.%d, not 1.0, 2.0 or 3.0", major, minor)
	}
	// Version 2 widened the length. Version 3 only changed the encoding of field
	// names, which plain types do not have.
	width := 4
	if major == 1 {
		width = 2
	}
	field, err := readPart(r, width, "header's length")
	if err != nil {
		return header{}, err
	}
	length := binary.LittleEndian.Uint32(append(field, 0, 0))
	if length > MaxHeaderSize {
		return header{}, errorf(hal.ErrOutOfRange, "a header of %d bytes is over the limit of %d", length, MaxHeaderSize)
	}
	text, err := readPart(r, int(length), "header")
	if err != nil {
		return header{}, err
	}
	return parseHeader(string(text))
}

func readPart(r io.Reader, size int, name string) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return nil, fmt.Errorf("npy: read the %s: %w", name, err)
	}
	if len(data) < size {
		return nil, errorf(hal.ErrMalformed, "the file is truncated: it has %d of the %d bytes of the %s", len(data), size, name)
	}
	return data, nil
}

// fromFortranOrder returns in C order the data of a, whose first index varies fastest.
func fromFortranOrder(a Array) []byte {
	type axis struct{ length, stride, index int }
	var axes []axis
	stride := a.Type.Size
	for _, length := range a.Shape {
		if length > 1 {
			axes = append(axes, axis{length: length, stride: stride})
		}
		stride *= length
	}
	slices.Reverse(axes)

	data := make([]byte, len(a.Data))
	from := 0
	for element := range slices.Chunk(data, a.Type.Size) {
		copy(element, a.Data[from:])
		for i := range axes {
			x := &axes[i]
			from += x.stride
			if x.index++; x.index < x.length {
				break
			}
			from -= x.length * x.stride
			x.index = 0
		}
	}
	return data
}
