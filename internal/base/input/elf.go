package input

import (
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
	case h.Shentsize != sectionHeaderSize, h.Phnum != 0 && h.Phentsize != programHeaderSize:
		return nil, Damaged("section and program headers have %d and %d bytes each, not %d and %d",
			h.Shentsize, h.Phentsize, sectionHeaderSize, programHeaderSize)
	case h.Shstrndx == 0 || h.Shstrndx >= h.Shnum:
		return nil, Damaged("section names are said to be in section %d of %d", h.Shstrndx, h.Shnum)
	}
	if _, err := Slice(r, h.Phoff, uint64(h.Phnum)*programHeaderSize, "the program header table"); err != nil {
		return nil, err
	}
	sections, err := Records[elf.Section64](r, h.Shoff, uint64(h.Shnum)*sectionHeaderSize, "the section header table")
	if err != nil {
		return nil, err
	}
	if err := checkSectionNames(r, sections, sections[h.Shstrndx]); err != nil {
		return nil, err
	}
	f, err := elf.NewFile(r)
	if err != nil {
		return nil, Damaged("%w", err)
	}
	return f, nil
}

func checkSectionNames(r *io.SectionReader, sections []elf.Section64, table elf.Section64) error {
	if elf.SectionFlag(table.Flags)&elf.SHF_COMPRESSED != 0 {
		return Unsupported("the ELF file's section names are compressed")
	}
	names, err := ReadStrings(r, table.Off, table.Size)
	if err != nil {
		return err
	}
	for _, s := range sections {
		if _, err := names.At(s.Name); err != nil {
			return err
		}
	}
	return nil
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
