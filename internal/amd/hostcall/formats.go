package hostcall

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

// Formats are a code object's formats for buffered printf. Its kernels name them by number.
type Formats struct {
	// Only one of these has entries, since the two languages' records cannot be told apart.
	openCL map[uint32]openCLFormat
	hip    map[uint64][]byte // by a hash of the format
}

type openCLFormat struct {
	text []byte
	// sizes has the bytes of each argument.
	sizes []int
	// strings counts those that are strings.
	strings int
}

// openCLEscapes undoes what LLVM does to a format of OpenCL's.
var openCLEscapes = strings.NewReplacer(`\a`, "\a", `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\v`, "\v", `\72`, ":")

// ParseFormats reads the entries of a code object's amdhsa.printf.
func ParseFormats(entries []string) (*Formats, error) {
	f := &Formats{openCL: make(map[uint32]openCLFormat), hip: make(map[uint64][]byte)}
	for _, entry := range entries {
		if err := f.add(entry); err != nil {
			return nil, input.Damaged("the printf format %.80q: %w", entry, err)
		}
	}
	if len(f.openCL) > 0 && len(f.hip) > 0 {
		return nil, input.Damaged("it has printf formats of both OpenCL and HIP")
	}
	return f, nil
}

// add reads HIP's "0:0:HASH,FORMAT", or OpenCL's "ID:COUNT:SIZE:...:FORMAT".
func (f *Formats) add(entry string) error {
	if rest, isHIP := strings.CutPrefix(entry, "0:0:"); isHIP {
		digits, text, _ := strings.Cut(rest, ",")
		hash, err := strconv.ParseUint(digits, 16, 64)
		f.hip[hash] = []byte(text)
		return err
	}
	parts := strings.Split(entry, ":")
	if len(parts) < 3 {
		return errors.New("it lacks a number or a count of arguments")
	}
	id, err := strconv.ParseUint(parts[0], 10, 32)
	format := openCLFormat{text: []byte(openCLEscapes.Replace(parts[len(parts)-1]))}
	format.strings = countStrings(format.text)
	// The count may include arguments that the format has no use for, and that have no size.
	for _, digits := range parts[2 : len(parts)-1] {
		size, sizeErr := strconv.ParseUint(digits, 10, 30)
		if sizeErr != nil {
			return sizeErr
		}
		format.sizes = append(format.sizes, int(size))
	}
	f.openCL[uint32(id)] = format
	return err
}

func countStrings(format []byte) (n int) {
	for p := (parser{rest: format, args: new(words)}); ; {
		var found bool
		if _, p.rest, found = bytes.Cut(p.rest, []byte("%")); !found {
			return n
		}
		if c, _ := p.conversion(); c.verb == 's' {
			n++
		}
	}
}

// Each record starts with a tag.
const tagBytes = 4

var errCutShort = errors.New("it is cut short")

// next returns the text of the first record, and the records after it.
func (f *Formats) next(records []byte) (text, rest []byte, err error) {
	if len(records) < tagBytes {
		return nil, nil, errCutShort
	}
	tag := binary.LittleEndian.Uint32(records)
	if len(f.hip) > 0 {
		return f.nextOfHIP(tag, records[tagBytes:])
	}
	return f.nextOfOpenCL(tag, records[tagBytes:])
}

// nextOfOpenCL reads the arguments of the format whose number is id.
func (f *Formats) nextOfOpenCL(id uint32, records []byte) (text, rest []byte, err error) {
	format, ok := f.openCL[id]
	if !ok {
		return nil, nil, fmt.Errorf("the code object has no format number %d", id)
	}
	end := 0
	for _, size := range format.sizes {
		if end += size; end > len(records) {
			return nil, nil, errCutShort
		}
	}
	args := fields{data: records[:end], sizes: format.sizes, strings: format.strings}
	for written := args.data; bytes.HasSuffix(written, unwritten); written = written[:len(written)-len(unwritten)] {
		args.unterminated++
	}
	return expand(format.text, &args), records[end:], nil
}

// nextOfHIP reads a format or its hash, and arguments as in a hostcall. The tag has the
// record's size, over a bit for a hash and one for the stream.
func (f *Formats) nextOfHIP(tag uint32, records []byte) (text, rest []byte, err error) {
	const isHashed, sizeShift = 1 << 1, 2
	size := int(tag>>sizeShift) - tagBytes
	if size < wordBytes || size > len(records) {
		return nil, nil, fmt.Errorf("it claims %d bytes, of %d that are left", tag>>sizeShift, tagBytes+len(records))
	}
	args := words(records[:size])
	var format []byte
	if tag&isHashed == 0 {
		format, _ = args.text()
	} else {
		hash, _ := args.integer()
		if format = f.hip[hash]; format == nil {
			return nil, nil, fmt.Errorf("the code object has no format with the hash %#x", hash)
		}
	}
	return expand(format, &args), records[size:], nil
}
