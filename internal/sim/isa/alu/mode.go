package alu

import (
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// Mode is a wave's MODE register. 16-bit floats share the settings of 64-bit ones.
type Mode uint32

// The fields that only this package reads. A Keep bit keeps subnormals, which are otherwise flushed to zero.
const (
	modeRounding     Mode = 0x0f // two bits for 32-bit floats, then two for the others
	modeKeepInput32  Mode = 1 << 4
	modeKeepOutput32 Mode = 1 << 5
	modeKeepInput64  Mode = 1 << 6
	modeKeep32            = modeKeepInput32 | modeKeepOutput32
)

// The other fields.
const (
	ModeClampNaN       Mode = 1 << 8  // DX10_CLAMP: the clamp modifier turns a NaN into 0
	ModeIEEE           Mode = 1 << 9  // a signalling NaN is told from a quiet one
	ModeSaturateHalf   Mode = 1 << 23 // FP16_OVFL: a 16-bit overflow gives the largest finite value
	ModeIndexRegisters Mode = 1 << 27 // GPR_IDX_EN: M0 is added to the numbers of vector registers
)

// Rounding returns the direction in which results of type t are rounded.
func (m Mode) Rounding(t Type) floats.Rounding {
	if t != F32 {
		m >>= 2
	}
	return floats.Rounding(m & 3)
}

func (m Mode) flushesInput(t Type) bool {
	return t == F32 && m&modeKeepInput32 == 0 || (t == F16 || t == F64) && m&modeKeepInput64 == 0
}

// FlushesOutput reports whether subnormal results of type t become zero.
func (m Mode) FlushesOutput(t Type) bool {
	return (m >> 1).flushesInput(t) // each output bit follows its input bit
}

// AltersInput reports whether a source of type t needs [AdjustInput].
func (m Mode) AltersInput(t Type) bool {
	const unaltered = modeKeepInput32 | modeKeepInput64 | ModeIEEE
	return m&unaltered != unaltered && t.IsFloat()
}

// AdjustInput flushes subnormals, and outside IEEE mode makes every NaN quiet.
func AdjustInput[T uint32 | uint64](values []T, t Type, m Mode) {
	if m.flushesInput(t) {
		fp.Flush(values, t.Format())
	}
	if m&ModeIEEE == 0 {
		f := t.Format()
		for i, x := range values {
			if uint64(x)&(f.Sign()-1) > f.Exponent() {
				values[i] |= T(f.Quiet())
			}
		}
	}
}
