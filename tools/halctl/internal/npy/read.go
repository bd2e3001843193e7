package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// Read reads one array, and nothing after it, as numpy.load does. It takes memory
// in proportion to what r delivers, whatever the header claims.
//
// As is zero, or the type that the user expects. The array has that type if the file
// holds its bits: as raw records, or as integers where NumPy lacks the type.
// Otherwise it has the file's own.
//
// The error matches [hal.ErrMalformed] for a damaged or truncated file,
// [hal.ErrOutOfRange] for one past a limit, and [hal.ErrUnsupported] for a version
// or an element type that we do not read.
func Read(r io.Reader, as hal.ElementType) (element.Array, error) {
	h, err := readHeader(r)
	if err != nil {
		return element.Array{}, err
	}
	t, err := h.resolve(as)
	if err != nil {
		return element.Array{}, err
	}
	data, err := h.readData(r)
	// ml_dtypes 0.2 leaves anything in the unused bits of its integers.
	if err == nil && (!h.untyped || !t.IsInteger()) {
		err = checkUnusedBits(t, data)
	}
	if err != nil {
		return element.Array{}, err
	}
	return element.Pack(t, h.shape, data), nil
}

func (h *header) readData(r io.Reader) ([]byte, error) {
	size, err := element.Size(h.element, h.shape)
	if err != nil {
		return nil, err
	}
	data, err := readPart(r, int(size), "data")
	if err != nil {
		return nil, err
	}
	if h.bigEndian {
		for word := range slices.Chunk(data, element.Width(element.Part(h.element))) {
			slices.Reverse(word)
		}
	}
	if h.fortran {
		return fromFortranOrder(data, element.Width(h.element), h.shape)
	}
	return data, nil
}

// checkUnusedBits requires that each byte holds one element, if t has under 8 bits.
// The bits above it are zero, or copies of an integer's sign.
func checkUnusedBits(t hal.ElementType, data []byte) error {
	if t.Bits() >= 8 {
		return nil
	}
	i := slices.IndexFunc(data, func(b byte) bool {
		return b>>t.Bits() != 0 && (!t.IsInteger() || t.IsUnsigned() || int8(b)>>(t.Bits()-1) != -1)
	})
	if i < 0 {
		return nil
	}
	return errorf(hal.ErrInvalidArgument, "byte %d is %#02x, which is no %v; the file must hold one element in each byte, and packed ones go in a raw file",
		i, data[i], t)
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
	if length > maxHeaderSize {
		return header{}, errorf(hal.ErrOutOfRange, "a header of %d bytes is over the limit of %d", length, maxHeaderSize)
	}
	text, err := readPart(r, int(length), "header")
	if err != nil {
		return header{}, err
	}
	return parseHeader(string(text))
}

func readPart(r io.Reader, size int, name string) ([]byte, error) {
	data, err := hostmem.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return nil, fmt.Errorf("npy: read the %s: %w", name, err)
	}
	if len(data) < size {
		return nil, errorf(hal.ErrMalformed, "the file is truncated: it has %d of the %d bytes of the %s", len(data), size, name)
	}
	return data, nil
}

// fromFortranOrder returns in C order an array whose first index varies fastest.
func fromFortranOrder(fortran []byte, width int, shape []int) ([]byte, error) {
	type axis struct{ length, stride, index int }
	var axes []axis
	stride := width
	for _, length := range shape {
		if length > 1 {
			axes = append(axes, axis{length: length, stride: stride})
		}
		stride *= length
	}
	slices.Reverse(axes)

	data, err := hostmem.Make[byte](len(fortran))
	if err != nil {
		return nil, err
	}
	from := 0
	for to := range slices.Chunk(data, width) {
		copy(to, fortran[from:])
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
	return data, nil
}
