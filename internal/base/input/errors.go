// Package input holds what the parsers of untrusted files share: reads that
// check their bounds, and the three ways of refusing a file.
package input

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
)

// Damaged reports a file that breaks the rules of its own format, unless the error that
// format wraps turns out to be a failure to read it, or a lack of memory.
func Damaged(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if _, failed := errors.AsType[readError](err); failed || errors.Is(err, hal.ErrOutOfMemory) {
		return err
	}
	return fmt.Errorf("%w: %w", hal.ErrMalformed, err)
}

// Unsupported reports a file that may be sound, but is of a kind that cannot be loaded.
func Unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %w", hal.ErrUnsupported, fmt.Errorf(format, args...))
}

// Limit refuses a size or a count above its limit.
func Limit(what string, n, limit uint64) error {
	if n <= limit {
		return nil
	}
	return fmt.Errorf("%w: %s is %d, over the limit of %d", hal.ErrOutOfRange, what, n, limit)
}
