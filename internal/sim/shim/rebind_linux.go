package shim

import (
	"debug/elf"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/base/ffi"
)

// object is an ELF object as the loader has mapped it.
type object struct {
	bias    uintptr // from the addresses in its headers to those in memory
	dynamic map[elf.DynTag]uintptr
	// sealed is the part that the loader made read-only once it had relocated it.
	sealed []byte
}

func loadedObject(base uintptr) object {
	header := ffi.At[elf.Header64](base)
	segments := ffi.Array[elf.Prog64](base+uintptr(header.Phoff), int(header.Phnum))
	o := object{bias: base, dynamic: map[elf.DynTag]uintptr{}}
	for _, s := range segments {
		if elf.ProgType(s.Type) == elf.PT_LOAD && s.Off == 0 {
			o.bias = base - uintptr(s.Vaddr)
		}
	}
	page := uintptr(os.Getpagesize())
	for _, s := range segments {
		start := o.bias + uintptr(s.Vaddr)
		switch elf.ProgType(s.Type) {
		case elf.PT_DYNAMIC:
			for _, entry := range table[elf.Dyn64](start, uintptr(s.Memsz)) {
				o.dynamic[elf.DynTag(entry.Tag)] = uintptr(entry.Val)
			}
		case elf.PT_GNU_RELRO:
			first, end := start&^(page-1), (start+uintptr(s.Memsz))&^(page-1)
			o.sealed = table[byte](first, end-first)
		}
	}
	return o
}

func table[T any](address, size uintptr) []T {
	var entry T
	return ffi.Array[T](address, int(size/unsafe.Sizeof(entry)))
}

// address returns a dynamic entry that is an address. glibc has relocated those; other loaders have not.
func (o object) address(tag elf.DynTag) uintptr {
	if a := o.dynamic[tag]; a >= o.bias {
		return a
	}
	return o.bias + o.dynamic[tag]
}

// imports yields the name of each function that o imports, and the slot through which it is called.
func (o object) imports(yield func(name string, slot uintptr) bool) {
	for _, tags := range [][2]elf.DynTag{{elf.DT_RELA, elf.DT_RELASZ}, {elf.DT_JMPREL, elf.DT_PLTRELSZ}} {
		for _, r := range table[elf.Rela64](o.address(tags[0]), o.dynamic[tags[1]]) {
			if !fillsSlot(elf.R_TYPE64(r.Info)) {
				continue
			}
			symbol := ffi.At[elf.Sym64](o.address(elf.DT_SYMTAB) + uintptr(elf.R_SYM64(r.Info))*elf.Sym64Size)
			if elf.SectionIndex(symbol.Shndx) == elf.SHN_UNDEF &&
				!yield(ffi.GoString(o.address(elf.DT_STRTAB)+uintptr(symbol.Name)), o.bias+uintptr(r.Off)) {
				return
			}
		}
	}
}

func fillsSlot(relocation uint32) bool {
	if runtime.GOARCH == "arm64" {
		r := elf.R_AARCH64(relocation)
		return r == elf.R_AARCH64_GLOB_DAT || r == elf.R_AARCH64_JUMP_SLOT
	}
	r := elf.R_X86_64(relocation)
	return r == elf.R_X86_64_GLOB_DAT || r == elf.R_X86_64_JMP_SLOT
}

// rebind replaces the imports for which lookup is not zero, in the object that holds inside.
func rebind(inside ffi.Func, lookup func(name string) uintptr) error {
	path, base := inside.Origin()
	if base == 0 {
		return fmt.Errorf("no loaded object holds the address %#x", uintptr(inside))
	}
	o := loadedObject(base)
	protect := func(prot int) error {
		if len(o.sealed) == 0 {
			return nil
		}
		if err := unix.Mprotect(o.sealed, prot); err != nil {
			return fmt.Errorf("changing the protection of the imports of %s: %w", path, err)
		}
		return nil
	}
	if err := protect(unix.PROT_READ | unix.PROT_WRITE); err != nil {
		return err
	}
	for name, slot := range o.imports {
		if replacement := lookup(name); replacement != 0 {
			atomic.StoreUintptr(ffi.At[uintptr](slot), replacement)
		}
	}
	return protect(unix.PROT_READ)
}
