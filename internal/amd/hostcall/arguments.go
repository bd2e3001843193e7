package hostcall

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/gohal/gohal/internal/base/floats"
)

// arguments are those of one printf. Each method takes the next, and reports whether there was one.
type arguments interface {
	integer() (uint64, bool)
	float() (float64, bool)
	text() ([]byte, bool)
	// vector takes a vector of n elements of so many bits, and returns those.
	vector(n, bits int) (arguments, bool)
}

// words are HIP's arguments. A number takes a word, and a string whole words.
type words []byte

func (w *words) integer() (uint64, bool) {
	if len(*w) < wordBytes {
		return 0, false
	}
	value := binary.LittleEndian.Uint64(*w)
	*w = (*w)[wordBytes:]
	return value, true
}

func (w *words) float() (float64, bool) {
	value, ok := w.integer()
	return math.Float64frombits(value), ok
}

// text also takes a last string that has no terminator, as Triton sends.
func (w *words) text() ([]byte, bool) {
	all := *w
	text := upToNull(all)
	*w = all[min(len(all), (len(text)+wordBytes)&^(wordBytes-1)):]
	return text, len(all) > 0
}

func (*words) vector(int, int) (arguments, bool) { return nil, false }

func upToNull(data []byte) []byte {
	text, _, _ := bytes.Cut(data, []byte{0})
	return text
}

// fields are OpenCL's arguments, whose sizes the code object gives.
//
// If a string's length is a multiple of four, LLVM counts a word for its terminator and then
// writes the next argument there. Each such string leaves a word unwritten at the record's end.
type fields struct {
	data  []byte // at least as long as all sizes
	sizes []int
	// strings counts those that are left, and unterminated those of them that lack their last word.
	strings, unterminated int
}

func (f *fields) next() (field []byte, ok bool) {
	if len(f.sizes) == 0 {
		return nil, false
	}
	field, f.data, f.sizes = f.data[:f.sizes[0]], f.data[f.sizes[0]:], f.sizes[1:]
	return field, true
}

func littleEndian(field []byte) uint64 {
	var word [wordBytes]byte
	copy(word[:], field)
	return binary.LittleEndian.Uint64(word[:])
}

func (f *fields) integer() (uint64, bool) {
	field, ok := f.next()
	return littleEndian(field), ok
}

func (f *fields) float() (float64, bool) {
	field, _ := f.next()
	switch value := littleEndian(field); len(field) {
	case 2:
		return floats.DecodeHalf(uint32(value)), true
	case 4:
		return float64(math.Float32frombits(uint32(value))), true
	case 8:
		return math.Float64frombits(value), true
	}
	return 0, false
}

func (f *fields) text() ([]byte, bool) {
	data := f.data
	field, ok := f.next()
	if last := len(field) - tagBytes; last > 0 && f.unterminated > 0 && (f.unterminated >= f.strings || !endsText(field[last:])) {
		field, f.data = field[:last], data[last:]
		f.unterminated--
	}
	f.strings--
	return upToNull(field), ok
}

// endsText reports whether a word looks like a string's last characters and its padding.
func endsText(word []byte) bool {
	text := bytes.TrimRight(word, "\x00")
	return len(text) > 0 && len(text) < len(word) && !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\n' })
}

func (f *fields) vector(n, bits int) (arguments, bool) {
	field, _ := f.next()
	size := len(field) / (n + n%2) // A vector of three has room for four.
	if bits == 8 && len(field) == 4 {
		size = 1 // Two bytes that are passed as one number are padded as one.
	}
	if size == 0 {
		return nil, false
	}
	return &fields{data: field, sizes: slices.Repeat([]int{size}, n)}, true
}
