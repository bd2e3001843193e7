package chip

// MatrixTraits say how dot and matrix products of one name differ in their results.
type MatrixTraits struct {
	// DotAdder and MatrixAdder sum the products of floats that are narrower than 32 bits.
	DotAdder, MatrixAdder Adder
	// DotsAreOrdinary is set if the mode's flushing and the output modifiers apply to the sum of a
	// floating-point dot product, as they do to any other float.
	DotsAreOrdinary bool
	// MFMANegatesDoubles is set if the BLGP field of a 64-bit matrix instruction negates its operands.
	MFMANegatesDoubles bool
	// MFMASaturates is set if the mode's FP16_OVFL bit limits 32-bit results of matrix instructions.
	MFMASaturates bool
}

// Adder is a way to sum products. AMD's manuals do not say where a sum is rounded, so most
// of these were inferred from the results of real chips. Package sim/isa/matrix has the details.
type Adder uint8

// The adders.
const (
	SequentialAdder     Adder = iota // a fused multiply-add for each product
	PairwiseAdder                    // a tree of ordinary additions, with no subnormals
	TruncatingAdder                  // fixed point, with products cut toward zero
	OnesComplementAdder              // fixed point, negating a term by inverting its bits
	FlooringAdder                    // fixed point, with products rounded down
)

// Nobody has published results of gfx950's matrix unit, so it has gfx942's. Likewise the dot
// products of gfx942, gfx950 and gfx1030 follow the pseudocode of AMD's manuals.
var (
	cdna2Matrix = MatrixTraits{DotAdder: PairwiseAdder, MatrixAdder: PairwiseAdder, DotsAreOrdinary: true}
	cdna3Matrix = MatrixTraits{MatrixAdder: TruncatingAdder, DotsAreOrdinary: true, MFMANegatesDoubles: true, MFMASaturates: true}
	cdna4Matrix = cdna3Matrix
	rdna2Matrix = MatrixTraits{DotsAreOrdinary: true}
	rdna3Matrix = MatrixTraits{DotAdder: OnesComplementAdder, MatrixAdder: OnesComplementAdder}
	rdna4Matrix = MatrixTraits{DotAdder: FlooringAdder, MatrixAdder: FlooringAdder}
)
