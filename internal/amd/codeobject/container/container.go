// Package container finds the AMDGPU code objects in a file, and picks those that
// suit a device. It tells formats apart by content, and reads a code object only
// when it is asked for. docs/formats.md describes the formats and the limits.
//
// Everything here is safe for concurrent use.
package container

import (
	"bytes"
	"debug/elf"
	"errors"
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
	StaticLibrary    Format = "static-library"
	Kpack            Format = "kpack"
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

	groups int
	budget budget

	path        string // absolute and without links, or empty
	linked      map[string]linkedFile
	kpackPaths  []string       // where archives were looked for
	kpackGroups map[string]int // by key

	// These explain why code is missing.
	unreadable []*Entry // parts that yield only an error
	foreign    []string // a few names of what is not AMDGPU machine code
	spirv      bool     // some of that is SPIR-V
}

// OpenSource reads the table of contents of a source, which must stay readable and
// unchanged while the File or its entries are in use. If the source has a path, the
// files that it refers to are opened too, until [File.Close].
func OpenSource(source hal.Source) (*File, error) {
	f := &File{linked: make(map[string]linkedFile), kpackGroups: make(map[string]int), path: source.Path}
	err := f.read(input.File(source.Data, source.Size))
	if err == nil && len(f.Entries) == 0 {
		err = f.noCode()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Open is [OpenSource] for the size bytes of r. The result needs no closing.
func Open(r io.ReaderAt, size int64) (*File, error) {
	return OpenSource(hal.Source{Data: r, Size: size})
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
		return f.readHost(r)
	case StaticLibrary:
		return f.readArchive(r, hasAt(head, 0, thinArchiveMagic))
	case Kpack:
		return f.readKpack(r, "")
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
	case hasAt(head, 0, archiveMagic), hasAt(head, 0, thinArchiveMagic):
		return StaticLibrary
	case hasAt(head, 0, kpackMagic):
		return Kpack
	case vmfb.IsAMD1(head):
		return IREEAMD1
	case vmfb.IsHIP1(head):
		return IREEHIP1
	case vmfb.IsModule(head):
		return IREEModule
	default:
		return ""
	}
}

func hasAt(data []byte, offset int, magic string) bool {
	return len(data) >= offset && bytes.HasPrefix(data[offset:], []byte(magic))
}

func (f *File) newGroup() int {
	f.groups++
	return f.groups - 1
}

// addCodeObject adds e, which is stored as it is in r, with the target in its ELF header.
func (f *File) addCodeObject(r *io.SectionReader, e Entry) error {
	err := refuseNearMiss(r)
	if err != nil {
		return err
	}
	if e.Target, err = codeobject.ReadTarget(r, r.Size()); err != nil {
		return err
	}
	e.Size, e.stored = r.Size(), r
	f.Entries = append(f.Entries, &e)
	return nil
}

// Listing is an entry with its description.
type Listing struct {
	Entry *Entry
	// Info is nil if the entry could not be read.
	Info *codeobject.Info

	// object is set if the code had to be read to describe it.
	object *codeobject.Object
}

// Load is [Entry.Load], but does not decompress the entry a second time.
func (l Listing) Load() (*codeobject.Object, error) {
	if l.object != nil {
		return l.object, nil
	}
	return l.Entry.Load()
}

// All describes each entry in turn and keeps none, so that memory use follows the
// largest entry, not the file. It goes on after an entry that yields an error.
// Last come the parts whose entries could not even be listed, each with no target.
func (f *File) All() iter.Seq2[Listing, error] {
	return func(yield func(Listing, error) bool) {
		var stream inflater
		defer stream.close()
		for _, e := range slices.Concat(f.Entries, f.unreadable) {
			if !yield(e.describe(&stream)) {
				return
			}
		}
	}
}
