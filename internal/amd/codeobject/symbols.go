package codeobject

import (
	"debug/elf"
	"slices"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	descriptorSuffix = ".kd"
	// sttHSAKernel marks a kernel of code object v2. ROCr reads and patches 256 bytes behind one.
	sttHSAKernel elf.SymType = 10
)

type symbol struct {
	name        string
	kind        elf.SymType
	local       bool
	section     elf.SectionIndex
	value, size uint64
}

func (s symbol) defined() bool { return s.section != elf.SHN_UNDEF }

func (s symbol) isData() bool { return s.kind == elf.STT_OBJECT || s.kind == elf.STT_COMMON }

// readSymbols takes the exports from .dynsym. ROCr takes them from .symtab, so the two must
// agree on the place of each that they share.
func (f *file) readSymbols(info *Info) error {
	var err error
	if f.dynamic, err = f.symbolTable(elf.SHT_DYNSYM); err != nil {
		return err
	}
	if len(f.dynamic) == 0 {
		return input.Damaged("the code object has no dynamic symbol table")
	}
	if f.objects, err = exportedData(f.dynamic); err != nil {
		return err
	}
	for name, s := range f.objects {
		if !strings.HasSuffix(name, descriptorSuffix) {
			info.Globals = append(info.Globals, Global{Name: strings.Clone(name), Offset: s.value, Size: s.size})
		}
	}
	slices.SortFunc(info.Globals, func(a, b Global) int { return strings.Compare(a.Name, b.Name) })

	static, err := f.symbolTable(elf.SHT_SYMTAB)
	if err != nil {
		return err
	}
	if info.Stripped = static == nil; info.Stripped {
		return nil
	}
	return f.checkStaticSymbols(static)
}

func (f *file) checkStaticSymbols(static []symbol) error {
	objects, err := exportedData(static)
	if err != nil {
		return err
	}
	for _, s := range f.dynamic {
		want, exported := f.objects[s.name]
		if got, listed := objects[s.name]; exported && listed && (got.value != want.value || got.size != want.size) {
			return input.Damaged("the two symbol tables disagree on %.200q", s.name)
		}
	}
	return nil
}

func exportedData(symbols []symbol) (map[string]symbol, error) {
	objects := make(map[string]symbol)
	for _, s := range symbols {
		if s.local || !s.defined() || !s.isData() {
			continue
		}
		if _, twice := objects[s.name]; twice {
			return nil, input.Damaged("symbol %.200q is defined twice", s.name)
		}
		objects[s.name] = s
	}
	return objects, nil
}

// symbolTable returns the table of a type, or nil if there is none. It does not use
// debug/elf's, which passes over bad names and copies each one, however they overlap.
func (f *file) symbolTable(t elf.SectionType) ([]symbol, error) {
	section, err := f.only(t)
	if err != nil || section == nil {
		return nil, err
	}
	strtab, err := f.linked(section, elf.SHT_STRTAB)
	if err != nil {
		return nil, err
	}
	names, err := input.ReadStrings(f.r, strtab.Offset, strtab.FileSize)
	if err != nil {
		return nil, err
	}
	records, err := input.Table[elf.Sym64](f.r, section)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 || records[0] != (elf.Sym64{}) {
		return nil, input.Damaged("section %s does not start with the null symbol", section.Name)
	}
	symbols := make([]symbol, len(records))
	for i, r := range records {
		name, err := names.At(r.Name)
		if err != nil {
			return nil, err
		}
		symbols[i] = symbol{
			name: name, kind: elf.ST_TYPE(r.Info), local: elf.ST_BIND(r.Info) == elf.STB_LOCAL,
			section: elf.SectionIndex(r.Shndx), value: r.Value, size: r.Size,
		}
		if err := f.checkSymbol(symbols[i]); err != nil {
			return nil, err
		}
	}
	return symbols, nil
}

// checkSymbol looks only at data: loaders take a function's address from a descriptor or a relocation.
func (f *file) checkSymbol(s symbol) error {
	switch {
	case s.kind == sttHSAKernel:
		return input.Damaged("symbol %.200q is a kernel of code object version 2", s.name)
	case !s.defined(), !s.isData(), s.section >= elf.SHN_LORESERVE && s.local:
		return nil
	case int(s.section) >= len(f.Sections):
		return input.Damaged("symbol %.200q is in section %d of %d", s.name, s.section, len(f.Sections))
	case s.local:
		return nil
	}
	section, size := f.Sections[s.section], s.size
	if strings.HasSuffix(s.name, descriptorSuffix) {
		size = max(size, descriptorSize)
		if section.Type != elf.SHT_PROGBITS {
			return input.Damaged("kernel descriptor %.200q is in section %s, which holds no data", s.name, section.Name)
		}
	}
	if section.Flags&elf.SHF_ALLOC == 0 || f.segmentAt(s.value, size) == nil ||
		s.value < section.Addr || !input.Within(s.value-section.Addr, size, section.FileSize) {
		return input.Damaged("symbol %.200q (%d bytes at %#x) lies outside the loaded part of section %s", s.name, size, s.value, section.Name)
	}
	return nil
}
