package container

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

const (
	archiveMagic = "!<arch>\n"
	// A thin archive holds the paths of its members in place of their contents.
	thinArchiveMagic = "!<thin>\n"

	memberHeaderSize  = 60
	maxMemberNameSize = 4096
)

// archive is a static library, as ar writes it.
type archive struct {
	r    *io.SectionReader
	thin bool
	// longNames is GNU's table of the names that do not fit in a member's header.
	longNames *io.SectionReader
}

// member is a file in an archive.
type member struct {
	// name is empty for the archive's own tables.
	name string
	// data is nil if the member is the file that name is the path of.
	data *io.SectionReader
	// origin, unless zero, says that this file is an archive too, and where the member's header is in it.
	origin uint64
}

// readArchive adds the code of each member that has some.
func (f *File) readArchive(r *io.SectionReader, thin bool) error {
	if thin && f.path == "" {
		return input.Unsupported("the members of a thin archive are files of their own; %s", loadByPath)
	}
	a := archive{r: r, thin: thin, longNames: io.NewSectionReader(r, 0, 0)}
	for offset := uint64(len(archiveMagic)); offset < input.Size(r); {
		m, next, err := a.memberAt(offset)
		if err != nil {
			return fmt.Errorf("the static library's member at offset %d: %w", offset, err)
		}
		if err := f.budget.addItems(1); err != nil {
			return err
		}
		if m.name != "" {
			if err := f.addArchiveMember(m); err != nil {
				return err
			}
		}
		offset = next
	}
	return nil
}

func (f *File) addArchiveMember(m member) error {
	first := len(f.Entries)
	if err := f.readPart(m.name, func() error { return f.readArchiveMember(m) }); err != nil {
		return err
	}
	for _, e := range f.Entries[first:] {
		e.Name = strings.TrimSuffix(m.name+"/"+e.Name, "/")
		if err := f.budget.addName(e.Name); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readArchiveMember(m member) error {
	r, err := f.memberData(m)
	if err != nil {
		return err
	}
	head, err := input.Head(r, sniffSize)
	if err != nil {
		return err
	}
	switch sniff(head) {
	case CodeObject:
		return f.addCodeObject(r, Entry{Format: StaticLibrary, Group: f.newGroup()})
	case Bundle, CompressedBundle:
		return f.readBundles(r)
	case HostLibrary:
		if err := f.readHost(r); !errors.Is(err, errHostOnly) {
			return err
		}
		return nil
	case "":
		return nearMiss(head)
	default:
		f.addForeign(m.name)
		return nil
	}
}

func (f *File) memberData(m member) (*io.SectionReader, error) {
	if m.data != nil {
		return m.data, nil
	}
	r, err := f.openLinked(f.resolve(m.name))
	if err != nil || m.origin == 0 {
		return r, err
	}
	_, size, err := readMemberHeader(r, m.origin)
	if err != nil {
		return nil, err
	}
	return input.Slice(r, m.origin+memberHeaderSize, size, "the member")
}

// memberAt returns the member whose header is at offset, and the offset of the next.
func (a *archive) memberAt(offset uint64) (m member, next uint64, err error) {
	field, size, err := readMemberHeader(a.r, offset)
	if err != nil {
		return member{}, 0, err
	}
	next = offset + memberHeaderSize
	table := field == "/" || field == "//" || field == "/SYM64/"
	if table || !a.thin {
		if m.data, err = input.Slice(a.r, next, size, "it"); err != nil {
			return member{}, 0, err
		}
		next += size + size%2
	}
	switch {
	case field == "//":
		a.longNames = m.data
	case table:
	case strings.HasPrefix(field, "/"):
		m.name, m.origin, err = a.gnuName(field[1:])
	case strings.HasPrefix(field, "#1/") && !a.thin:
		m.name, m.data, err = bsdName(field[3:], m.data)
	default:
		m.name = strings.TrimSuffix(field, "/")
	}
	return m, next, err
}

// readMemberHeader returns a header's name field, and the size of its member.
func readMemberHeader(r *io.SectionReader, offset uint64) (string, uint64, error) {
	header, err := input.Record[struct {
		Name [16]byte
		_    [32]byte // date, owner and mode
		Size [10]byte
		End  [2]byte
	}](r, offset, "its header")
	if err != nil {
		return "", 0, err
	}
	if string(header.End[:]) != "`\n" {
		return "", 0, input.Damaged("its header ends in %q", header.End)
	}
	size, err := decimal(string(header.Size[:]))
	return strings.TrimRight(string(header.Name[:]), " "), size, err
}

// gnuName looks up a reference to the table of long names, which is OFFSET or OFFSET:ORIGIN.
func (a *archive) gnuName(reference string) (name string, origin uint64, err error) {
	reference, originText, nested := strings.Cut(reference, ":")
	if nested {
		if origin, err = decimal(originText); err != nil {
			return "", 0, err
		}
	}
	offset, err := decimal(reference)
	if err != nil {
		return "", 0, err
	}
	size := input.Size(a.longNames)
	text, err := input.Read(a.longNames, offset, min(maxMemberNameSize, size-min(offset, size)), "its name")
	text, _, _ = bytes.Cut(text, []byte("\n"))
	return strings.TrimSuffix(string(text), "/"), origin, err
}

// bsdName splits a member into its name, of the given length with padding, and its contents.
func bsdName(length string, r *io.SectionReader) (string, *io.SectionReader, error) {
	n, err := decimal(length)
	if err != nil {
		return "", nil, err
	}
	name, err := input.Read(r, 0, min(n, maxMemberNameSize), "its name")
	if err != nil {
		return "", nil, err
	}
	contents, err := input.Slice(r, n, input.Size(r)-min(n, input.Size(r)), "what follows its name")
	return string(bytes.TrimRight(name, "\x00")), contents, err
}

func decimal(field string) (uint64, error) {
	// GNU ar may leave the slash of a short name at the end of a field that it has reused.
	n, err := strconv.ParseUint(strings.Trim(field, " /"), 10, 63)
	if err != nil {
		return 0, input.Damaged("its header has %q for a number", field)
	}
	return n, nil
}
