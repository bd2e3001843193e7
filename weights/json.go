package weights

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// eachMember reads a JSON object, and calls member to read the value of each key.
// Unlike decoding into a map, it shows repeated keys and can stop at a limit.
func eachMember(d *json.Decoder, member func(key string) error) error {
	switch open, err := d.Token(); {
	case err != nil:
		return badJSON(err)
	case open == nil:
		return nil // null
	case open != json.Delim('{'):
		return input.Damaged("expected a JSON object before byte %d", d.InputOffset())
	}
	for d.More() {
		token, err := d.Token()
		if err != nil {
			return badJSON(err)
		}
		key, _ := token.(string)
		if err := input.Limit("the length of a name", uint64(len(key)), maxNameBytes); err != nil {
			return err
		}
		if err := member(key); err != nil {
			return err
		}
	}
	_, err := d.Token()
	return badJSON(err)
}

// expectEnd refuses anything but white space after a JSON text.
func expectEnd(d *json.Decoder) error {
	end := d.InputOffset()
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return input.Damaged("the JSON ends at byte %d, and more follows", end)
	}
	return nil
}

// badJSON turns a decoder's error, if any, into one of ours.
func badJSON(err error) error {
	switch {
	case err == nil, errors.Is(err, hal.ErrMalformed), errors.Is(err, hal.ErrOutOfRange):
		return err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return input.Damaged("the JSON is cut short: %w", io.ErrUnexpectedEOF)
	}
	return input.Damaged("in its JSON: %.200w", err)
}

// naturals is a shape or a pair of offsets. Unlike a []int, it refuses a long
// array before it allocates, and does not take null for zero.
type naturals []int

func (n *naturals) UnmarshalJSON(text []byte) error {
	list, isArray := bytes.CutPrefix(text, []byte("["))
	if !isArray {
		return input.Damaged("expected an array of numbers, found %.40q", text)
	}
	list = bytes.TrimSpace(bytes.TrimSuffix(list, []byte("]")))
	count := bytes.Count(list, []byte(",")) + 1
	if err := input.Limit("the number of axes", uint64(count), maxRank); err != nil {
		return err
	}
	*n = make(naturals, 0, count)
	if len(list) == 0 {
		return nil
	}
	for item := range bytes.SplitSeq(list, []byte(",")) {
		value, err := strconv.ParseUint(string(bytes.TrimSpace(item)), 10, strconv.IntSize-1)
		if err != nil {
			return input.Damaged("%.40q is no extent or offset", item)
		}
		*n = append(*n, int(value))
	}
	return nil
}
