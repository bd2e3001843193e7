package hostmem

import (
	"errors"
	"io"
)

// ReadAll is [io.ReadAll], with an error that matches [hal.ErrOutOfMemory] for more than the
// host can hold. It takes memory only as data arrives, and at the end twice its size.
func ReadAll(r io.Reader) ([]byte, error) {
	var parts [][]byte
	for size := 0; ; {
		part, err := Make[byte](min(max(size, 512), batch))
		if err != nil {
			return nil, err
		}
		n := 0
		for more := 0; n < len(part) && err == nil; n += more {
			more, err = r.Read(part[n:]) // io.ReadFull would take a reader's own ErrUnexpectedEOF for the end.
		}
		parts, size = append(parts, part[:n]), size+n
		if errors.Is(err, io.EOF) {
			return join(parts, size)
		} else if err != nil {
			return nil, err
		}
	}
}

func join(parts [][]byte, size int) ([]byte, error) {
	data, err := Make[byte](size)
	if err != nil {
		return nil, err
	}
	rest := data
	for _, part := range parts {
		rest = rest[copy(rest, part):]
	}
	return data, nil
}
