package local

import (
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/hal"
)

// pieceBytes is enough of a transfer to be worth another core.
const pieceBytes = 512 << 10

// transfer is the memory of a fill, an update or a copy.
type transfer struct {
	target, source []byte
	// extent is the bytes to move, or a rectangle's rows, and piece how many
	// of them make a unit.
	extent, piece int64
}

// prepare returns the number of units.
func (t *transfer) prepare(c *hal.Command, m *memory, table []hal.Range) (units uint64, err error) {
	if t.target, err = m.bytes(c.Target, table); err != nil {
		return 0, err
	}
	t.extent, t.piece = int64(len(t.target)), pieceBytes
	switch c.Op {
	case hal.OpFill:
	case hal.OpUpdate:
		t.source = c.Data
	case hal.OpCopyRect:
		t.extent, t.piece = c.Rect.Rows, max(1, pieceBytes/max(1, c.Rect.Width))
		fallthrough
	case hal.OpCopy:
		t.source, err = m.bytes(c.Source, table)
	default:
		err = fmt.Errorf("%w operation", hal.ErrUnsupported)
	}
	return uint64((t.extent + t.piece - 1) / t.piece), err
}

func (t *transfer) run(c *hal.Command, firstUnit, endUnit uint64) {
	from, to := int64(firstUnit)*t.piece, min(int64(endUnit)*t.piece, t.extent)
	switch c.Op {
	case hal.OpFill:
		fill(t.target[from:to], c.Pattern)
	case hal.OpCopyRect:
		for row, r := from, c.Rect; row < to; row++ {
			copy(t.target[row*r.TargetPitch:][:r.Width], t.source[row*r.SourcePitch:][:r.Width])
		}
	default:
		copy(t.target[from:to], t.source[from:to])
	}
}

func fill(target []byte, pattern uint32) {
	if pattern == 0 {
		clear(target)
		return
	}
	// The filled part doubles while it still fits the first cache, and is then repeated.
	const maxRun = 8 << 10
	var word [4]byte
	binary.LittleEndian.PutUint32(word[:], pattern)
	for done := copy(target, word[:]); done < len(target); {
		done += copy(target[done:], target[:min(done, maxRun)])
	}
}
