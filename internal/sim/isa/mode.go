package isa

import "github.com/gohal/gohal/internal/sim/isa/fp"

// mode is the MODE register. Halves share the settings of doubles.
type mode uint32

const (
	modeRounding      mode = 0x0f
	modeKeepInput32   mode = 1 << 4 // subnormals are not flushed
	modeKeepOutput32  mode = 1 << 5
	modeKeepInput64   mode = 1 << 6
	modeKeepOutput64  mode = 1 << 7
	modeKeep32             = modeKeepInput32 | modeKeepOutput32
	modeKeep               = modeKeep32 | modeKeepInput64 | modeKeepOutput64
	modeClampNaN      mode = 1 << 8
	modeIEEE          mode = 1 << 9
	modeSaturateHalf  mode = 1 << 23
	modeIndexRegister mode = 1 << 27
)

func (m mode) rounding(t valueType) fp.Rounding {
	if t != typeF32 {
		m >>= 2
	}
	return fp.Rounding(m & 3)
}

func (m mode) flushesInput(t valueType) bool {
	return t == typeF32 && m&modeKeepInput32 == 0 || (t == typeF16 || t == typeF64) && m&modeKeepInput64 == 0
}

func (m mode) flushesOutput(t valueType) bool { return (m >> 1).flushesInput(t) }

// altersInput reports whether a source of type t needs adjustInput.
func (m mode) altersInput(t valueType) bool {
	const faithful = modeKeepInput32 | modeKeepInput64 | modeIEEE
	return m&faithful != faithful && t.isFloat()
}

// adjustInput flushes subnormals, and outside IEEE mode makes every NaN quiet.
func adjustInput[T uint32 | uint64](values []T, t valueType, m mode) {
	if m.flushesInput(t) {
		flush(values, t.format())
	}
	if m&modeIEEE == 0 {
		f := t.format()
		for i, x := range values {
			if uint64(x)&(f.Sign()-1) > f.Exponent() {
				values[i] |= T(f.Quiet())
			}
		}
	}
}

func flush[T uint32 | uint64](values []T, f fp.Format) {
	exponent, sign := T(f.Exponent()), T(f.Sign())
	for i, x := range values {
		if x&exponent == 0 {
			values[i] = x & sign
		}
	}
}
