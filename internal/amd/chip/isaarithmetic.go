package chip

// ArithmeticTraits say how vector instructions of one name differ in their results.
type ArithmeticTraits struct {
	// KeepsOtherHalf is set if every 16-bit result leaves the other half of its register
	// unchanged. Otherwise those instructions clear it that date from gfx8.
	KeepsOtherHalf bool
	// FP8 is the family of the 8-bit floating-point formats.
	FP8 FP8Family
	// SaturatesInfiniteFP8 is set if FP16_OVFL makes a conversion to 8 bits saturate an infinity
	// too. Otherwise it saturates only finite values.
	SaturatesInfiniteFP8 bool
}

// FP8Family says what the bits of an instruction's fp8 and bf8 operands mean. The
// instructions have the same names in every family.
type FP8Family uint8

// The families.
const (
	NoFP8 FP8Family = iota
	FNUZ            // E4M3FNUZ and E5M2FNUZ, which have no infinity and no negative zero
	OCP             // E4M3FN and E5M2, of the Open Compute Project
)

var (
	cdna2Arithmetic = ArithmeticTraits{}
	cdna3Arithmetic = ArithmeticTraits{FP8: FNUZ, SaturatesInfiniteFP8: true}
	cdna4Arithmetic = ArithmeticTraits{FP8: OCP, SaturatesInfiniteFP8: true}
	rdna2Arithmetic = ArithmeticTraits{KeepsOtherHalf: true}
	rdna3Arithmetic = ArithmeticTraits{KeepsOtherHalf: true}
	rdna4Arithmetic = ArithmeticTraits{KeepsOtherHalf: true, FP8: OCP}
)
