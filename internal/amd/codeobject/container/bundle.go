package container

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

const (
	bundleMagic   = "__CLANG_OFFLOAD_BUNDLE__"
	fatbinSection = ".hip_fatbin"

	maxBundleEntries = 1024
	maxBundleIDSize  = 256
)

// bundleItem is a line in a bundle's table of contents.
type bundleItem struct {
	id           string
	offset, size uint64
}

// readBundles reads bundles with zeros between them, as the linker leaves those of its inputs.
// Each one's end comes from its own structure: the magic numbers also occur in data.
func (f *File) readBundles(r *io.SectionReader) error {
	for offset := int64(0); ; {
		var err error
		if offset, err = skipZeros(r, offset); err != nil || offset == r.Size() {
			return err
		}
		size, err := f.readBundle(io.NewSectionReader(r, offset, r.Size()-offset))
		if err != nil {
			return fmt.Errorf("bundle at offset %d: %w", offset, err)
		}
		offset += int64(size)
	}
}

func skipZeros(r *io.SectionReader, offset int64) (int64, error) {
	for offset < r.Size() {
		chunk, err := input.Read(r, uint64(offset), uint64(min(4096, r.Size()-offset)), "the padding between bundles")
		if err != nil {
			return 0, err
		}
		rest := len(bytes.TrimLeft(chunk, "\x00"))
		if offset += int64(len(chunk) - rest); rest > 0 {
			break
		}
	}
	return offset, nil
}

// readBundle adds the entries of the bundle at the start of r, and returns its size.
func (f *File) readBundle(r *io.SectionReader) (uint64, error) {
	head, err := input.Head(r, sniffSize)
	if err != nil {
		return 0, err
	}
	if sniff(head) == CompressedBundle {
		return f.readCompressedBundle(r)
	}
	items, size, err := readBundleTable(bufio.NewReader(r), input.Size(r))
	if err != nil {
		return 0, err
	}
	return size, f.addBundle(items, func(item bundleItem) Entry {
		return Entry{Format: Bundle, stored: io.NewSectionReader(r, int64(item.offset), int64(item.size))}
	})
}

// addBundle adds the items that are for an AMD GPU as one group; locate says where each one's bytes are.
func (f *File) addBundle(items []bundleItem, locate func(bundleItem) Entry) error {
	if err := f.budget.addItems(max(len(items), 1)); err != nil {
		return err
	}
	group := f.newGroup()
	for _, item := range items {
		// An id is the kind of offloading, such as host, hip or hipv4, then the triple and the target id.
		kind, rest, _ := strings.Cut(item.id, "-")
		if kind == "host" || item.size == 0 {
			continue
		}
		id, err := target.Parse(rest)
		if err != nil {
			f.addForeign(item.id)
			continue
		}
		e := locate(item)
		e.Name, e.Group, e.Target, e.Size = item.id, group, id, int64(item.size)
		f.Entries = append(f.Entries, &e)
	}
	return nil
}

// readBundleTable reads the table of contents of a plain bundle of at most available
// bytes, and returns the bundle's size too.
func readBundleTable(r io.Reader, available uint64) ([]bundleItem, uint64, error) {
	var header struct {
		Magic [len(bundleMagic)]byte
		Count uint64
	}
	if err := readTablePart(r, &header); err != nil {
		return nil, 0, err
	}
	if string(header.Magic[:]) != bundleMagic {
		return nil, 0, input.Damaged("expected an offload bundle, found %q", header.Magic)
	}
	if err := input.Limit("the number of entries in a bundle", header.Count, maxBundleEntries); err != nil {
		return nil, 0, err
	}
	items := make([]bundleItem, header.Count)
	tableSize, end, total := uint64(binary.Size(header)), uint64(0), uint64(0)
	for i := range items {
		var line struct{ Offset, Size, IDSize uint64 }
		if err := readTablePart(r, &line); err != nil {
			return nil, 0, err
		}
		if err := input.Limit("the length of a bundle entry's id", line.IDSize, maxBundleIDSize); err != nil {
			return nil, 0, err
		}
		id := make([]byte, line.IDSize)
		if err := readTablePart(r, id); err != nil {
			return nil, 0, err
		}
		if !input.Within(line.Offset, line.Size, available) {
			return nil, 0, input.Damaged("entry %q (%d bytes at offset %d) ends beyond the %d bytes present", id, line.Size, line.Offset, available)
		}
		items[i] = bundleItem{id: string(id), offset: line.Offset, size: line.Size}
		tableSize += uint64(binary.Size(line)) + line.IDSize
		end, total = max(end, line.Offset+line.Size), total+line.Size
		if total > end {
			return nil, 0, input.Damaged("entry %q overlaps another", id)
		}
	}
	return items, max(tableSize, end), nil
}

func readTablePart[T any](r io.Reader, part T) error {
	err := binary.Read(r, binary.LittleEndian, part)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return input.Damaged("the bundle's table of contents is cut short")
	}
	return err
}
