package program

import (
	"fmt"
	"io"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program/internal/halmodule"
)

// Weights provides what IREE calls parameters. A *File of package
// [github.com/gohal/gohal/weights] is one, and others may implement it.
//
// A program can also write weights, if their provider has the method
//
//	Writer(key string) (io.WriterAt, error)
type Weights interface {
	// Reader returns the bytes of a key, or [hal.ErrNotFound].
	Reader(key string) (*io.SectionReader, error)
}

// Option adjusts [Load].
type Option func(*config) error

type config struct {
	halmodule.Config
	linked []executable.Source
}

// WithWeights provides the weights of a scope, which is mostly "model", and may be
// empty. [Inspect] lists what a program needs. If a scope is given several times, a
// key comes from the first that has it.
//
// Most programs read their weights while they load, but one may do so in any call.
// So keep w open as long as the program.
func WithWeights(scope string, w Weights) Option {
	return func(c *config) error {
		if w == nil {
			return fmt.Errorf("%w: the weights of scope %q are nil", hal.ErrInvalidArgument, scope)
		}
		c.Weights[scope] = append(c.Weights[scope], w)
		return nil
	}
}

// WithModule links another .vmfb, whose functions the program imports. Modules are
// linked in the order of their options, and each may import from those before it.
func WithModule(source executable.Source) Option {
	return func(c *config) error {
		c.linked = append(c.linked, source)
		return nil
	}
}

// WithTraceOutput says where the tensors that a program traces are printed, a line
// for each. The default is standard error.
func WithTraceOutput(w io.Writer) Option {
	return func(c *config) error {
		if w == nil {
			return fmt.Errorf("%w: the trace output is nil", hal.ErrInvalidArgument)
		}
		c.Trace = w
		return nil
	}
}
