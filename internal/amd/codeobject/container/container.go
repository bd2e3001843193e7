// Package container finds the AMDGPU code objects in a file, and picks those that
// suit a device. It tells formats apart by content, and reads a code object only
// when it is asked for. docs/formats.md describes the formats and the limits.
//
// Everything here is safe for concurrent use.
package container

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

// sniffSize is enough of a file to tell its format.
const sniffSize = 32

// Format is a kind of file.
type Format string

// The formats.
const (
	CodeObject       Format = "code-object"
	Bundle           Format = "offload-bundle"
	CompressedBundle Format = "compressed-offload-bundle"
	HostLibrary      Format = "host-library"
	IREEAMD1         Format = "iree-amd1"
	IREEHIP1         Format = "iree-hip1"
	IREEModule       Format = "iree-vmfb"
)

// File is the table of contents of a file. It is not to be modified.
type File struct {
	// Format is the outermost format.
	Format Format
	// Entries are the code objects, in the file's order. There is at least one.
	Entries []*Entry

	groups  int
	budget  budget
	foreign []string // a few names of what is not AMDGPU machine code, for errors
}

// Open reads the table of contents of the size bytes of r, which must stay
// readable and unchanged while the File or its entries are in use.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := new(File)
	if err := f.read(input.File(r, size)); err != nil {
		return nil, err
	}
	if len(f.Entries) == 0 {
		return nil, fmt.Errorf("%w: the file (%s) holds no code for an AMD GPU%s", hal.ErrIncompatible, f.Format, f.foreignNote())
	}
	return f, nil
}

// OpenBytes is [Open] for a file in memory.
func OpenBytes(data []byte) (*File, error) {
	return Open(bytes.NewReader(data), int64(len(data)))
}

func (f *File) read(r *io.SectionReader) error {
	head, err := input.Head(r, sniffSize)
	if err != nil {
		return err
	}
	switch f.Format = sniff(head); f.Format {
	case CodeObject:
		return f.addCodeObject(r, Entry{Format: CodeObject, Group: f.newGroup()})
	case Bundle, CompressedBundle:
		return f.readBundles(r)
	case HostLibrary:
		return f.readHostLibrary(r)
	case IREEAMD1, IREEHIP1:
		return f.readExecutable(r, f.Format, "")
	case IREEModule:
		return f.readModule(r)
	default:
		return unknownFormat(head)
	}
}

// sniff returns the format of the file that starts with head, or "".
func sniff(head []byte) Format {
	const machineOffset, machineAMDGPU = 18, "\xe0\x00"
	switch {
	case hasAt(head, 0, elf.ELFMAG) && (hasAt(head, machineOffset, machineAMDGPU) || len(head) < sniffSize):
		return CodeObject
	case hasAt(head, 0, elf.ELFMAG):
		return HostLibrary
	case hasAt(head, 0, bundleMagic):
		return Bundle
	case hasAt(head, 0, compressedMagic):
		return CompressedBundle
	case vmfb.IsAMD1(head):
		return IREEAMD1
	case vmfb.IsHIP1(head):
		return IREEHIP1
	case vmfb.IsArchive(head):
		return IREEModule
	default:
		return ""
	}
}

func hasAt(data []byte, offset int, magic string) bool {
	return len(data) >= offset && bytes.HasPrefix(data[offset:], []byte(magic))
}

func unknownFormat(head []byte) error {
	if err := nearMiss(head); err != nil {
		return err
	}
	if len(head) == 0 {
		return fmt.Errorf("%w: it is empty", hal.ErrMalformed)
	}
	return fmt.Errorf("%w: it starts with %q, and is not a code object, an offload bundle, a host library, an IREE executable or a .vmfb",
		hal.ErrMalformed, head[:min(len(head), 16)])
}

// nearMiss names the formats that GPU compilers write and that cannot be loaded.
func nearMiss(head []byte) error {
	const identifierOffset = 4 // of a flatbuffer's magic
	switch {
	case hasAt(head, 0, "BC\xc0\xde"):
		return input.Unsupported("found LLVM bitcode, not machine code; compile it without -emit-llvm and -fgpu-rdc, or link it")
	case hasAt(head, 0, "\x03\x02\x23\x07"):
		return input.Unsupported("found SPIR-V, not machine code; compile it for the device's processor")
	case hasAt(head, identifierOffset, "ROCM"):
		return input.Unsupported("found an IREE executable in the ROCM format, which HIP1 replaced; compile it with a newer IREE")
	case hasAt(head, 4+identifierOffset, "IREE"):
		return input.Unsupported("found an IREE module that is not a ZIP archive; compile it with --iree-vm-emit-polyglot-zip=true")
	default:
		return nil
	}
}

func (f *File) newGroup() int {
	f.groups++
	return f.groups - 1
}

// addCodeObject adds e, which is stored as it is in r, with the target in its ELF header.
func (f *File) addCodeObject(r *io.SectionReader, e Entry) error {
	var err error
	if e.Target, err = codeobject.ReadTarget(r, r.Size()); err != nil {
		return e.wrap(err)
	}
	e.Size, e.stored = r.Size(), r
	f.Entries = append(f.Entries, &e)
	return nil
}

func (f *File) addForeign(name string) {
	const kept = 8
	if len(f.foreign) < kept && !slices.Contains(f.foreign, name) {
		f.foreign = append(f.foreign, name)
	}
}

func (f *File) foreignNote() string {
	if len(f.foreign) == 0 {
		return ""
	}
	return fmt.Sprintf(" (passed over: %.100q)", f.foreign)
}

// Listing is an entry with its description.
type Listing struct {
	Entry *Entry
	// Info is nil if the entry could not be read.
	Info *codeobject.Info
}

// All describes each entry in turn and keeps none, so that memory use follows the
// largest entry, not the file. It goes on after an entry that yields an error.
func (f *File) All() iter.Seq2[Listing, error] {
	return func(yield func(Listing, error) bool) {
		var stream inflater
		defer stream.close()
		for _, e := range f.Entries {
			info, err := e.describe(&stream)
			if !yield(Listing{Entry: e, Info: info}, err) {
				return
			}
		}
	}
}
