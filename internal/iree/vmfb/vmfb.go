// Package vmfb reads the containers that IREE's compiler writes: the .vmfb archive, and the
// flatbuffer of each executable. It checks their structure, and knows nothing of the code inside.
package vmfb

import (
	"archive/zip"
	"bytes"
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

// IsArchive reports whether the file that starts with head is a ZIP archive, as a .vmfb is.
func IsArchive(head []byte) bool { return bytes.HasPrefix(head, []byte(zipMagic)) }

// Archive is a .vmfb: a ZIP archive of stored members, whose names vary.
type Archive struct {
	r     *io.SectionReader
	files []*zip.File
}

// OpenArchive reads the directory of the .vmfb in r.
func OpenArchive(r *io.SectionReader) (*Archive, error) {
	archive, err := zip.NewReader(r, r.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is extracted
		return nil, input.Damaged("reading the .vmfb: %w", err)
	}
	return &Archive{r: r, files: archive.File}, nil
}

// Len returns the number of members, including the VM program.
func (a *Archive) Len() int { return len(a.files) }

// Walk calls visit for each member but the VM program, in the file's order. It stops at
// the first error, and adds the member's name to it. The members together are no larger
// than the file, so reading them all takes bounded time.
func (a *Archive) Walk(visit func(Member) error) error {
	unclaimed := input.Size(a.r)
	for _, file := range a.files {
		if file.CompressedSize64 > unclaimed {
			return input.Damaged("member %.200q of the .vmfb overlaps another or ends beyond the file", file.Name)
		}
		unclaimed -= file.CompressedSize64
		if file.Name == programName {
			continue
		}
		member, err := a.member(file)
		if err == nil {
			err = visit(member)
		}
		if err != nil {
			return fmt.Errorf("member %.200q: %w", file.Name, err)
		}
	}
	return nil
}

func (a *Archive) member(file *zip.File) (Member, error) {
	if file.Method != zip.Store {
		return Member{}, input.Unsupported("it is compressed, so this ZIP archive is not a .vmfb as IREE writes it")
	}
	offset, err := file.DataOffset()
	if err != nil {
		return Member{}, input.Damaged("%w", err)
	}
	data, err := input.Slice(a.r, uint64(offset), file.CompressedSize64, "it")
	return Member{Name: file.Name, Data: data, crc: file.CRC32}, err
}

// Member is a file in an [Archive], such as an executable or a block of constants.
type Member struct {
	// Name is the member's path in the archive.
	Name string
	// Data reads the member in place.
	Data *io.SectionReader

	crc uint32
}

// CheckCRC reads the whole member and compares it with the archive's sum. Walk leaves
// that to the caller, since constants can be large. Zero means no sum, as in archive/zip.
func (m Member) CheckCRC() error {
	if m.crc == 0 {
		return nil
	}
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, io.NewSectionReader(m.Data, 0, m.Data.Size())); err != nil {
		return fmt.Errorf("reading it: %w", err)
	}
	if sum.Sum32() != m.crc {
		return input.Damaged("its CRC is %#x, and the archive says %#x", sum.Sum32(), m.crc)
	}
	return nil
}
