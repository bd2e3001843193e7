package chip

// MatrixTraits say how dot and matrix products of one name differ in their results.
type MatrixTraits struct {
	// MFMAFlushesHalves is set if a matrix instruction reads 16-bit subnormals as zero.
	MFMAFlushesHalves bool
	// MFMANegatesDoubles is set if the BLGP field of a 64-bit matrix instruction negates its operands.
	MFMANegatesDoubles bool
}

var (
	cdna2Matrix = MatrixTraits{MFMAFlushesHalves: true}
	cdna3Matrix = MatrixTraits{MFMANegatesDoubles: true}
	cdna4Matrix = MatrixTraits{MFMANegatesDoubles: true}
	rdna2Matrix = MatrixTraits{}
	rdna3Matrix = MatrixTraits{}
	rdna4Matrix = MatrixTraits{}
)
