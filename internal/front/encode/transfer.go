package encode

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Pattern is a fill's value, of Size bytes.
type Pattern struct {
	Bits uint32
	Size uint8
}

// Fill builds a fill.
func (b *Builder) Fill(target *core.Buffer, p Pattern) error {
	span, err := b.Span(target, Write|Exact)
	switch {
	case err != nil:
		return failed("fill", err)
	case p.Size == 0:
		p.Size = 1
	case span.Length%int64(p.Size) != 0:
		return fmt.Errorf("fill: %w: %d bytes are no whole number of %d-byte patterns", hal.ErrInvalidArgument, span.Length, p.Size)
	}
	c := &b.Command
	b.useAs(&c.Target, span, Write|Exact)
	c.Pattern, c.PatternSize = p.Bits, p.Size
	for size := p.Size; size < 4; size *= 2 {
		c.Pattern |= c.Pattern << (8 * size)
	}
	b.setOp(hal.OpFill, span.Length)
	return failed("fill", b.align(p.Size))
}

func (b *Builder) setOp(op hal.Op, length int64) {
	if length > 0 {
		b.Command.Op = op
	}
}

// Prefix returns the first length bytes of buf, checked for a transfer from or to the host.
func (b *Builder) Prefix(buf *core.Buffer, length int, mode Mode) (core.Span, error) {
	span, err := b.Span(buf, mode&^Exact)
	if err != nil {
		return span, err
	}
	if span, err = span.Sub(0, int64(length)); err != nil || span.Memory.Pages == nil {
		return span, err
	}
	return span, span.Memory.Pages.Check(span.Offset, span.Length, mode&Write != 0)
}

// Update builds an update of a checked span with as many bytes, at most
// [hal.MaxUpdateBytes].
func (b *Builder) Update(target core.Span, data []byte) {
	b.useAs(&b.Command.Target, target, Write|Exact)
	b.Command.Data = append(b.Command.Data, data...)
	b.setOp(hal.OpUpdate, target.Length)
}

// Copy builds a copy.
func (b *Builder) Copy(target, source *core.Buffer) error {
	to, from, err := b.pair(target, source, Exact)
	if err != nil {
		return failed("copy", err)
	}
	if to.Length != from.Length {
		return fmt.Errorf("copy: %w: the target has %d bytes and the source %d; take a subspan",
			hal.ErrInvalidArgument, to.Length, from.Length)
	}
	b.CopySpans(to, from)
	return failed("copy", b.checkNoAlias(b.Accesses))
}

// CopySpans builds a copy between checked spans of one length.
func (b *Builder) CopySpans(to, from core.Span) {
	b.useAs(&b.Command.Target, to, Write|Exact|NoAlias)
	b.useAs(&b.Command.Source, from, Exact)
	b.setOp(hal.OpCopy, to.Length)
}

func (b *Builder) pair(target, source *core.Buffer, mode Mode) (to, from core.Span, err error) {
	if to, err = b.Span(target, mode|Write); err != nil {
		return to, from, failed("target", err)
	}
	from, err = b.Span(source, mode)
	return to, from, failed("source", err)
}

// CopyRect builds a two-dimensional copy.
func (b *Builder) CopyRect(target, source *core.Buffer, r hal.Rect) error {
	to, from, err := b.pair(target, source, 0)
	if err != nil {
		return failed("copy-rect", err)
	}
	if r.Width < 0 || r.Rows < 0 || r.TargetPitch < r.Width || r.SourcePitch < r.Width {
		return fmt.Errorf("copy-rect: %w: %+v; nothing may be negative, and no pitch less than the width", hal.ErrInvalidArgument, r)
	}
	if r.Width == 0 || r.Rows == 0 {
		return nil
	}
	if to, err = rows(to, r, r.TargetPitch, true); err != nil {
		return failed("copy-rect: target", err)
	}
	if from, err = rows(from, r, r.SourcePitch, false); err != nil {
		return failed("copy-rect: source", err)
	}
	mode := Write | NoAlias
	if interleaved(to, from, r) {
		mode = Write
	}
	c := &b.Command
	c.Op, c.Rect = hal.OpCopyRect, r
	b.useAs(&c.Target, to, mode|exactIfDense(to, r))
	b.useAs(&c.Source, from, exactIfDense(from, r))
	return failed("copy-rect", b.checkNoAlias(b.Accesses))
}

// exactIfDense returns [Exact] if the rows leave no gaps in s.
func exactIfDense(s core.Span, r hal.Rect) Mode {
	if s.Length == r.Width*r.Rows {
		return Exact
	}
	return 0
}

// rows cuts s off after the last byte of the last row.
func rows(s core.Span, r hal.Rect, pitch int64, write bool) (core.Span, error) {
	if r.Width > s.Length || r.Rows-1 > (s.Length-r.Width)/pitch {
		return s, fmt.Errorf("%w: %d rows of %d bytes, %d apart, in a buffer of %d bytes", hal.ErrOutOfRange, r.Rows, r.Width, pitch, s.Length)
	}
	s = s.Part(0, (r.Rows-1)*pitch+r.Width)
	if s.Memory.Pages != nil {
		return s, s.Memory.Pages.Check(s.Offset, s.Length, write)
	}
	return s, nil
}

// interleaved reports whether the two sides are different columns of one matrix. Their
// spans then overlap, but their rows do not.
func interleaved(to, from core.Span, r hal.Rect) bool {
	if to.Memory != from.Memory || r.TargetPitch != r.SourcePitch {
		return false
	}
	shift := max(to.Offset-from.Offset, from.Offset-to.Offset) % r.TargetPitch
	return shift >= r.Width && r.TargetPitch-shift >= r.Width
}
