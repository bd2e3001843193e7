package container

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/tinylib/msgp/msgp"

	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

const (
	kpackMagic        = "KPAK"
	maxKpackTableSize = 16 << 20
)

// kpackTable is the table of contents that ends a kpack archive.
type kpackTable struct {
	// Objects is indexed by key, and then by target. A key is a binary's
	// name, "#", and the number of one of the bundles that it had.
	Objects map[string]map[string]kpackObject `json:"toc"`
	Scheme  string                            `json:"compression_scheme"`
	// Blobs places the objects if they are not compressed.
	Blobs []kpackBlob `json:"blobs"`
	// ZstdOffset and ZstdSize place a count, and as many zstd frames, each behind its size.
	ZstdOffset uint64 `json:"zstd_offset"`
	ZstdSize   uint64 `json:"zstd_size"`
}

type kpackObject struct {
	// Ordinal is the number of the object's blob or frame.
	Ordinal uint32 `json:"ordinal"`
	Size    uint64 `json:"original_size"`
}

type kpackBlob struct {
	Offset uint64 `json:"offset"`
	Size   uint64 `json:"size"`
}

// readKpack adds the code objects that a kpack archive has of one binary, or of all if binary is empty.
func (f *File) readKpack(r *io.SectionReader, binary string) error {
	table, err := readKpackTable(r)
	if err != nil {
		return err
	}
	blobs, compressed := table.Blobs, table.Scheme == "zstd-per-kernel"
	if compressed {
		if blobs, err = readKpackFrames(r, table); err != nil {
			return err
		}
	} else if cmp.Or(table.Scheme, "none") != "none" {
		return input.Unsupported("the kpack archive is compressed by %.100q; none and zstd-per-kernel are supported", table.Scheme)
	}
	unclaimed := input.Size(r)
	for _, key := range slices.SortedFunc(maps.Keys(table.Objects), compareKpackKeys) {
		if binary != "" && binaryOf(key) != binary {
			continue
		}
		for _, label := range slices.Sorted(maps.Keys(table.Objects[key])) {
			object := table.Objects[key][label]
			if uint64(object.Ordinal) >= uint64(len(blobs)) {
				return input.Damaged("the kpack archive lists %.200q as object %d of %d", key, object.Ordinal, len(blobs))
			}
			blob := blobs[object.Ordinal]
			data, err := input.Slice(r, blob.Offset, blob.Size, "an object of the kpack archive")
			if err != nil {
				return err
			}
			if blob.Size > unclaimed {
				return input.Damaged("the kpack archive's %.200q overlaps another object", key)
			}
			unclaimed -= blob.Size
			e := Entry{Format: Kpack, Name: key, Size: data.Size(), stored: data}
			if compressed {
				e.Size, e.stored = int64(object.Size), nil
				e.compressed = &compressedData{method: methodZstd, payload: data, size: object.Size}
			}
			if err := f.addKpackEntry(e, label); err != nil {
				return err
			}
		}
	}
	return nil
}

// addKpackEntry puts the entries of one key in one group, from whichever archives they come.
func (f *File) addKpackEntry(e Entry, label string) error {
	if err := cmp.Or(f.budget.addItems(1), f.budget.addName(e.Name)); err != nil {
		return err
	}
	id, err := target.Parse(label)
	if err != nil {
		f.addForeign(label)
		return nil
	}
	if c := e.compressed; c != nil {
		if err := f.budget.addCompressed(input.Size(c.payload), c.size); err != nil {
			return err
		}
	}
	group, ok := f.kpackGroups[e.Name]
	if !ok {
		group = f.newGroup()
		f.kpackGroups[e.Name] = group
	}
	e.Group, e.Target = group, id
	f.Entries = append(f.Entries, &e)
	return nil
}

// binaryOf returns a key without its bundle's number.
func binaryOf(key string) string {
	if i := strings.LastIndexByte(key, '#'); i >= 0 {
		return key[:i]
	}
	return key
}

// compareKpackKeys orders a binary's bundles as the binary did: "#9" before "#10".
func compareKpackKeys(a, b string) int {
	return cmp.Or(cmp.Compare(binaryOf(a), binaryOf(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func readKpackTable(r *io.SectionReader) (*kpackTable, error) {
	const what = "the kpack archive's table of contents"
	header, err := input.Record[struct {
		Magic   [len(kpackMagic)]byte
		Version uint32
		Table   uint64
	}](r, 0, "the kpack archive's header")
	switch {
	case err != nil:
		return nil, err
	case string(header.Magic[:]) != kpackMagic:
		return nil, input.Damaged("expected a kpack archive, found a file that starts with %q", header.Magic)
	case header.Version != 1:
		return nil, input.Unsupported("the kpack archive has version %d, and only 1 is supported", header.Version)
	}
	document, err := input.Slice(r, header.Table, input.Size(r)-min(header.Table, input.Size(r)), what)
	if err != nil {
		return nil, err
	}
	return readMessagePack[kpackTable](document, maxKpackTableSize, what)
}

func readKpackFrames(r *io.SectionReader, table *kpackTable) ([]kpackBlob, error) {
	const wordSize, what = 4, "the kpack archive's compressed data"
	frames, err := input.Slice(r, table.ZstdOffset, table.ZstdSize, what)
	if err != nil {
		return nil, err
	}
	count, err := input.Record[uint32](frames, 0, what)
	if err != nil {
		return nil, err
	}
	if err := input.Limit("the number of objects in a kpack archive", uint64(count), maxItems); err != nil {
		return nil, err
	}
	blobs, offset := make([]kpackBlob, count), uint64(wordSize)
	for i := range blobs {
		size, err := input.Record[uint32](frames, offset, what)
		if err != nil {
			return nil, err
		}
		blobs[i] = kpackBlob{Offset: table.ZstdOffset + offset + wordSize, Size: uint64(size)}
		offset += wordSize + uint64(size)
	}
	return blobs, nil
}

// readMessagePack decodes the document that starts r by T's JSON tags, and ignores other keys.
func readMessagePack[T any](r *io.SectionReader, limit uint64, what string) (*T, error) {
	if err := input.Limit("the size of "+what, input.Size(r), limit); err != nil {
		return nil, err
	}
	data, err := input.Read(r, 0, input.Size(r), what)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	value := new(T)
	padding, err := msgp.Skip(data)
	if err == nil {
		_, err = msgp.UnmarshalAsJSON(&text, data[:len(data)-len(padding)])
	}
	if err == nil {
		err = json.Unmarshal(text.Bytes(), value)
	}
	if err != nil {
		return nil, input.Damaged("%s: %.200s", what, err.Error())
	}
	return value, nil
}
