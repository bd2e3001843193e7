package codeobject

import (
	"debug/elf"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

const (
	maxSegments   = 64
	maxSections   = 4096
	maxImageSize  = 16 << 30
	maxImageAlign = 1 << 30
	minImageAlign = 4096
	// maxSegmentPadding is the largest page, to which a linker may round a segment up.
	maxSegmentPadding = 2 << 20

	osABIHSA elf.OSABI = 64
	// EI_ABIVERSION counts from code object v2.
	firstABIVersion, minVersion, maxVersion = 2, 4, 6
)

// reservedSections are those that ROCr 5.2 finds by name, and uses without a look at their type.
var reservedSections = map[string]elf.SectionType{".note": elf.SHT_NOTE, ".symtab": elf.SHT_SYMTAB, ".strtab": elf.SHT_STRTAB}

// file is a code object while it is being checked.
type file struct {
	*elf.File
	r       *io.SectionReader
	loads   []elf.ProgHeader
	dynamic []symbol          // the dynamic symbol table
	objects map[string]symbol // the data symbols that it defines
	// missing holds the indices of the undefined symbols that a relocation uses. The
	// others do no harm: LLVM 15 leaves one for each LDS variable.
	missing map[uint32]bool
}

// ReadTarget returns the target in the header of the code object in the size bytes of r.
// It reads no more than the header, unless the table of chips lacks the processor.
func ReadTarget(r io.ReaderAt, size int64) (target.ID, error) {
	_, info, err := readHeader(input.File(r, size))
	if err == nil && !info.Target.Processor.Chip().Listed() {
		info, err = Describe(r, size)
	}
	if err != nil {
		return target.ID{}, err
	}
	return info.Target, nil
}

func readHeader(r *io.SectionReader) (elf.Header64, *Info, error) {
	h, err := input.ELFHeader(r)
	if err != nil {
		return h, nil, err
	}
	info := &Info{Version: firstABIVersion + int(h.Ident[elf.EI_ABIVERSION])}
	switch abi := elf.OSABI(h.Ident[elf.EI_OSABI]); {
	case elf.Machine(h.Machine) != elf.EM_AMDGPU:
		err = input.Unsupported("the ELF file is for %v, not for an AMD GPU", elf.Machine(h.Machine))
	case abi != osABIHSA:
		err = input.Unsupported("the code object is for OS ABI %d, not for HSA; compile it with -target amdgcn-amd-amdhsa", abi)
	case info.Version < minVersion || info.Version > maxVersion:
		err = input.Unsupported("the code object has version %d, and %d to %d are supported; compile it with -mcode-object-version=5",
			info.Version, minVersion, maxVersion)
	case elf.Type(h.Type) != elf.ET_DYN:
		err = input.Unsupported("the code object is %v, not a shared object; link it with ld.lld -shared", elf.Type(h.Type))
	default:
		info.Target = target.FromELFFlags(h.Flags)
	}
	return h, info, err
}

func openFile(r *io.SectionReader) (*file, *Info, error) {
	h, info, err := readHeader(r)
	if err != nil {
		return nil, nil, err
	}
	for _, err := range []error{
		input.Limit("the size of the code object", input.Size(r), MaxSize),
		input.Limit("the number of segments", uint64(h.Phnum), maxSegments),
		input.Limit("the number of sections", uint64(h.Shnum), maxSections),
	} {
		if err != nil {
			return nil, nil, err
		}
	}
	f, err := input.ELF(r, h)
	if err != nil {
		return nil, nil, err
	}
	return &file{File: f, r: r, missing: make(map[uint32]bool)}, info, nil
}

// readSegments requires the ascending order from which ROCr computes the image's size.
func (f *file) readSegments(info *Info) error {
	info.ImageAlign = minImageAlign
	for i, p := range f.Progs {
		if _, err := input.Slice(f.r, p.Off, p.Filesz, fmt.Sprintf("segment %d", i)); err != nil {
			return err
		}
		if p.Type != elf.PT_LOAD {
			continue
		}
		end, carry := bits.Add64(p.Vaddr, p.Memsz, 0)
		switch {
		case p.Filesz > p.Memsz:
			return input.Damaged("segment %d has %d bytes in the file and only %d in memory", i, p.Filesz, p.Memsz)
		case p.Vaddr < info.ImageSize || carry != 0:
			return input.Damaged("segment %d at %#x overlaps another or is out of order", i, p.Vaddr)
		case bits.OnesCount64(p.Align) > 1:
			return input.Damaged("segment %d has alignment %d, which is no power of two", i, p.Align)
		}
		info.ImageSize, info.ImageAlign = end, max(info.ImageAlign, p.Align)
		f.loads = append(f.loads, p.ProgHeader)
	}
	if len(f.loads) == 0 {
		return input.Damaged("the code object has no loadable segment")
	}
	info.segments = f.loads
	if err := input.Limit("the alignment of the loaded code object", info.ImageAlign, maxImageAlign); err != nil {
		return err
	}
	return input.Limit("the size of the loaded code object", info.ImageSize, maxImageSize)
}

// segmentAt returns the loadable segment that holds n bytes at address, or nil.
func (f *file) segmentAt(address, n uint64) *elf.ProgHeader {
	for i := range f.loads {
		if p := &f.loads[i]; address >= p.Vaddr && input.Within(address-p.Vaddr, n, p.Memsz) {
			return p
		}
	}
	return nil
}

// fileOffset returns where in the file the n bytes loaded at address come from.
func (f *file) fileOffset(address, n uint64) (uint64, bool) {
	p := f.segmentAt(address, n)
	if p == nil || !input.Within(address-p.Vaddr, n, p.Filesz) {
		return 0, false
	}
	return p.Off + address - p.Vaddr, true
}

// checkSections matters because ROCr loads bytes by segment, but reads everything else by section.
func (f *file) checkSections(info *Info) error {
	if first := f.Sections[0]; first.Type != elf.SHT_NULL || first.Offset != 0 {
		return input.Damaged("section 0 is not empty")
	}
	var total uint64
	for i, s := range f.Sections[1:] {
		what := fmt.Sprintf("section %d (%.100s)", i+1, s.Name)
		info.HasDWARF = info.HasDWARF || s.Name == ".debug_info"
		stored := s.FileSize
		if s.Type == elf.SHT_NOBITS {
			stored = 0
		}
		if _, err := input.Slice(f.r, s.Offset, stored, what); err != nil {
			return err
		}
		if total += stored; total > input.Size(f.r) {
			return input.Damaged("%s overlaps another", what)
		}
		if err := f.checkSection(s, what); err != nil {
			return err
		}
	}
	return nil
}

func (f *file) checkSection(s *elf.Section, what string) error {
	tables := []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM, elf.SHT_STRTAB, elf.SHT_RELA, elf.SHT_NOTE, elf.SHT_DYNAMIC}
	wantType, reserved := reservedSections[s.Name]
	switch {
	case s.Type == elf.SHT_NULL:
		return input.Damaged("%s has no type", what)
	case reserved && s.Type != wantType:
		return input.Damaged("%s has type %v", what, s.Type)
	case bits.OnesCount64(s.Addralign) > 1 || s.Addralign > maxImageAlign:
		return input.Damaged("%s has alignment %d", what, s.Addralign)
	case s.Flags&elf.SHF_COMPRESSED != 0 && slices.Contains(tables, s.Type):
		return input.Unsupported("%s is compressed", what)
	case s.Flags&elf.SHF_ALLOC == 0 || s.FileSize == 0:
		return nil
	case f.segmentAt(s.Addr, s.FileSize) == nil:
		return input.Damaged("%s at %#x lies outside the loaded segments", what, s.Addr)
	}
	if offset, ok := f.fileOffset(s.Addr, s.FileSize); s.Type != elf.SHT_NOBITS && (!ok || offset != s.Offset) {
		return input.Damaged("%s and its segment disagree on its place in the file", what)
	}
	return nil
}

