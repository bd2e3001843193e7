// Package vmfb reads the containers that IREE's compiler writes: the .vmfb, and the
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

// IsModule reports whether head starts a .vmfb: a ZIP archive, or its VM program without one.
func IsModule(head []byte) bool { return bytes.HasPrefix(head, []byte(zipMagic)) || isProgram(head) }

// Members lists what the .vmfb in r holds beside its VM program, in the file's order.
// The members together are no larger than the file, so reading them all takes bounded time.
func Members(r *io.SectionReader) ([]Member, error) {
	head, err := input.Head(r, uint64(len(zipMagic)))
	if err != nil {
		return nil, err
	}
	open := openProgram
	if string(head) == zipMagic {
		open = openZIP
	}
	members, err := open(r)
	if err != nil {
		return nil, err
	}
	unclaimed := r.Size()
	for _, m := range members {
		if unclaimed -= m.Data.Size(); unclaimed < 0 {
			return nil, input.Damaged("member %.200q of the .vmfb overlaps another", m.Name)
		}
	}
	return members, nil
}

func openZIP(r *io.SectionReader) ([]Member, error) {
	archive, err := zip.NewReader(r, r.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is extracted
		return nil, input.Damaged("reading the .vmfb: %w", err)
	}
	var members []Member
	for _, file := range archive.File {
		if file.Name == programName {
			continue
		}
		member, err := zipMember(r, file)
		if err != nil {
			return nil, fmt.Errorf("member %.200q: %w", file.Name, err)
		}
		members = append(members, member)
	}
	return members, nil
}

func zipMember(r *io.SectionReader, file *zip.File) (Member, error) {
	if file.Method != zip.Store {
		return Member{}, input.Unsupported("it is compressed, so this ZIP archive is not a .vmfb as IREE writes it")
	}
	offset, err := file.DataOffset()
	if err != nil {
		return Member{}, input.Damaged("%w", err)
	}
	data, err := input.Slice(r, uint64(offset), file.CompressedSize64, "it")
	return Member{Name: file.Name, Data: data, crc: file.CRC32}, err
}

// Member is a part of a .vmfb, such as an executable or a block of constants.
type Member struct {
	// Name is the member's path in the archive, or else made of its number.
	Name string
	// Data reads the member in place.
	Data *io.SectionReader

	crc uint32
}

// CheckCRC reads the whole member and compares it with the archive's sum. [Members] leaves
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
