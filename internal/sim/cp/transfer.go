package cp

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/internal/base/raw"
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
		return view.Explain(t.run(c))
	}
	order := e.history.Launch(e.next, true, coherence.System)
	e.history.Begin()
	if err := t.run(c); err != nil {
		e.history.Abort()
		return view.Explain(err)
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

// source is where a transfer's bytes come from. Its functions get the offset into the transfer.
type source struct {
	// zeros reports whether size bytes are all zero.
	zeros func(offset, size uint64) bool
	// read fills the start of piece, and returns how much.
	read func(offset uint64, piece []byte) (int, error)
}

func (t transfer) write(dst, size uint64, from source) error {
	t.footprint.Writes = t.gpu.spans(t.footprint.Writes, t.view, dst, size)
	t.gpu.system.Ledger.DMA.Written.Add(remoteBytes(t.view, dst, dst+size))
	t.gpu.system.Unwritten.Snapshot().Write(dst, dst+size)
	for done := uint64(0); done < size; {
		if t.ctx.Err() != nil {
			return context.Cause(t.ctx)
		}
		if n := t.view.ClearFresh(dst+done, size-done, func(n uint64) bool { return from.zeros(done, n) }); n > 0 {
			done += n
			continue
		}
		piece, err := t.view.Prefix(dst+done, min(size-done, pieceSize), access.PermWrite)
		if err != nil {
			return writeError{err}
		}
		n, err := from.read(done, piece)
		if err != nil {
			return err
		}
		done += uint64(n)
	}
	return nil
}

func (t transfer) copy(dst, src, size uint64) error {
	t.footprint.Reads = t.gpu.spans(t.footprint.Reads, t.view, src, size)
	t.gpu.system.Ledger.DMA.Read.Add(remoteBytes(t.view, src, src+size))
	return t.write(dst, size, source{
		zeros: func(offset, size uint64) bool {
			data, _ := t.view.Prefix(src+offset, size, access.PermRead) // read reports the fault.
			return uint64(len(data)) == size && data[0] == 0 && bytes.Equal(data[1:], data[:size-1])
		},
		read: func(offset uint64, piece []byte) (int, error) {
			data, err := t.view.Prefix(src+offset, uint64(len(piece)), access.PermRead)
			return copy(piece, data), err
		},
	})
}

func (t transfer) fill(dst uint64, pattern uint32, size uint64) error {
	return t.write(dst, size, source{
		zeros: func(_, _ uint64) bool { return pattern == 0 },
		read: func(_ uint64, piece []byte) (int, error) {
			binary.LittleEndian.PutUint32(piece, pattern)
			raw.Repeat(piece, 4)
			return len(piece), nil
		},
	})
}

// rectFormat holds the masks and the shift of the fields in a rectangle copy.
type rectFormat struct{ xyMask, zMask, sliceMask, pitchShift uint32 }

var (
	narrowRect = rectFormat{xyMask: 1<<14 - 1, zMask: 1<<11 - 1, sliceMask: 1<<28 - 1, pitchShift: 13}
	wideRect   = rectFormat{xyMask: 1<<16 - 1, zMask: 1<<14 - 1, sliceMask: 1<<32 - 1, pitchShift: 16}
)

// copyRect copies a box of elements. Pitches and extents are stored less one.
func (t transfer) copyRect(c *sdmaCommand) error {
	f := narrowRect
	if t.gpu.Chip.WideDMARect {
		f = wideRect
	}
	elementShift := c[0] >> 29
	// row returns the address of a row of the side whose five words start at i.
	row := func(i int, y, z uint32) uint64 {
		x, y, z := c[i+2]&f.xyMask, y+c[i+2]>>16&f.xyMask, z+c[i+3]&f.zMask
		pitch, slice := uint64(c[i+3]>>f.pitchShift)+1, uint64(c[i+4]&f.sliceMask)+1
		return c.pair(i) + (uint64(x)+uint64(y)*pitch+uint64(z)*slice)<<elementShift
	}
	for z := range c[12]&f.zMask + 1 {
		for y := range c[11]>>16&f.xyMask + 1 {
			if err := t.copy(row(6, y, z), row(1, y, z), uint64(c[11]&f.xyMask+1)<<elementShift); err != nil {
				return err
			}
		}
	}
	return nil
}
