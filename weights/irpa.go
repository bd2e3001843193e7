package weights

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// The layouts are those of IREE's schemas/parameter_archive.h, which are packed.
const (
	irpaMagic      = "IRPA"
	entryAlignment = 16

	skipEntry     = 0
	splatEntry    = 1
	dataEntry     = 2
	externalEntry = 3
)

type byteRange struct{ Offset, Length uint64 }

// archiveHeader starts an archive. Its offsets count from itself.
type archiveHeader struct {
	Magic                      [4]byte
	Major, Minor               uint16
	Size, Next, Flags, Count   uint64
	Entries, Metadata, Storage byteRange
}

// entryHeader starts each entry. Its ranges are in the metadata segment.
type entryHeader struct {
	Size           uint64
	Type           uint32
	Flags          uint64
	Name, Metadata byteRange
	// Alignment serves readers that map the file. A load copies to aligned memory.
	Alignment uint64
}

type splatBody struct {
	Length        uint64
	Pattern       [16]byte
	PatternLength uint8
}

type externalBody struct{ Path, Data byteRange }

var (
	archiveHeaderSize = uint64(binary.Size(archiveHeader{}))
	entryHeaderSize   = binary.Size(entryHeader{})
)

// archive is one of the linked archives of a file. Its segments' offsets count from the file's start.
type archive struct {
	*opener
	src *source
	archiveHeader
}

// readArchives adds the entries of every archive in src. A link only leads forward,
// so the chain has no cycle.
func (o *opener) readArchives(src *source) error {
	for count, base := uint64(1), uint64(0); ; count++ {
		a := archive{opener: o, src: src}
		err := input.Limit("the number of linked archives", count, maxArchives)
		if err == nil {
			err = a.read(base)
		}
		switch {
		case err != nil && base > 0:
			return fmt.Errorf("the archive at offset %d: %w", base, err)
		case err != nil || a.Next == 0:
			return err
		case a.Next < archiveHeaderSize || a.Next > maxTotalBytes:
			return input.Damaged("the archive at offset %d links to one %d bytes on", base, int64(a.Next))
		}
		base += a.Next
	}
}

func (a *archive) read(base uint64) error {
	if err := a.readArchiveHeader(base); err != nil {
		return err
	}
	if err := cmp.Or(a.tensors.charge(a.Count), a.text.charge(a.Entries.Length)); err != nil || a.Count == 0 {
		return err
	}
	table, err := input.Read(a.src.reader(), a.Entries.Offset, a.Entries.Length, "the entry table")
	if err != nil {
		return err
	}
	for i := range a.Count {
		h, err := decodeEntry[entryHeader](table)
		if err != nil || h.Size < uint64(entryHeaderSize) || h.Size > uint64(len(table)) {
			return input.Damaged("entry %d of %d has a size of %d, with %d bytes of the table left", i, a.Count, h.Size, len(table))
		}
		if err := a.readEntry(h, table[entryHeaderSize:h.Size]); err != nil {
			return fmt.Errorf("entry %d: %w", i, err)
		}
		padded := (int(h.Size) + entryAlignment - 1) / entryAlignment * entryAlignment
		table = table[min(padded, len(table)):]
	}
	return nil
}

func (a *archive) readArchiveHeader(base uint64) (err error) {
	if err := a.src.require(base, archiveHeaderSize, "the header"); err != nil {
		return err
	}
	a.archiveHeader, err = input.Record[archiveHeader](a.src.reader(), base, "the header")
	switch {
	case err != nil:
		return err
	case string(a.Magic[:]) != irpaMagic:
		return input.Damaged("it starts with %q, not %s", a.Magic, irpaMagic)
	case a.Major != 0 || a.Minor != 0:
		return input.Unsupported("the archive has version %d.%d, and only 0.0 is read", a.Major, a.Minor)
	case a.Size != archiveHeaderSize:
		return input.Damaged("the header has %d bytes, not %d", a.Size, archiveHeaderSize)
	}
	var end uint64
	for _, segment := range []*byteRange{&a.Entries, &a.Metadata, &a.Storage} {
		if !input.Within(segment.Offset, segment.Length, maxTotalBytes) {
			return input.Damaged("a segment is said to have %d bytes at offset %d, which no file could hold", segment.Length, segment.Offset)
		}
		if segment.Length > 0 {
			end = max(end, segment.Offset+segment.Length)
		}
		segment.Offset += base
	}
	return a.src.require(base, end, "the archive")
}

