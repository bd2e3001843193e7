// Package debuginfo reads what a code object says of its source: the lines of its
// instructions, and the types of its kernels' parameters.
//
// That is only ever an aid, so there are no errors: a file that is damaged says less, or nothing.
package debuginfo

import (
	"debug/dwarf"
	"debug/elf"
	"iter"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	// maxBytes bounds the DWARF that is read, after any decompression.
	maxBytes = 1 << 30
	// maxReferences bounds a chain of entries that refer to each other, which damage can make a loop.
	maxReferences = 16
)

// File is the debugging information of one code object. The zero value has none.
// It is not safe for concurrent use, as [dwarf.Data] is not.
type File struct {
	functions []elf.Symbol
	dwarf     *dwarf.Data // or nil
	lineTable []byte
	// subprograms holds the entry of each function that has code, by its address. It is nil until needed.
	subprograms map[uint64]dwarf.Offset
}

// Read reads the code object in data.
func Read(data []byte) (f *File) {
	f = new(File)
	defer survive()
	r := input.Bytes(data)
	header, err := input.ELFHeader(r)
	if err != nil {
		return f
	}
	object, err := input.ELF(r, header)
	if err != nil || !withinBounds(object) {
		return f
	}
	symbols, _ := object.Symbols() // A stripped file has none.
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC {
			f.functions = append(f.functions, s)
		}
	}
	if lines := object.Section(".debug_line"); lines != nil {
		f.lineTable, _ = lines.Data()
		f.dwarf, _ = object.DWARF()
	}
	return f
}

// survive is deferred around the use of debug/elf and debug/dwarf, which may panic on a damaged file.
func survive() { _ = recover() }

func withinBounds(object *elf.File) bool {
	var total uint64
	for _, s := range object.Sections {
		if strings.HasPrefix(s.Name, ".zdebug") { // The headers do not give its size. LLVM no longer writes it.
			return false
		}
		if s.Flags&elf.SHF_ALLOC == 0 {
			total += min(s.Size, maxBytes)
		}
	}
	return total < maxBytes
}

// tree yields the entry at an offset and then all below it, each with its depth from there.
func (f *File) tree(root dwarf.Offset) iter.Seq2[int, *dwarf.Entry] {
	return func(yield func(int, *dwarf.Entry) bool) {
		r := f.dwarf.Reader()
		r.Seek(root)
		for depth, last := 0, root; ; {
			e, err := r.Next()
			switch {
			case err != nil || e == nil:
				return
			case e.Tag == 0:
				depth--
			case depth > 0 && e.Offset <= last, !yield(depth, e):
				return
			case e.Children:
				depth++
			}
			if last = max(last, e.Offset); depth <= 0 {
				return
			}
		}
	}
}

// units yields the first entry of each compilation unit.
func (f *File) units(yield func(*dwarf.Entry) bool) {
	if f.dwarf == nil {
		return
	}
	for r, last := f.dwarf.Reader(), dwarf.Offset(0); ; r.SkipChildren() {
		unit, err := r.Next()
		if err != nil || unit == nil || unit.Offset <= last || !yield(unit) {
			return
		}
		last = unit.Offset
	}
}

// follow returns the entry that an attribute of e refers to, or nil.
func (f *File) follow(e *dwarf.Entry, reference dwarf.Attr) *dwarf.Entry {
	if offset, ok := e.Val(reference).(dwarf.Offset); ok {
		for _, target := range f.tree(offset) {
			return target
		}
	}
	return nil
}

// holder returns the entry that has an attribute: e, or the declaration that e is an instance of. It is nil if none has.
func (f *File) holder(e *dwarf.Entry, attribute dwarf.Attr) *dwarf.Entry {
	for range maxReferences {
		if e == nil || e.Val(attribute) != nil {
			return e
		}
		if origin := f.follow(e, dwarf.AttrAbstractOrigin); origin != nil {
			e = origin
		} else {
			e = f.follow(e, dwarf.AttrSpecification)
		}
	}
	return nil
}
