package weights

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/base/raw"
)

// source is an open file, with the size that it had then.
type source struct {
	name string
	file io.ReaderAt
	size int64
}

// ReadAt reads bytes that the file had when it was opened. So it never returns
// [io.EOF], which a caller would take for the end of a tensor.
func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return n, nil
	case err == nil || errors.Is(err, io.EOF):
		return n, input.Damaged("%q had %d bytes when it was opened, and now has no more than %d: %w",
			s.name, s.size, offset+int64(n), io.ErrUnexpectedEOF)
	case errors.Is(err, fs.ErrClosed):
		return n, fmt.Errorf("%q is %w", s.name, hal.ErrClosed)
	}
	return n, fmt.Errorf("read %q: %w", s.name, withoutPath(err))
}

func (s *source) reader() *io.SectionReader { return input.File(s, s.size) }

// require reports a short download, unless the file has the n bytes at offset.
func (s *source) require(offset, n uint64, what string) error {
	switch {
	case input.Within(offset, n, uint64(s.size)):
		return nil
	case !input.Within(offset, n, maxTotalBytes):
		return input.Damaged("%s is said to have %d bytes at offset %d, which no file could hold", what, n, offset)
	}
	return input.Damaged("the file is cut short (%w): it has %d bytes, and %d more are missing up to the end of %s; download it again",
		io.ErrUnexpectedEOF, s.size, offset+n-uint64(s.size), what)
}

// withoutPath drops the path that the os package puts in an error unquoted. It may
// come from a file, and hold control codes.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// splat is an endless repetition of a pattern.
type splat []byte

func (s splat) ReadAt(p []byte, offset int64) (int, error) {
	phase := offset % int64(len(s))
	n := copy(p, s[phase:])
	n += copy(p[n:], s[:phase])
	raw.Repeat(p, n)
	return len(p), nil
}