func decodeEntry[T any](data []byte) (record T, err error) {
	if _, err := binary.Decode(data, binary.LittleEndian, &record); err != nil {
		return record, input.Damaged("the entry is too short for its type")
	}
	return record, nil
}

func (a *archive) readEntry(h entryHeader, body []byte) error {
	if h.Type == skipEntry {
		return nil
	}
	name, err := a.readText(h.Name, "a name")
	if err != nil {
		return err
	}
	e := &entry{Info: Info{Name: name}}
	switch h.Type {
	case splatEntry:
		err = locateSplat(e, body)
	case dataEntry:
		err = a.locateData(e, body)
	case externalEntry:
		err = a.locateExternal(e, body)
	default:
		err = input.Unsupported("its type is %d, not skip, splat, data or external", h.Type)
	}
	// Metadata is free-form, and a description of a tensor is short.
	var description string
	if err == nil && h.Metadata.Length <= maxNameBytes {
		description, err = a.readText(h.Metadata, "the metadata")
	}
	if err != nil {
		return fmt.Errorf("%.200q: %w", name, err)
	}
	if a.file.byName[name] != nil {
		return nil // IREE's tools write a name twice if asked to, and its runtime finds the first.
	}
	var described bool
	if e.Type, e.Shape, described = parseDescription(description, e.Size); !described {
		e.Type, e.Shape = hal.Uint8, []int{int(e.Size)}
	}
	return a.add(e)
}

// readText reads a range of the metadata segment. Ranges may overlap, so each is charged.
func (a *archive) readText(r byteRange, what string) (string, error) {
	if r.Length == 0 {
		return "", nil
	}
	if !input.Within(r.Offset, r.Length, a.Metadata.Length) {
		return "", input.Damaged("%s (%d bytes at offset %d) ends beyond the metadata segment of %d", what, r.Length, r.Offset, a.Metadata.Length)
	}
	if err := cmp.Or(input.Limit("the length of "+what, r.Length, maxNameBytes), a.text.charge(r.Length)); err != nil {
		return "", err
	}
	text, err := input.Read(a.src.reader(), a.Metadata.Offset+r.Offset, r.Length, what)
	return string(text), err
}

func locateSplat(e *entry, body []byte) error {
	s, err := decodeEntry[splatBody](body)
	switch {
	case err != nil:
		return err
	case bits.OnesCount8(s.PatternLength) != 1 || int(s.PatternLength) > len(s.Pattern):
		return input.Damaged("its pattern has %d bytes, not 1, 2, 4, 8 or 16", s.PatternLength)
	case s.Length%uint64(s.PatternLength) != 0:
		return input.Damaged("its %d bytes are no whole number of its pattern of %d", s.Length, s.PatternLength)
	}
	e.Splat = s.Pattern[:s.PatternLength]
	e.source, e.Size = splat(e.Splat), int64(s.Length)
	return input.Limit("the size of a splat", s.Length, maxTotalBytes)
}

func (a *archive) locateData(e *entry, body []byte) error {
	r, err := decodeEntry[byteRange](body)
	e.source = a.src
	switch {
	case err != nil || r.Length == 0:
		return err
	case !input.Within(r.Offset, r.Length, a.Storage.Length):
		return input.Damaged("its %d bytes at offset %d end beyond the storage segment of %d", r.Length, r.Offset, a.Storage.Length)
	}
	e.offset, e.Size = int64(a.Storage.Offset+r.Offset), int64(r.Length)
	return nil
}

func (a *archive) locateExternal(e *entry, body []byte) error {
	external, err := decodeEntry[externalBody](body)
	if err != nil {
		return err
	}
	path, err := a.readText(external.Path, "a path")
	if err != nil {
		return err
	}
	src, err := a.openBeside(a.src, path)
	if err == nil {
		err = src.require(external.Data.Offset, external.Data.Length, "the entry")
	}
	if err != nil {
		return fmt.Errorf("its file %.200q: %w", path, err)
	}
	e.source, e.offset, e.Size = src, int64(external.Data.Offset), int64(external.Data.Length)
	return nil
}
