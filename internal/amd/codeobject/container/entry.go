package container

import (
	"fmt"
	"io"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

// Entry is a code object in a file, not yet read or checked. It is not to be modified.
type Entry struct {
	// Format is that of the innermost container.
	Format Format
	// Name is the entry's id in its bundle, its key in a kpack archive, or its path in an IREE
	// file. In a static library the member's name comes first. A bare code object has none.
	Name string
	// Group numbers the file's parts, such as a library's bundles. The entries of a
	// group are one program built for different targets, so a device needs one of each.
	Group  int
	Target target.ID
	// Size is the size of the code object, after any decompression.
	Size int64
	// Exports are the functions that an IREE executable takes from this code object.
	Exports []Export

	// The bytes are either stored as they are, or at offset in compressed data.
	stored     *io.SectionReader
	compressed *compressedData
	offset     uint64
	// err is set instead for a part of the file whose entries could not be listed.
	err error
}

// Load reads and checks the code object. Each call returns a new copy.
func (e *Entry) Load() (*codeobject.Object, error) {
	var stream inflater
	defer stream.close()
	object, err := e.load(&stream)
	return object, e.wrap(err)
}

// Describe checks the code object as [Entry.Load] does, but keeps none of its code,
// and reads none unless it is compressed.
func (e *Entry) Describe() (*codeobject.Info, error) {
	var stream inflater
	defer stream.close()
	listing, err := e.describe(&stream)
	return listing.Info, err
}

func (e *Entry) describe(stream *inflater) (Listing, error) {
	if e.stored == nil {
		object, err := e.load(stream)
		if err != nil {
			return Listing{Entry: e}, e.wrap(err)
		}
		return Listing{Entry: e, Info: object.Info, object: object}, nil
	}
	if err := refuseNearMiss(e.stored); err != nil {
		return Listing{Entry: e}, e.wrap(err)
	}
	info, err := codeobject.Describe(e.stored, e.Size)
	if err == nil {
		err = e.checkAgrees(info)
	}
	if err != nil {
		return Listing{Entry: e}, e.wrap(err)
	}
	return Listing{Entry: e, Info: info}, nil
}

func (e *Entry) load(stream *inflater) (*codeobject.Object, error) {
	data, err := e.read(stream)
	if err != nil {
		return nil, err
	}
	if err := nearMiss(data); err != nil {
		return nil, err
	}
	object, err := codeobject.Parse(data)
	if err != nil {
		return nil, err
	}
	if err := e.checkAgrees(object.Info); err != nil {
		return nil, err
	}
	return object, nil
}

func (e *Entry) read(stream *inflater) ([]byte, error) {
	if e.err != nil {
		return nil, e.err
	}
	size := uint64(e.Size)
	if err := input.Limit("the size of the code object", size, codeobject.MaxSize); err != nil {
		return nil, err
	}
	if e.compressed != nil {
		return stream.extract(e.compressed, e.offset, size)
	}
	return input.Read(e.stored, 0, size, "the code object")
}

func refuseNearMiss(r *io.SectionReader) error {
	head, err := input.Head(r, sniffSize)
	if err != nil {
		return err
	}
	return nearMiss(head)
}

// checkAgrees requires that the code runs on the processor that it was picked for. Whether its
// features suit is for the device to say, since a label need not name them.
func (e *Entry) checkAgrees(info *codeobject.Info) error {
	if processor := (target.ID{Processor: info.Target.Processor}); !processor.RunsOn(e.Target) {
		return input.Damaged("it is labelled %v, but holds code for %v", e.Target, info.Target)
	}
	for i := range e.Exports {
		if err := e.Exports[i].checkAgrees(info); err != nil {
			return err
		}
	}
	return nil
}

// wrap says which entry err is about.
func (e *Entry) wrap(err error) error {
	switch {
	case err == nil || e.Name == "":
		return err
	case e.Format == Bundle || e.Format == CompressedBundle:
		return fmt.Errorf("bundle %d, entry %s: %w", e.Group, e.Name, err)
	case e.Format == Kpack:
		return fmt.Errorf("kpack entry %.200s for %v: %w", e.Name, e.Target, err)
	default:
		return fmt.Errorf("%.1000s: %w", e.Name, err)
	}
}
