package cp

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/gpumem"
)

// pieceSize is how much a transfer moves before it looks whether it should stop.
const pieceSize = 1 << 20

// countMask is the width of a transfer's byte count, which is stored less one.
const countMask = 1<<30 - 1

// transfer is a copy or fill under way.
type transfer struct {
	ctx       context.Context
	gpu       *GPU
	view      *gpumem.View
	footprint *coherence.Footprint
}

// transfer runs a copy or a fill. For the memory model it has system-scope fences and a signal of its own.
func (e *sdmaEngine) transfer(c *sdmaCommand) error {
	ctx, view := e.gpu.Space.Open(e.ctx)
	defer view.Close()
	e.footprint.Reset()
	t := transfer{ctx, e.gpu, view, &e.footprint}
	if e.history == nil {
		return t.run(c)
	}
	order := e.history.Launch(e.next, true, coherence.System)
	e.history.Begin(&order)
	if err := t.run(c); err != nil {
		e.history.Abort()
		return err
	}
	if err := e.history.End(&order, "DMA", &e.footprint); err != nil {
		return err
	}
	e.history.Complete(&order, coherence.System, true)
	return nil
}

func (t transfer) run(c *sdmaCommand) error {
	switch uint16(c[0]) {
	case sdmaCopy:
		return t.copy(c.pair(5), c.pair(3), uint64(c[1]&countMask)+1)
	case sdmaCopyRect:
		return t.copyRect(c)
	}
	const wordFill = 2
	if c[0]>>30 != wordFill || c[1]%4 != 0 {
		return fmt.Errorf("the virtual GPU has no SDMA fill %#08x at %#x, only of aligned words", c[0], c.pair(1))
	}
	return t.fill(c.pair(1), c[3], uint64(c[4]&countMask&^3)+4)
}

// write calls produce, which returns how much it filled, with successive pieces of a destination.
func (t transfer) write(dst, size uint64, produce func(piece []byte) (int, error)) error {
	t.footprint.Writes = t.gpu.spans(t.footprint.Writes, t.view, dst, size)
	for size > 0 {
		if t.ctx.Err() != nil {
			return context.Cause(t.ctx)
		}
		piece, err := t.view.Prefix(dst, min(size, pieceSize), access.PermWrite)
		if err != nil {
			return writeError{err}
		}
		n, err := produce(piece)
		if err != nil {
			return err
		}
		dst, size = dst+uint64(n), size-uint64(n)
	}
	return nil
}

func (t transfer) copy(dst, src, size uint64) error {
	t.footprint.Reads = t.gpu.spans(t.footprint.Reads, t.view, src, size)
	return t.write(dst, size, func(piece []byte) (int, error) {
		from, err := t.view.Prefix(src, uint64(len(piece)), access.PermRead)
		src += uint64(len(from))
		return copy(piece, from), err
	})
}

func (t transfer) fill(dst uint64, pattern uint32, size uint64) error {
	return t.write(dst, size, func(piece []byte) (int, error) {
		binary.LittleEndian.PutUint32(piece, pattern)
		for n := 4; n < len(piece); n *= 2 {
			copy(piece[n:], piece[:n])
		}
		return len(piece), nil
	})
}

// copyRect copies a box of elements. Pitches and extents are stored less one.
func (t transfer) copyRect(c *sdmaCommand) error {
	const xyMask, zMask, sliceMask, pitchShift = 1<<14 - 1, 1<<11 - 1, 1<<28 - 1, 13
	elementShift := c[0] >> 29
	// row returns the address of a row of the side whose five words start at i.
	row := func(i int, y, z uint32) uint64 {
		x, y, z := c[i+2]&xyMask, y+c[i+2]>>16&xyMask, z+c[i+3]&zMask
		pitch, slice := uint64(c[i+3]>>pitchShift)+1, uint64(c[i+4]&sliceMask)+1
		return c.pair(i) + (uint64(x)+uint64(y)*pitch+uint64(z)*slice)<<elementShift
	}
	for z := range c[12]&zMask + 1 {
		for y := range c[11]>>16&xyMask + 1 {
			if err := t.copy(row(6, y, z), row(1, y, z), uint64(c[11]&xyMask+1)<<elementShift); err != nil {
				return err
			}
		}
	}
	return nil
}
