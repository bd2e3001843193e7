package isa

import (
	"errors"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// tile is the argument of a transposing load. Each group of as many lanes as the tile has
// columns loads one tile, row after row. Then each lane of the group is given one column.
type tile struct{ rows, columns, bits int }

var tileShapes = map[string]tile{
	"4x16xb16": {4, 16, 16}, "8x16xb8": {8, 16, 8}, "16x16xb6": {16, 16, 6}, "16x16xb4": {16, 16, 4},
	"8x8xb16": {8, 8, 16}, "8x8xb8": {8, 8, 8},
}

// registers is how many of them hold a column.
func (t tile) registers() int { return t.rows * t.bits / 32 }

var errPartialTranspose = errors.New("a transposing load needs all lanes active")

// transposingLoad compiles ds_read_tr and global_load_tr.
func (c *compiler) transposingLoad(in *decode.Inst, at addressing) step {
	shape := argument(c, in, tileShapes)
	t := spareTransfer(access.Read, 4*uint64(shape.registers()))
	t.scope = c.scope(access.Read, in)
	load, dst := at(in, t), in.Dst
	// global_load_tr loads the same tiles in a wave of 64 lanes as in one of 32. The
	// upper 32 lanes load nothing, and take the second half of each column.
	loading := choose(in.Format == decode.GLOBAL, 32, c.lanes)
	perLane := shape.registers() * loading / c.lanes
	return func(w *wave) {
		switch w.exec() {
		case 0:
			return
		case w.AllLanes:
		default:
			w.failIllegal(errPartialTranspose)
		}
		w.setMask(decode.Exec, lowLanes(loading))
		load(w)
		w.setMask(decode.Exec, w.AllLanes)
		for lane := range loading {
			column := shape.column(w, lane)
			for n, x := range column[:shape.registers()] {
				w.reg(dst + decode.Operand(n%perLane))[lane+n/perLane*loading] = x
			}
		}
	}
}

// column gathers a lane's column from what its group has loaded into the spare registers.
func (t tile) column(w *wave, lane int) (column dwords) {
	first := lane &^ (t.columns - 1)
	for row := range t.rows {
		element := row*t.columns + lane - first
		loaded := w.dwordsAt(vectorSpare, first+element/t.rows)
		column.put(row*t.bits, loaded.get(element%t.rows*t.bits, t.bits))
	}
	return column
}
