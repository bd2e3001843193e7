package alu

import "github.com/gohal/gohal/internal/sim/isa/alu/avx2"

// Unusual returns the floats for which the mode is other than compilers set it. NaNs and output modifiers aside,
// operations on the others round to nearest, keep subnormals, and overflow to infinity.
func (m Mode) Unusual() (widths avx2.Widths) {
	const rounding32 Mode = 0x03
	if m&(rounding32|modeKeep32) != modeKeep32 {
		widths |= avx2.Singles
	}
	if m&(modeRounding&^rounding32|modeKeep64|ModeSaturateHalf) != modeKeep64 {
		widths |= avx2.HalvesAndDoubles
	}
	return widths
}
