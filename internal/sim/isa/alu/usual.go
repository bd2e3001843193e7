package alu

// UsualMode returns the bits of the mode that can change an operation on these types, other than
// by a NaN or an output modifier. It also returns the values that compilers give those bits.
func UsualMode(types ...Type) (bits, values Mode) {
	const rounding32 Mode = 0x03
	bits = ModeIndexRegisters
	for _, t := range types {
		switch t {
		case F32:
			bits |= rounding32 | modeKeep32
		case F16, F64:
			bits |= modeRounding&^rounding32 | modeKeep64 | ModeSaturateHalf
		default:
		}
	}
	return bits, bits & (modeKeep32 | modeKeep64)
}
