package container

import (
	"archive/zip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	zipMagic = "PK\x03\x04"
	// programName is the member of a .vmfb that holds the VM program, which is not read.
	programName = "module.fb"
)

// readModule adds the executables of a .vmfb: a ZIP archive of stored members, whose names vary.
func (f *File) readModule(r *io.SectionReader) error {
	archive, err := zip.NewReader(r, r.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is extracted
		return input.Damaged("reading the .vmfb: %w", err)
	}
	if err := f.budget.addItems(len(archive.File)); err != nil {
		return err
	}
	unclaimed := input.Size(r)
	for _, member := range archive.File {
		if member.CompressedSize64 > unclaimed {
			return input.Damaged("member %.200q of the .vmfb overlaps another or ends beyond the file", member.Name)
		}
		unclaimed -= member.CompressedSize64
		if member.Name == programName {
			continue
		}
		if err := f.readMember(r, member); err != nil {
			return fmt.Errorf("member %.200q: %w", member.Name, err)
		}
	}
	return nil
}

func (f *File) readMember(archive *io.SectionReader, member *zip.File) error {
	if member.Method != zip.Store {
		return input.Unsupported("it is compressed, so this ZIP archive is not a .vmfb as IREE writes it")
	}
	offset, err := member.DataOffset()
	if err != nil {
		return input.Damaged("%w", err)
	}
	r, err := input.Slice(archive, uint64(offset), member.CompressedSize64, "it")
	if err != nil {
		return err
	}
	head, err := input.Head(r, sniffSize)
	if err != nil {
		return err
	}
	format := sniff(head)
	if format != IREEAMD1 && format != IREEHIP1 && format != CodeObject {
		if nearMiss(head) != nil || format != "" {
			f.addForeign(member.Name)
		}
		return nil
	}
	if err := checkCRC(r, member.CRC32); err != nil {
		return err
	}
	if format == CodeObject {
		return f.addCodeObject(r, Entry{Format: IREEModule, Name: member.Name, Group: f.newGroup()})
	}
	return f.readExecutable(r, format, member.Name)
}

// checkCRC takes zero to mean that there is no sum, as archive/zip does.
func checkCRC(r *io.SectionReader, want uint32) error {
	if want == 0 {
		return nil
	}
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, io.NewSectionReader(r, 0, r.Size())); err != nil {
		return fmt.Errorf("reading it: %w", err)
	}
	if sum.Sum32() != want {
		return input.Damaged("its CRC is %#x, and the archive says %#x", sum.Sum32(), want)
	}
	return nil
}
