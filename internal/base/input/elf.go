package input

import (
	"cmp"
	"debug/elf"
	"io"
	"strings"
)

const (
	maxTableSize = 256 << 20 // bytes in one table of an ELF file
	maxNameBytes = 256 << 20 // bytes in all names taken from one string table, which may overlap there

	sectionHeaderSize = 64
	programHeaderSize = 56
)

// ELFHeader reads the header of a 64-bit little-endian ELF file.
func ELFHeader(r *io.SectionReader) (elf.Header64, error) {
	h, err := Record[elf.Header64](r, 0, "the ELF header")
	if err != nil {
		return h, err
	}
	if string(h.Ident[:len(elf.ELFMAG)]) != elf.ELFMAG {
		return h, Damaged("expected an ELF file, found one that starts with %q", h.Ident[:4])
	}
	class, order := elf.Class(h.Ident[elf.EI_CLASS]), elf.Data(h.Ident[elf.EI_DATA])
	if class != elf.ELFCLASS64 || order != elf.ELFDATA2LSB {
		return h, Unsupported("the ELF file is %v, %v; only 64-bit little-endian ones are read", class, order)
	}
	return h, nil
}

// ELF opens the file whose header is h. It first checks what debug/elf takes on
// trust, so that a small file cannot make it allocate without bound.
func ELF(r *io.SectionReader, h elf.Header64) (*elf.File, error) {
	switch {
	case h.Shnum == 0:
		return nil, Unsupported("the ELF file has no section headers, or 65280 and more")
	case h.Phnum != 0 && h.Phentsize != programHeaderSize:
		return nil, Damaged("program headers have %d bytes each, not %d", h.Phentsize, programHeaderSize)
	}
	if _, err := Slice(r, h.Phoff, uint64(h.Phnum)*programHeaderSize, "the program header table"); err != nil {
		return nil, err
	}
	if _, err := Sections(r, h); err != nil {
		return nil, err
	}
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, Damaged("%w", err)
	}
	return f, nil
}

// Section says where a section of an ELF file is. Its place has not been checked.
type Section struct {
	Name         string
	Type         elf.SectionType
	Offset, Size uint64
}

// Sections lists the sections of the file whose header is h, and looks at nothing else in it.
func Sections(r *io.SectionReader, h elf.Header64) ([]Section, error) {
	headers, namesIndex, err := sectionHeaders(r, h)
	if err != nil {
		return nil, err
	}
	if namesIndex == 0 || namesIndex >= uint64(len(headers)) {
		return nil, Damaged("section names are said to be in section %d of %d", namesIndex, len(headers))
	}
	table := headers[namesIndex]
	if elf.SectionFlag(table.Flags)&elf.SHF_COMPRESSED != 0 {
		return nil, Unsupported("the ELF file's section names are compressed")
	}
	names, err := ReadStrings(r, table.Off, table.Size)
	if err != nil {
		return nil, err
	}
	sections := make([]Section, len(headers))
	for i, s := range headers {
		name, err := names.At(s.Name)
		if err != nil {
			return nil, err
		}
		sections[i] = Section{Name: name, Type: elf.SectionType(s.Type), Offset: s.Off, Size: s.Size}
	}
	return sections, nil
}

// sectionHeaders also returns the index of the section that holds their names.
func sectionHeaders(r *io.SectionReader, h elf.Header64) ([]elf.Section64, uint64, error) {
	const what = "the section header table"
	switch {
	case h.Shoff == 0:
		return nil, 0, Unsupported("the ELF file has no section headers")
	case h.Shentsize != sectionHeaderSize:
		return nil, 0, Damaged("section headers have %d bytes each, not %d", h.Shentsize, sectionHeaderSize)
	}
	// Numbers that do not fit in the file's header are in the first section's, as in large C++ objects.
	first, err := Record[elf.Section64](r, h.Shoff, what)
	if err != nil {
		return nil, 0, err
	}
	count, namesIndex := cmp.Or(uint64(h.Shnum), first.Size), uint64(h.Shstrndx)
	if elf.SectionIndex(h.Shstrndx) == elf.SHN_XINDEX {
		namesIndex = uint64(first.Link)
	}
	if err := Limit("the number of sections", count, maxTableSize/sectionHeaderSize); err != nil {
		return nil, 0, err
	}
	headers, err := Records[elf.Section64](r, h.Shoff, count*sectionHeaderSize, what)
	return headers, namesIndex, err
}

// Table decodes a section that holds an array.
func Table[T any](r *io.SectionReader, s *elf.Section) ([]T, error) {
	if err := Limit("the size of section "+s.Name, s.FileSize, maxTableSize); err != nil {
		return nil, err
	}
	return Records[T](r, s.Offset, s.FileSize, "section "+s.Name)
}

// Strings is an ELF string table.
type Strings struct {
	text  string
	taken uint64
}

// ReadStrings reads the string table in the size bytes at offset.
func ReadStrings(r *io.SectionReader, offset, size uint64) (*Strings, error) {
	if err := Limit("the size of a string table", size, maxTableSize); err != nil {
		return nil, err
	}
	data, err := Read(r, offset, size, "a string table")
	if err != nil {
		return nil, err
	}
	return &Strings{text: string(data)}, nil
}

// At returns the string at offset. It shares the table's memory.
func (s *Strings) At(offset uint32) (string, error) {
	name, _, terminated := strings.Cut(s.text[min(uint64(offset), uint64(len(s.text))):], "\x00")
	if !terminated {
		return "", Damaged("the name at offset %d ends beyond its string table of %d bytes", offset, len(s.text))
	}
	s.taken += uint64(len(name))
	return name, Limit("the total length of names", s.taken, maxNameBytes)
}