// checkZeros requires a section for the zeros that end a segment. No bytes of the file bound
// their number, so one damaged bit could otherwise ask for gigabytes.
func (f *file) checkZeros(*Info) error {
	for _, p := range f.loads {
		used := p.Filesz
		for _, s := range f.Sections {
			if s.Flags&elf.SHF_ALLOC != 0 && s.Addr >= p.Vaddr && input.Within(s.Addr-p.Vaddr, s.FileSize, p.Memsz) {
				used = max(used, s.Addr-p.Vaddr+s.FileSize)
			}
		}
		if p.Memsz-used > maxSegmentPadding {
			return input.Damaged("the segment at %#x takes %d bytes of memory, and its sections only %d", p.Vaddr, p.Memsz, used)
		}
	}
	return nil
}

// linked returns the section that s refers to, which must have one of the given types.
func (f *file) linked(s *elf.Section, types ...elf.SectionType) (*elf.Section, error) {
	if uint64(s.Link) >= uint64(len(f.Sections)) || !slices.Contains(types, f.Sections[s.Link].Type) {
		return nil, input.Damaged("section %s links to section %d, which is not of type %v", s.Name, s.Link, types[0])
	}
	return f.Sections[s.Link], nil
}

// only returns the one section of a type, or nil if there is none.
func (f *file) only(t elf.SectionType) (*elf.Section, error) {
	var found *elf.Section
	for _, s := range f.Sections {
		if s.Type != t {
			continue
		}
		if found != nil {
			return nil, input.Damaged("there are two sections of type %v", t)
		}
		found = s
	}
	return found, nil
}
