package input

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
)

// Within reports whether n bytes at offset lie inside size bytes. It cannot overflow.
func Within(offset, n, size uint64) bool {
	return offset <= size && n <= size-offset
}

// Size returns the length of r.
func Size(r *io.SectionReader) uint64 { return uint64(max(r.Size(), 0)) }

// File returns a reader of the size bytes of r. Its failures can be told from damage
// even after they have passed through a decompressor or another library.
func File(r io.ReaderAt, size int64) *io.SectionReader {
	return io.NewSectionReader(markingReader{r}, 0, max(size, 0))
}

// Bytes returns a reader of a file that is in memory.
func Bytes(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

type markingReader struct{ r io.ReaderAt }

func (m markingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := m.r.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		err = readError{err}
	}
	return n, err
}

type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// Slice returns a reader of the n bytes at offset, which the error calls what.
func Slice(r *io.SectionReader, offset, n uint64, what string) (*io.SectionReader, error) {
	if !Within(offset, n, Size(r)) {
		return nil, Damaged("%s (%d bytes at offset %d) ends beyond the %d bytes present", what, n, offset, r.Size())
	}
	return io.NewSectionReader(r, int64(offset), int64(n)), nil
}

// Read returns the n bytes at offset. It allocates only if r is that long.
func Read(r *io.SectionReader, offset, n uint64, what string) ([]byte, error) {
	part, err := Slice(r, offset, n, what)
	if err != nil {
		return nil, err
	}
	data, err := hostmem.Make[byte](n)
	if err == nil {
		_, err = io.ReadFull(part, data)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, Damaged("%s is cut short: the file is smaller than when it was opened", what)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", what, err)
	}
	return data, nil
}

// Head returns the first n bytes of r, or all of it if it is shorter.
func Head(r *io.SectionReader, n uint64) ([]byte, error) {
	return Read(r, 0, min(n, Size(r)), "the start of the file")
}

// Record decodes the little-endian structure of fixed size at offset.
func Record[T any](r *io.SectionReader, offset uint64, what string) (T, error) {
	var record T
	records, err := Records[T](r, offset, uint64(binary.Size(record)), what)
	if err != nil {
		return record, err
	}
	return records[0], nil
}

// Records decodes the array of little-endian structures in the size bytes at offset.
func Records[T any](r *io.SectionReader, offset, size uint64, what string) ([]T, error) {
	each := uint64(binary.Size(new(T)))
	if size%each != 0 {
		return nil, Damaged("%s has %d bytes, which is no multiple of %d", what, size, each)
	}
	data, err := Read(r, offset, size, what)
	if err != nil {
		return nil, err
	}
	records, err := hostmem.Make[T](size / each)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", what, err)
	}
	if _, err := binary.Decode(data, binary.LittleEndian, records); err != nil {
		return nil, Damaged("%s: %w", what, err)
	}
	return records, nil
}

// OpenRegular opens the file at path, and returns its size too. It refuses
// anything but a regular file, since opening a pipe would block.
func OpenRegular(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%w: %s is not a regular file", hal.ErrInvalidArgument, path)
	}
	f, err := os.Open(path)
	return f, info.Size(), err
}
