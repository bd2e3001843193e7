package optable

// Attribute says how an instruction differs from the plain form of its operation.
type Attribute uint64

// The attributes.
const (
	// Where the operands are.

	Accumulates   Attribute = 1 << iota // the destination is also the third source
	LiteralFactor                       // a literal is the second source
	LiteralAddend                       // a literal is the third source
	LiteralSource                       // a literal is the only source
	Message                             // the source field is the number of a message
	WritesMask                          // it also writes a lane mask, such as a carry
	ScalarResult                        // a vector instruction writes a scalar register
	FromAcc                             // the source is an accumulation register
	ToAcc                               // the destination is one

	// Arithmetic.

	SetsExec       // the result also goes to EXEC
	SavesExec      // the result goes to EXEC, and the old EXEC to the destination
	Unsigned       // the 16-bit immediate is extended with zeros
	Packed         // it computes two results, from halves or from pairs of registers
	KeepsOtherHalf // a 16-bit result leaves the rest of its register, on any chip
	Transcendental // a slower unit computes it
	OneLane        // a vector operation computes one value from scalar operands, whatever EXEC is

	// The operation convert(count,to,from).

	Interleaved        // the values come from two sources in turn
	Scaled             // the last source holds a scale
	Stochastic         // a source holds random bits to round with
	ReversedByteSelect // the two bits that select a byte are swapped

	// Moves between lanes and registers.

	OtherRow            // each lane picks from the neighbouring row, not from its own
	FetchInactive       // it also reads inactive lanes
	RelativeSource      // M0 is added to the number of the source register
	RelativeDestination // M0 is added to that of the destination
	TwoIndices          // M0's low half serves the source, and its high half the destination

	// Matrix products.

	MFMA       // it has a matrix instruction's controls in place of modifiers
	Sparse     // the third source holds the positions of A's elements
	Replicated // each group of 16 lanes has its own copy of A and B

	// Memory.

	LowHalf       // the value is in the low half of a register
	HighHalf      // it is in the high half
	ToLDS         // a load writes to LDS
	Returns       // an atomic operation on LDS returns the old value
	ByLane        // the lane's number makes the address
	TwoAddresses  // it makes two accesses
	Stride64      // their offsets count in units of 64 values
	CompareFirst  // the compared value comes before the new one
	Buffered      // a scalar access goes through a buffer descriptor
	ScalarScratch // a scalar access whose register offset counts in units of 64 bytes
	Block         // it moves those of 32 values that M0 selects
	HalfChannels  // a formatted access has 16 bits of a register for each component
)

// attributes holds them by their words in a row.
var attributes = map[string]Attribute{
	"acc": Accumulates, "mk": LiteralFactor, "ak": LiteralAddend, "literal": LiteralSource, "message": Message,
	"mask": WritesMask, "sdst": ScalarResult, "fromacc": FromAcc, "toacc": ToAcc,
	"exec": SetsExec, "saveexec": SavesExec, "unsigned": Unsigned, "packed": Packed, "keep": KeepsOtherHalf,
	"onelane": OneLane, "trans": Transcendental,
	"interleaved": Interleaved, "scalef32": Scaled, "stochastic": Stochastic, "reversed": ReversedByteSelect,
	"otherrow": OtherRow, "fi": FetchInactive, "relsrc": RelativeSource, "reldst": RelativeDestination, "rel2": TwoIndices,
	"mfma": MFMA, "sparse": Sparse, "replicated": Replicated,
	"low": LowHalf, "high": HighHalf, "lds": ToLDS, "rtn": Returns, "addtid": ByLane,
	"2addr": TwoAddresses, "st64": Stride64, "cmpfirst": CompareFirst, "buffer": Buffered, "scratch": ScalarScratch,
	"block": Block, "d16": HalfChannels,
}
