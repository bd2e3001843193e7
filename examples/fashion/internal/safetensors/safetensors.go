// Package safetensors reads and writes float32 tensors in the safetensors
// format: the length of a JSON header in 8 bytes, that header, and the data.
//
// Reading gives each tensor's place in the file and leaves its data there, so
// that it can be streamed to a device.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gohal/gohal/hal"
)

// The limits of a file.
const (
	maxHeaderBytes = 1 << 20
	maxElements    = 1<<31 - 1 // of one tensor
)

const (
	lengthBytes  = 8
	elementBytes = 4
	elementType  = "F32"
	metadataKey  = "__metadata__"
)

// Tensor is a named array in row-major order.
type Tensor struct {
	Name   string
	Shape  []int
	Values []float32
}

// Entry is a tensor that is still in its file, in Length bytes at Offset.
type Entry struct {
	Shape          []int
	Offset, Length int64
}

// record is a tensor as the header has it. Its offsets count from the header's end.
type record struct {
	Type    string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// Write writes a file that holds the tensors, whose names must differ.
func Write(w io.Writer, tensors []Tensor) error {
	records := make(map[string]record)
	var end int64
	for _, t := range tensors {
		start := end
		end += int64(len(t.Values)) * elementBytes
		records[t.Name] = record{elementType, t.Shape, []int64{start, end}}
	}
	header, err := json.Marshal(records)
	if err != nil {
		return err
	}
	header = append(header, bytes.Repeat([]byte(" "), -len(header)&7)...) // aligns the data
	if _, err := w.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)); err != nil {
		return err
	}
	for _, t := range tensors {
		if err := binary.Write(w, binary.LittleEndian, t.Values); err != nil {
			return err
		}
	}
	return nil
}

// Index returns, by name, the tensors in a file of size bytes. It takes a header
// of up to 1 MiB and tensors of under 2³¹ elements. Anything else is
// [hal.ErrMalformed], and a type other than F32 is [hal.ErrUnsupported].
func Index(file io.ReaderAt, size int64) (map[string]Entry, error) {
	header, err := readHeader(file, size)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(header, &fields); err != nil {
		return nil, fmt.Errorf("%w: safetensors header: %w", hal.ErrMalformed, err)
	}
	delete(fields, metadataKey)

	dataStart := lengthBytes + int64(len(header))
	entries := make(map[string]Entry)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if entries[name], err = parseEntry(fields[name], dataStart, size); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	if err := checkTiling(entries, dataStart, size); err != nil {
		return nil, err
	}
	return entries, nil
}

// Read returns the tensor's values.
func (e Entry) Read(file io.ReaderAt) ([]float32, error) {
	values := make([]float32, e.Length/elementBytes)
	return values, binary.Read(io.NewSectionReader(file, e.Offset, e.Length), binary.LittleEndian, values)
}

func readHeader(file io.ReaderAt, size int64) ([]byte, error) {
	if size < lengthBytes {
		return nil, fmt.Errorf("%w: %d bytes are too few for a safetensors file", hal.ErrMalformed, size)
	}
	r := io.NewSectionReader(file, 0, size)
	var length uint64
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length > min(maxHeaderBytes, uint64(size-lengthBytes)) {
		return nil, fmt.Errorf("%w: a safetensors header of %d bytes, in a file of %d and with a limit of %d",
			hal.ErrMalformed, length, size, maxHeaderBytes)
	}
	header := make([]byte, length)
	_, err := io.ReadFull(r, header)
	return header, err
}

func parseEntry(text []byte, dataStart, size int64) (Entry, error) {
	var r record
	if err := json.Unmarshal(text, &r); err != nil {
		return Entry{}, fmt.Errorf("%w: %w", hal.ErrMalformed, err)
	}
	if r.Type != elementType {
		return Entry{}, fmt.Errorf("%w: the type is %q; convert it to %s", hal.ErrUnsupported, r.Type, elementType)
	}
	elements := int64(1)
	for _, n := range r.Shape {
		if n < 0 || n > maxElements || elements*int64(n) > maxElements {
			return Entry{}, fmt.Errorf("%w: the shape %v is not of 0 to %d elements", hal.ErrMalformed, r.Shape, maxElements)
		}
		elements *= int64(n)
	}
	length, dataBytes := elements*elementBytes, size-dataStart
	if len(r.Offsets) != 2 || r.Offsets[0] < 0 || r.Offsets[0] > dataBytes-length || r.Offsets[1] != r.Offsets[0]+length {
		return Entry{}, fmt.Errorf("%w: the offsets %v are not %d of the file's %d bytes of data",
			hal.ErrMalformed, r.Offsets, length, dataBytes)
	}
	return Entry{Shape: r.Shape, Offset: dataStart + r.Offsets[0], Length: length}, nil
}

// checkTiling holds the file to the format's rule that each byte of its data
// belongs to exactly one tensor.
func checkTiling(entries map[string]Entry, dataStart, size int64) error {
	inOrder := slices.SortedFunc(maps.Values(entries), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Length, b.Length))
	})
	end := dataStart
	for _, e := range append(inOrder, Entry{Offset: size}) {
		if e.Offset != end {
			return fmt.Errorf("%w: tensors overlap or leave a gap at byte %d", hal.ErrMalformed, min(end, e.Offset))
		}
		end += e.Length
	}
	return nil
}
