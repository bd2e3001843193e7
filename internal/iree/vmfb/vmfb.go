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
	"slices"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	zipMagic = "PK\x03\x04"
	// programName is the member of a .vmfb that holds the VM program.
	programName = "module.fb"
)

// IsModule reports whether head starts a .vmfb: a ZIP archive, or its VM program without one.
func IsModule(head []byte) bool { return bytes.HasPrefix(head, []byte(zipMagic)) || isProgram(head) }

// Members lists what the .vmfb in r holds beside its VM program, in the file's order.
// The members together are no larger than the file, so reading them all takes bounded time.
func Members(r *io.SectionReader) ([]Member, error) {
	members, err := openZIP(r)
	if err != nil {
		return nil, err
	}
	if members != nil {
		members = slices.DeleteFunc(members, func(m Member) bool { return m.Name == programName })
		return members, checkDisjoint(r, members)
	}
	program, err := readProgram(r, 0, segmentsShape)
	if err != nil {
		return nil, err
	}
	return program.Rodata, nil
}

func checkDisjoint(r *io.SectionReader, members []Member) error {
	unclaimed := r.Size()
	for _, m := range members {
		if unclaimed -= m.Data.Size(); unclaimed < 0 {
			return input.Damaged("member %.200q of the .vmfb overlaps another", m.Name)
		}
	}
	return nil
}

// openZIP lists all the members of r. The list is nil only if r is no ZIP archive.
func openZIP(r *io.SectionReader) ([]Member, error) {
	head, err := input.Head(r, uint64(len(zipMagic)))
	if err != nil || string(head) != zipMagic {
		return nil, err
	}
	archive, err := zip.NewReader(r, r.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is extracted
		return nil, input.Damaged("reading the .vmfb: %w", err)
	}
	members := make([]Member, 0, len(archive.File))
	for _, file := range archive.File {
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

	crc      uint32
	embedded []byte // the content, if it lies in a program that has been read
}

// offset returns where m starts in the file.
func (m Member) offset() int64 {
	_, offset, _ := m.Data.Outer()
	return offset
}

// Embedded returns the content of a member that is in memory already, as a part of
// its program, and otherwise nil. The caller must not change it.
func (m Member) Embedded() []byte { return m.embedded }

// ReadAll reads the whole member, and compares it with the archive's sum if there is one.
func (m Member) ReadAll() ([]byte, error) {
	data, err := input.Read(m.Data, 0, input.Size(m.Data), m.Name)
	if err != nil {
		return nil, err
	}
	if m.crc != 0 {
		if err := m.compare(crc32.ChecksumIEEE(data)); err != nil {
			return nil, fmt.Errorf("member %.200q: %w", m.Name, err)
		}
	}
	return data, nil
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
	return m.compare(sum.Sum32())
}

func (m Member) compare(crc uint32) error {
	if crc != m.crc {
		return input.Damaged("its CRC is %#x, and the archive says %#x", crc, m.crc)
	}
	return nil
}
