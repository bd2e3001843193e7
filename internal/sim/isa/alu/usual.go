package alu

import "github.com/gohal/gohal/internal/sim/isa/alu/avx2"

// Unusual returns the parts of the mode that are not as compilers set them.
func (m Mode) Unusual() (parts avx2.Settings) {
	const rounding32 Mode = 0x03
	if m&(rounding32|modeKeep32) != modeKeep32 {
		parts |= avx2.Singles
	}
	if m&(modeRounding&^rounding32|modeKeep64|ModeSaturateHalf) != modeKeep64 {
		parts |= avx2.HalvesAndDoubles
	}
	if m&ModeIEEE == 0 {
		parts |= avx2.SignallingNaNs
	}
	return parts
}
