// Package command describes work for a device: the grids and arguments of
// dispatches, and lists of commands that are recorded once and replayed.
//
// Code that issues commands to an [Encoder] can be given a stream, where they
// execute at once, or a [Recorder]. A stream runs its commands one after another. A
// list does so only if it was made by a device's Capture, or with [Options.InOrder].
// In any other, a command may overlap the one whose result it reads, unless there is
// a barrier between them.
package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/seal"
)

// Encoder takes commands. Streams and recorders implement it; it may gain
// methods, so other implementations should embed one.
//
// A command covers whole buffers: pass subspans for parts. Arguments are
// checked and copied during the call, and a command that is refused has no effect.
//
// An Encoder promises no order but that of Barrier. Code that leaves barriers out is
// right only on a stream, and on a recorder with [Options.InOrder].
type Encoder interface {
	// Fill repeats a pattern over target, whose address and length must be
	// multiples of the pattern's size.
	Fill(ctx context.Context, target *buffer.Buffer, pattern Pattern) error
	// Update writes data to the start of target.
	Update(ctx context.Context, target *buffer.Buffer, data []byte) error
	// Copy copies source to target. They have one length and do not overlap.
	Copy(ctx context.Context, target, source *buffer.Buffer) error
	// CopyRect copies rows from the start of source to the start of target.
	CopyRect(ctx context.Context, target, source *buffer.Buffer, rect Rect) error
	// Dispatch runs a kernel over a grid, with arguments in the kernel's order.
	Dispatch(ctx context.Context, function *executable.Function, grid Grid, args ...Arg) error
	// Barrier makes later commands start after earlier ones have ended, and
	// see what they wrote.
	Barrier(ctx context.Context) error
	// PushGroup opens a named group of commands, which profiles show.
	PushGroup(name string) error
	// PopGroup closes the innermost group.
	PopGroup() error
}

// Group runs issue within a debug group of e.
func Group(e Encoder, name string, issue func() error) error {
	if e == nil || issue == nil {
		return fmt.Errorf("group %q: %w: the encoder or the function is nil", name, hal.ErrInvalidArgument)
	}
	if err := e.PushGroup(name); err != nil {
		return err
	}
	return errors.Join(issue(), e.PopGroup())
}

// Rect is the shape of a two-dimensional copy.
type Rect = hal.Rect

// Pattern is the value of a fill. Its zero value is a zero byte.
type Pattern seal.Of[encode.Pattern]

// Repeat returns the pattern of v's bytes.
func Repeat[T ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~float32](v T) Pattern {
	size, bits, _ := raw.Words(v)
	return seal.New[Pattern](encode.Pattern{Bits: uint32(bits), Size: uint8(size)})
}
