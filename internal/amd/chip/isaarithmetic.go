package chip

// ArithmeticTraits say how vector instructions of one name differ in their results.
type ArithmeticTraits struct {
	// KeepsOtherHalf is set if every 16-bit result leaves the other half of its register
	// unchanged. Otherwise those instructions clear it that date from gfx8.
	KeepsOtherHalf bool
	// PackedFMACRepeatsConstant is set if v_pk_fmac_f16 reads an inline constant in both halves.
	PackedFMACRepeatsConstant bool
	// AlignSelectsByte is set if op_sel picks the byte that holds the distance of v_alignbit
	// and v_alignbyte. Otherwise it picks a half.
	AlignSelectsByte bool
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
	cdna2Arithmetic = ArithmeticTraits{AlignSelectsByte: true}
	cdna3Arithmetic = ArithmeticTraits{AlignSelectsByte: true, FP8: FNUZ, SaturatesInfiniteFP8: true}
	cdna4Arithmetic = ArithmeticTraits{AlignSelectsByte: true, FP8: OCP, SaturatesInfiniteFP8: true}
	rdna2Arithmetic = ArithmeticTraits{KeepsOtherHalf: true, AlignSelectsByte: true}
	rdna3Arithmetic = ArithmeticTraits{KeepsOtherHalf: true, PackedFMACRepeatsConstant: true}
	rdna4Arithmetic = ArithmeticTraits{KeepsOtherHalf: true, PackedFMACRepeatsConstant: true, FP8: OCP}
)
