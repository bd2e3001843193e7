package codeobject

import (
	"fmt"
	"strconv"

	"github.com/tinylib/msgp/msgp"
)

// decoder walks a MessagePack document. After its first error it yields only zeros.
type decoder struct {
	rest []byte
	err  error
	// words holds the enumerated strings seen so far; a library repeats a few of them a million times.
	words map[string]string
}

func next[T any](d *decoder, read func([]byte) (T, []byte, error)) T {
	var value T
	if d.err == nil {
		value, d.rest, d.err = read(d.rest)
	}
	return value
}

// optional reads a value that only describes. If it has another type, it is skipped, and the result is zero.
func optional[T any](d *decoder, read func() T) T {
	before := *d
	if value := read(); d.err == nil {
		return value
	}
	*d = before
	d.skip()
	var zero T
	return zero
}

// uint32 also accepts decimal digits in a string, since HIP reads every value as text.
func (d *decoder) uint32() uint32 {
	if msgp.NextType(d.rest) != msgp.StrType {
		return next(d, msgp.ReadUint32Bytes)
	}
	text := d.string()
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		d.fail(fmt.Errorf("%.100q is not a decimal number of 32 bits", text))
		return 0
	}
	return uint32(n)
}

func (d *decoder) string() string { return next(d, msgp.ReadStringBytes) }

func (d *decoder) word() string {
	text := next(d, msgp.ReadStringZC)
	word, ok := d.words[string(text)]
	if !ok {
		word = string(text)
		d.words[word] = word
	}
	return word
}

// bool also accepts an integer, as LLVM writes some flags so, and either in a string.
func (d *decoder) bool() bool {
	switch msgp.NextType(d.rest) {
	case msgp.BoolType:
		return next(d, msgp.ReadBoolBytes)
	case msgp.StrType:
		word := d.word()
		return word == "true" || word == "1"
	default:
		return d.uint32() != 0
	}
}

func (d *decoder) atArray() bool { return msgp.NextType(d.rest) == msgp.ArrayType }

func (d *decoder) skip() {
	if d.err == nil {
		d.rest, d.err = msgp.Skip(d.rest)
	}
}

// fields calls field with each key of a map; field consumes the value.
func (d *decoder) fields(field func(key []byte)) {
	for n := next(d, msgp.ReadMapHeaderBytes); n > 0 && d.err == nil; n-- {
		key := next(d, msgp.ReadStringZC)
		if d.err != nil {
			return
		}
		if field(key); d.err != nil {
			d.err = fmt.Errorf("%.100s: %w", key, d.err)
		}
	}
}

// elements calls element for each item of an array; element consumes the item.
func (d *decoder) elements(element func()) {
	for n := next(d, msgp.ReadArrayHeaderBytes); n > 0 && d.err == nil; n-- {
		element()
	}
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// triple reads a number for each axis.
func (d *decoder) triple() (values [3]uint32) {
	if n := next(d, msgp.ReadArrayHeaderBytes); uint64(n) != uint64(len(values)) {
		d.fail(fmt.Errorf("found %d numbers, expected %d", n, len(values)))
	}
	for i := range values {
		values[i] = d.uint32()
	}
	return values
}
