package alu

import (
	"github.com/gohal/gohal/internal/base/floats"
)

// Mode is a wave's MODE register. 16-bit floats share the settings of 64-bit ones.
type Mode uint32

// The fields that only this package reads. A Keep bit keeps subnormals, which are otherwise flushed to zero.
const (
	modeRounding     Mode = 0x0f // two bits for 32-bit floats, then two for the others
	modeKeepInput32  Mode = 1 << 4
	modeKeepOutput32 Mode = 1 << 5
	modeKeepInput64  Mode = 1 << 6
	modeKeepOutput64 Mode = 1 << 7
	modeKeep32            = modeKeepInput32 | modeKeepOutput32
	modeKeep64            = modeKeepInput64 | modeKeepOutput64
	modeKeepInputs        = modeKeepInput32 | modeKeepInput64
)

// The other fields.
const (
	ModeClampNaN       Mode = 1 << 8  // DX10_CLAMP: the clamp modifier turns a NaN into 0
	ModeIEEE           Mode = 1 << 9  // a minimum or maximum does not ignore a signalling NaN
	ModeSaturateHalf   Mode = 1 << 23 // FP16_OVFL: a float of 16 or 8 bits overflows to its largest finite value
	ModeIndexRegisters Mode = 1 << 27 // GPR_IDX_EN: M0 is added to the numbers of vector registers
)

// These bits come from the operation, in [Op.EffectiveMode]. In the register they enable traps.
const (
	modeNeverFlushOutput Mode = 1 << 12
	modeAlwaysScale      Mode = 1 << 13 // the output modifier applies in every mode
	modeOfOperation           = modeNeverFlushOutput | modeAlwaysScale
)

// Rounding returns the direction in which results of type t are rounded.
func (m Mode) Rounding(t Type) floats.Rounding {
	if t != F32 {
		m >>= 2
	}
	return floats.Rounding(m & 3)
}

// FlushesInput reports whether subnormal sources of type t are read as zero.
func (m Mode) FlushesInput(t Type) bool {
	return t == F32 && m&modeKeepInput32 == 0 || (t == F16 || t == F64) && m&modeKeepInput64 == 0
}

// FlushesOutput reports whether subnormal results of type t become zero.
func (m Mode) FlushesOutput(t Type) bool { return !m.keepsOutput(t) && m&modeNeverFlushOutput == 0 }

func (m Mode) keepsOutput(t Type) bool {
	if t == Halves {
		t = F16
	}
	return !(m >> 1).FlushesInput(t) // each output bit follows its input bit
}

// scalesOutput reports whether the output modifier has any effect on results of type t.
func (m Mode) scalesOutput(t Type) bool {
	return m&modeAlwaysScale != 0 || m&ModeIEEE == 0 && !m.keepsOutput(t)
}

// saturates reports whether the mode keeps a finite result finite in the format f.
func (m Mode) saturates(f floats.Format) bool { return m&ModeSaturateHalf != 0 && f.Bits() <= 16 }
