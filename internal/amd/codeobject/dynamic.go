package codeobject

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

// relocationType is an R_AMDGPU_* value. Only those that ROCr applies are listed.
type relocationType uint32

const (
	relocAbs32Lo    relocationType = 1
	relocAbs32Hi    relocationType = 2
	relocAbs64      relocationType = 3
	relocAbs32      relocationType = 6
	relocRelative64 relocationType = 13

	shtRELR elf.SectionType = 19
)

// width returns the number of bytes that t writes, or 0 if t is not supported.
func (t relocationType) width() uint64 {
	switch t {
	case relocAbs32Lo, relocAbs32Hi, relocAbs32:
		return 4
	case relocAbs64, relocRelative64:
		return 8
	default:
		return 0
	}
}

// relocation writes the address of the image's byte value at offset.
type relocation struct {
	kind          relocationType
	offset, value uint64
}

func (f *file) readRelocations(info *Info) error {
	for _, s := range f.Sections {
		if s.Type == elf.SHT_REL && s.Flags&elf.SHF_ALLOC != 0 || s.Type == shtRELR {
			return input.Unsupported("section %s holds relocations without addends, which HSA loaders ignore; link with -z rela and without packing", s.Name)
		}
		if s.Type != elf.SHT_RELA {
			continue
		}
		if err := f.readRelocationSection(info, s); err != nil {
			return err
		}
	}
	for index := range f.missing {
		info.Undefined = append(info.Undefined, strings.Clone(f.dynamic[index].name))
	}
	slices.Sort(info.Undefined)
	return nil
}

func (f *file) readRelocationSection(info *Info, s *elf.Section) error {
	if uint64(s.Info) >= uint64(len(f.Sections)) {
		return input.Damaged("section %s relocates section %d of %d", s.Name, s.Info, len(f.Sections))
	}
	if s.Info != 0 && s.Flags&elf.SHF_ALLOC == 0 { // applied by the linker, and kept by --emit-relocs
		_, err := f.linked(s, elf.SHT_SYMTAB)
		return err
	}
	if s.Info != 0 {
		return input.Unsupported("section %s holds dynamic relocations for one section, which HSA loaders ignore", s.Name)
	}
	if _, err := f.linked(s, elf.SHT_DYNSYM); err != nil {
		return err
	}
	records, err := input.Table[elf.Rela64](f.r, s)
	if err != nil {
		return err
	}
	for _, record := range records {
		r, err := f.resolve(record)
		if err != nil {
			return err
		}
		info.relocations = append(info.relocations, r)
	}
	return nil
}

func (f *file) resolve(record elf.Rela64) (relocation, error) {
	r := relocation{kind: relocationType(elf.R_TYPE64(record.Info)), offset: record.Off, value: uint64(record.Addend)}
	index := elf.R_SYM64(record.Info)
	switch _, stored := f.fileOffset(r.offset, r.kind.width()); {
	case r.kind.width() == 0:
		return r, input.Unsupported("the dynamic relocation at %#x has type %d, which HSA loaders do not apply", r.offset, r.kind)
	case f.segmentAt(r.offset, r.kind.width()) == nil:
		return r, input.Damaged("the relocation at %#x lies outside the loaded segments", r.offset)
	case !stored:
		return r, input.Damaged("the relocation at %#x lies in memory that has no initial value", r.offset)
	case uint64(index) >= uint64(len(f.dynamic)):
		return r, input.Damaged("the relocation at %#x uses symbol %d of %d", r.offset, index, len(f.dynamic))
	}
	s := f.dynamic[index]
	switch {
	case index == 0 && r.kind != relocRelative64:
		return r, input.Damaged("the relocation at %#x has no symbol", r.offset)
	case index != 0 && !s.defined():
		f.missing[index] = true
	case index != 0 && f.segmentAt(s.value, 1) == nil:
		return r, input.Damaged("the relocation at %#x uses symbol %.200q, which lies outside the loaded segments", r.offset, s.name)
	case r.kind != relocRelative64:
		r.value += s.value
	}
	return r, nil
}

// checkDynamic notices relocations that a damaged section header would hide from the loaders,
// which go by section headers. Nothing else in the dynamic section has a bearing on a result.
func (f *file) checkDynamic(*Info) error {
	section := f.SectionByType(elf.SHT_DYNAMIC)
	if section == nil {
		return nil
	}
	entries, err := input.Table[elf.Dyn64](f.r, section)
	if err != nil {
		return err
	}
	var found uint64
	for _, s := range f.Sections {
		if s.Type == elf.SHT_RELA && s.Info == 0 {
			found += s.FileSize
		}
	}
	for _, e := range entries {
		if elf.DynTag(e.Tag) == elf.DT_RELASZ && e.Val > found {
			return input.Damaged("DT_RELASZ gives %d bytes of relocations, and the sections hold %d", e.Val, found)
		}
	}
	return nil
}
