package isa

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// laneMap returns the lanes from which an instruction with a DPP word takes its first source.
func (c *compiler) laneMap(in *decode.Inst) *laneMap {
	dpp := in.DPP
	m := newLaneMap(func(lane int) int {
		if dpp.Eight {
			return lane&^7 | int(field(dpp.Control, 3*uint(lane&7), 3))
		}
		return c.dppSource(dpp.Control, lane)
	})
	m.zeroInvalid, m.fetchInactive, m.writable = dpp.ZeroInvalid, dpp.FetchInactive, 0
	for i := range maxLanes {
		m.writable |= bit(has(uint64(dpp.RowMask), i/rowLanes) && has(uint64(dpp.BankMask), i/4%4)) << i
	}
	return &m
}

func (c *compiler) dppSource(control uint32, lane int) int {
	row, column, n := lane&^(rowLanes-1), lane%rowLanes, int(control&0xf)
	switch group := control &^ 0xf; {
	case control < 0x100: // quad_perm
		return quadSource(control, lane)
	case group == 0x100: // row_shl
		return choose(column+n < rowLanes, lane+n, noLane)
	case group == 0x110: // row_shr
		return choose(column >= n, lane-n, noLane)
	case group == 0x120: // row_ror
		return row | (column-n)&(rowLanes-1)
	case control == 0x140: // row_mirror
		return lane ^ 15
	case control == 0x141: // row_half_mirror
		return lane ^ 7
	case group == 0x150: // row_newbcast, row_share
		return row | n
	case group == 0x160 && !c.isa.DPPAcrossRows: // row_xmask
		return lane ^ n
	}
	if from, ok := crossRowSource(control, lane); ok && c.isa.DPPAcrossRows {
		return from
	}
	c.refuse(fmt.Errorf("DPP control %#x: %w", control, errOperand))
	return noLane
}

func quadSource(control uint32, lane int) int {
	return lane&^3 | int(field(control, 2*uint(lane&3), 2))
}

func crossRowSource(control uint32, lane int) (int, bool) {
	switch control {
	case 0x130: // wave_shl
		return choose(lane < maxLanes-1, lane+1, noLane), true
	case 0x134: // wave_rol
		return (lane + 1) % maxLanes, true
	case 0x138: // wave_shr
		return lane - 1, true
	case 0x13c: // wave_ror
		return (lane + maxLanes - 1) % maxLanes, true
	case 0x142: // row_bcast:15
		return lane&^15 - 1, true
	case 0x143: // row_bcast:31
		return lane&^31 - 1, true
	}
	return noLane, false
}
