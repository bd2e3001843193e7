//go:build linux && (amd64 || arm64)

package cpu

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

const (
	querySymbol = "iree_hal_executable_library_query"
	// maxSpan is as far as code can reach with a 32-bit offset.
	maxSpan     = 2 << 30
	addressSize = 8
	// tagRELR is DT_RELR, which debug/elf lacks.
	tagRELR elf.DynTag = 36
)

// object is an ELF shared object whose structure has been checked. Its
// addresses are offsets from wherever it is mapped.
type object struct {
	image    []byte
	pageSize uint64
	// segments are in order of address, share no page, and end within span.
	segments []elf.Prog64
	span     uint64
	// relro is read-only once it has been relocated. It may be empty.
	relro       elf.Prog64
	relocations []relocation
	// query is querySymbol's code. init is a function or zero, and initArray
	// holds the addresses of more.
	query, init, initArray, initArraySize uint64
}

// relocation stores the address of target in the eight bytes at place.
type relocation struct{ place, target uint64 }

// dynamicTags is the dynamic segment.
type dynamicTags map[elf.DynTag]uint64

// parse checks all that mapping and relocating the image rely on.
func parse(image []byte, machine elf.Machine, pageSize uint64) (*object, error) {
	headers, err := programHeaders(image, machine)
	if err != nil {
		return nil, err
	}
	o := &object{image: image, pageSize: pageSize}
	var dynamic elf.Prog64
	for _, h := range headers {
		switch elf.ProgType(h.Type) {
		case elf.PT_LOAD:
			if err := o.addSegment(h); err != nil {
				return nil, err
			}
		case elf.PT_DYNAMIC:
			dynamic = h
		case elf.PT_GNU_RELRO:
			o.relro = h
		case elf.PT_TLS:
			return nil, input.Unsupported("the code has thread-local variables")
		}
	}
	if o.relro.Memsz != 0 && !o.holds(o.relro.Vaddr, o.relro.Memsz, elf.PF_W) {
		return nil, input.Damaged("the range to protect after relocation is outside the writable segments")
	}
	tags, err := o.readTags(dynamic)
	if err != nil {
		return nil, err
	}
	symbols, err := o.readSymbols(tags)
	if err != nil {
		return nil, err
	}
	if err := o.readRelocations(tags, symbols, machine); err != nil {
		return nil, err
	}
	o.init, o.initArray, o.initArraySize = tags[elf.DT_INIT], tags[elf.DT_INIT_ARRAY], tags[elf.DT_INIT_ARRAYSZ]
	if _, err := table[uint64](o, o.initArray, o.initArraySize, "the table of initialisers"); err != nil {
		return nil, err
	}
	return o, nil
}

func programHeaders(image []byte, machine elf.Machine) ([]elf.Prog64, error) {
	r := input.Bytes(image)
	h, err := input.ELFHeader(r)
	switch size := binary.Size(elf.Prog64{}); {
	case err != nil:
		return nil, err
	case elf.Machine(h.Machine) != machine:
		return nil, fmt.Errorf("%w: the code is for %v, and this CPU is %v", hal.ErrIncompatible, elf.Machine(h.Machine), machine)
	case elf.Type(h.Type) != elf.ET_DYN:
		return nil, input.Damaged("the ELF file is %v, and not a shared object", elf.Type(h.Type))
	case int(h.Phentsize) != size:
		return nil, input.Damaged("program headers have %d bytes each, not %d", h.Phentsize, size)
	}
	return input.Records[elf.Prog64](r, h.Phoff, uint64(h.Phnum)*uint64(h.Phentsize), "the program header table")
}

func (o *object) addSegment(s elf.Prog64) error {
	const writableCode = elf.PF_W | elf.PF_X
	switch {
	case s.Filesz > s.Memsz || !input.Within(s.Off, s.Filesz, uint64(len(o.image))):
		return input.Damaged("the segment at %#x takes %d bytes from offset %d, in a file of %d", s.Vaddr, s.Filesz, s.Off, len(o.image))
	case !input.Within(s.Vaddr, s.Memsz, maxSpan):
		return input.Damaged("the segment of %d bytes at %#x ends past the limit of %d", s.Memsz, s.Vaddr, maxSpan)
	case s.Vaddr < o.span:
		return input.Damaged("the segment at %#x is out of order, or shares a page of %d bytes with another", s.Vaddr, o.pageSize)
	case elf.ProgFlag(s.Flags)&writableCode == writableCode:
		return input.Unsupported("the segment at %#x is both writable and executable", s.Vaddr)
	}
	o.segments = append(o.segments, s)
	o.span = o.pageStart(s.Vaddr + s.Memsz + o.pageSize - 1)
	return nil
}

func (o *object) pageStart(address uint64) uint64 { return address &^ (o.pageSize - 1) }

// segmentAt returns the only segment that can hold address, or an empty one.
func (o *object) segmentAt(address uint64) elf.Prog64 {
	after, _ := slices.BinarySearchFunc(o.segments, address, func(s elf.Prog64, address uint64) int {
		if s.Vaddr <= address {
			return -1
		}
		return 1
	})
	if after == 0 {
		return elf.Prog64{}
	}
	return o.segments[after-1]
}

