package hostcall

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/internal/base/raw"
)

// PrintBufferSize is how much one dispatch can print through a [PrintBuffer], counted before formatting.
const PrintBufferSize = 4 << 20

// A print buffer starts with two numbers of 32 bits: the bytes of its records, and its own size.
const usedOffset, sizeOffset, recordsOffset = 0, 4, 8

// PrintBuffer is the memory to which the work-items of one dispatch at a time append
// their printf calls. One that finds no room returns -1.
type PrintBuffer []byte

// unwritten fills an empty buffer, to show what a kernel left out. Few arguments have this value.
var unwritten = []byte{0x00, 0x9d, 0xc7, 0xfb}

// Init makes an empty buffer.
func (b PrintBuffer) Init() { b.empty(b[recordsOffset:]) }

func (b PrintBuffer) empty(used []byte) {
	binary.LittleEndian.PutUint32(b[usedOffset:], 0)
	binary.LittleEndian.PutUint32(b[sizeOffset:], uint32(len(b)))
	raw.Repeat(used, copy(used, unwritten))
}

// Drain gives the text of each call to emit, which may keep it, and empties the buffer. The
// kernel has ended. An error says how it damaged the buffer.
func (b PrintBuffer) Drain(formats *Formats, emit func(text []byte)) error {
	used, room := int64(binary.LittleEndian.Uint32(b[usedOffset:])), b[recordsOffset:]
	if used > int64(len(room)) {
		return fmt.Errorf("the printf buffer claims %d bytes, of %d: a kernel has overwritten it", used, len(room))
	}
	records := bytes.Clone(room[:used])
	b.empty(room[:used])
	for len(records) > 0 {
		text, rest, err := formats.next(records)
		if err != nil {
			return fmt.Errorf("the record at byte %d of the printf buffer: %w", used-int64(len(records)), err)
		}
		emit(text)
		records = rest
	}
	return nil
}
