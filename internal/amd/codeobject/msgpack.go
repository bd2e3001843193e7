package codeobject

import (
	"fmt"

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

func (d *decoder) uint32() uint32 { return next(d, msgp.ReadUint32Bytes) }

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

// bool also accepts an integer, as LLVM writes some flags so.
func (d *decoder) bool() bool {
	if msgp.NextType(d.rest) == msgp.BoolType {
		return next(d, msgp.ReadBoolBytes)
	}
	return d.uint32() != 0
}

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

// uint32s fills values from an array of just that length.
func (d *decoder) uint32s(values []uint32) {
	if n := next(d, msgp.ReadArrayHeaderBytes); uint64(n) != uint64(len(values)) {
		d.fail(fmt.Errorf("found %d numbers, expected %d", n, len(values)))
	}
	for i := range values {
		values[i] = d.uint32()
	}
}