// holds reports whether size bytes at address are in the pages of one segment with those flags.
func (o *object) holds(address, size uint64, flags elf.ProgFlag) bool {
	s := o.segmentAt(address)
	return elf.ProgFlag(s.Flags)&flags == flags && input.Within(address, size, o.pageStart(s.Vaddr+s.Memsz+o.pageSize-1))
}

// bytesAt returns what the file has for address and the rest of its segment.
func (o *object) bytesAt(address uint64) *io.SectionReader {
	s := o.segmentAt(address)
	return input.Bytes(o.image[s.Off:][min(address-s.Vaddr, s.Filesz):s.Filesz])
}

// table decodes the array in the size bytes at address.
func table[T any](o *object, address, size uint64, what string) ([]T, error) {
	return input.Records[T](o.bytesAt(address), 0, size, what)
}

func (o *object) readTags(dynamic elf.Prog64) (dynamicTags, error) {
	entries, err := table[elf.Dyn64](o, dynamic.Vaddr, dynamic.Filesz, "the dynamic segment")
	if err != nil {
		return nil, err
	}
	tags := dynamicTags{}
	for _, entry := range entries {
		switch tag := elf.DynTag(entry.Tag); tag {
		case elf.DT_NULL:
			return tags, nil
		case elf.DT_NEEDED:
			return nil, input.Unsupported("the code needs the system's libraries: compile it with --iree-llvmcpu-link-embedded=true")
		case elf.DT_REL, tagRELR:
			return nil, input.Unsupported("the relocations are packed, or have no addends")
		default:
			tags[tag] = entry.Val
		}
	}
	return nil, input.Damaged("the dynamic segment is missing, or has no end")
}

// readSymbols finds the query among the symbols, and refuses any that is imported.
func (o *object) readSymbols(tags dynamicTags) ([]elf.Sym64, error) {
	if tags[elf.DT_HASH] == 0 {
		return nil, input.Damaged("the symbols have no hash table to count them")
	}
	hash, err := input.Record[struct{ Buckets, Symbols uint32 }](o.bytesAt(tags[elf.DT_HASH]), 0, "the hash table")
	if err != nil {
		return nil, err
	}
	symbols, err := table[elf.Sym64](o, tags[elf.DT_SYMTAB], uint64(hash.Symbols)*elf.Sym64Size, "the symbol table")
	if err != nil {
		return nil, err
	}
	text, err := input.Slice(o.bytesAt(tags[elf.DT_STRTAB]), 0, tags[elf.DT_STRSZ], "the string table")
	if err != nil {
		return nil, err
	}
	names, err := input.ReadStrings(text, 0, input.Size(text))
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(symbols); i++ {
		switch name, err := names.At(symbols[i].Name); {
		case err != nil:
			return nil, err
		case elf.SectionIndex(symbols[i].Shndx) == elf.SHN_UNDEF:
			return nil, input.Unsupported("the code imports the symbol %q", name)
		case name == querySymbol:
			o.query = symbols[i].Value
		}
	}
	if o.query == 0 || !o.holds(o.query, 1, elf.PF_X) {
		return nil, input.Damaged("the code has no function %s", querySymbol)
	}
	return symbols, nil
}

func (o *object) readRelocations(tags dynamicTags, symbols []elf.Sym64, machine elf.Machine) error {
	data, err := table[elf.Rela64](o, tags[elf.DT_RELA], tags[elf.DT_RELASZ], "the table of relocations")
	if err != nil {
		return err
	}
	calls, err := table[elf.Rela64](o, tags[elf.DT_JMPREL], tags[elf.DT_PLTRELSZ], "the table of relocated calls")
	if err != nil {
		return err
	}
	for _, r := range slices.Concat(data, calls) {
		kind, symbol := elf.R_TYPE64(r.Info), elf.R_SYM64(r.Info)
		if kind == 0 { // R_NONE, on every machine
			continue
		}
		if err := checkRelocation(machine, kind); err != nil {
			return err
		}
		if int(symbol) >= len(symbols) {
			return input.Damaged("a relocation names symbol %d of %d", symbol, len(symbols))
		}
		if !o.holds(r.Off, addressSize, elf.PF_W) {
			return input.Damaged("the relocation at %#x is outside the writable segments", r.Off)
		}
		// A relative relocation names the null symbol, whose value is zero.
		o.relocations = append(o.relocations, relocation{place: r.Off, target: symbols[symbol].Value + uint64(r.Addend)})
	}
	return nil
}

// checkRelocation admits the kinds that store a whole address. A linker leaves
// no others in code that is position-independent and imports nothing.
func checkRelocation(machine elf.Machine, kind uint32) error {
	if machine == elf.EM_AARCH64 {
		return admit(elf.R_AARCH64(kind), elf.R_AARCH64_RELATIVE, elf.R_AARCH64_ABS64, elf.R_AARCH64_GLOB_DAT, elf.R_AARCH64_JUMP_SLOT)
	}
	return admit(elf.R_X86_64(kind), elf.R_X86_64_RELATIVE, elf.R_X86_64_64, elf.R_X86_64_GLOB_DAT, elf.R_X86_64_JMP_SLOT)
}

func admit[Kind elf.R_X86_64 | elf.R_AARCH64](kind Kind, admitted ...Kind) error {
	if !slices.Contains(admitted, kind) {
		return input.Unsupported("the code has a relocation of kind %v", kind)
	}
	return nil
}
