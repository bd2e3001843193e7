package weights

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// A safetensors file is the length of its header, the header in JSON, and the
// tensors' bytes with no gap.
const lengthBytes = 8

// dtypes are those of safetensors 0.8.
var dtypes = map[string]hal.ElementType{
	"BOOL": hal.Bool,
	"I8":   hal.Int8, "I16": hal.Int16, "I32": hal.Int32, "I64": hal.Int64,
	"U8": hal.Uint8, "U16": hal.Uint16, "U32": hal.Uint32, "U64": hal.Uint64,
	"F16": hal.Float16, "BF16": hal.BFloat16, "F32": hal.Float32, "F64": hal.Float64, "C64": hal.Complex64,
	"F8_E5M2": hal.Float8E5M2, "F8_E4M3": hal.Float8E4M3FN, "F8_E8M0": hal.Float8E8M0FNU,
	"F8_E5M2FNUZ": hal.Float8E5M2FNUZ, "F8_E4M3FNUZ": hal.Float8E4M3FNUZ,
	"F6_E2M3": hal.Float6E2M3FN, "F6_E3M2": hal.Float6E3M2FN, "F4": hal.Float4E2M1FN,
}

// readSafetensors adds the tensors of src, except those that index puts in another shard.
func (o *opener) readSafetensors(src *source, index map[string]*source) error {
	header, err := o.readHeader(src)
	if err != nil {
		return err
	}
	entries, err := o.parseHeader(header)
	if err != nil {
		return err
	}
	start := int64(lengthBytes + len(header))
	if err := checkLayout(src, start, entries); err != nil {
		return err
	}
	for _, e := range entries {
		if shard := index[e.Name]; shard != nil && shard != src {
			continue
		}
		if o.file.byName[e.Name] != nil {
			return input.Damaged("there are two tensors named %.200q", e.Name)
		}
		e.source, e.offset = src, start+e.offset
		if err := o.add(e); err != nil {
			return err
		}
	}
	return nil
}

func (o *opener) readHeader(src *source) ([]byte, error) {
	length, err := input.Record[uint64](src.reader(), 0, "the header's length")
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(input.Limit("the size of the header", length, maxHeaderBytes), o.text.charge(length),
		src.require(lengthBytes, length, "the header")); err != nil {
		return nil, err
	}
	header, err := input.Read(src.reader(), lengthBytes, length, "the header")
	if err == nil && !utf8.Valid(header) {
		return nil, input.Damaged("the header is not UTF-8")
	}
	return header, err
}

// parseHeader returns entries whose offsets count from the end of the header.
func (o *opener) parseHeader(header []byte) (entries []*entry, err error) {
	d := json.NewDecoder(bytes.NewReader(header))
	err = eachMember(d, func(name string) error {
		if name == "__metadata__" {
			return o.parseMetadata(d)
		}
		e, err := parseTensor(d, name)
		if err != nil {
			return fmt.Errorf("the tensor %.200q: %w", name, err)
		}
		entries = append(entries, e)
		return o.tensors.charge(1)
	})
	if err != nil {
		return nil, err
	}
	return entries, expectEnd(d)
}

func (o *opener) parseMetadata(d *json.Decoder) error {
	return eachMember(d, func(key string) error {
		var value string
		if err := d.Decode(&value); err != nil {
			return fmt.Errorf("the metadata %.200q: %w", key, badJSON(err))
		}
		o.file.metadata[key] = value
		return input.Limit("the number of metadata keys", uint64(len(o.file.metadata)), maxMetadataKeys)
	})
}

func parseTensor(d *json.Decoder, name string) (*entry, error) {
	var t struct {
		Dtype   string   `json:"dtype"`
		Shape   naturals `json:"shape"`
		Offsets naturals `json:"data_offsets"`
	}
	if err := d.Decode(&t); err != nil {
		return nil, badJSON(err)
	}
	if t.Dtype == "" || t.Shape == nil || len(t.Offsets) != 2 {
		return nil, input.Damaged("it needs a dtype, a shape and two data_offsets")
	}
	element, known := dtypes[t.Dtype]
	if !known {
		return nil, input.Unsupported("the dtype %.40q is not among those of safetensors 0.8", t.Dtype)
	}
	size, err := element.Size(t.Shape...)
	switch {
	case err != nil:
		return nil, input.Damaged("%w", err)
	case !fillsBytes(element, t.Shape):
		return nil, input.Damaged("%v%v ends inside a byte", element, t.Shape)
	case size != int64(t.Offsets[1]-t.Offsets[0]):
		return nil, input.Damaged("%v%v takes %d bytes, and its data_offsets are %v", element, t.Shape, size, t.Offsets)
	}
	return &entry{Info: Info{Name: name, Type: element, Shape: t.Shape, Size: size}, offset: int64(t.Offsets[0])}, nil
}

func fillsBytes(element hal.ElementType, shape []int) bool {
	bits := element.Bits()
	for _, extent := range shape {
		bits *= extent
	}
	return bits%8 == 0
}

// checkLayout sorts entries by their place, and checks that they cover all of src from start.
func checkLayout(src *source, start int64, entries []*entry) error {
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.offset, b.offset), cmp.Compare(a.Size, b.Size))
	})
	var end int64
	for i, e := range entries {
		switch {
		case e.offset < end:
			return input.Damaged("the tensors %.200q and %.200q overlap", entries[i-1].Name, e.Name)
		case e.offset > end:
			return input.Damaged("%d bytes before the tensor %.200q belong to none", e.offset-end, e.Name)
		}
		end += e.Size
	}
	if extra := src.size - start - end; extra > 0 {
		return input.Damaged("%d bytes follow the last tensor", extra)
	}
	return src.require(uint64(start), uint64(end), "the last tensor")
}
