package optable

// Attribute says how an instruction differs from the plain form of its operation.
type Attribute uint64

// attributes holds the attributes by their words in a row.
var attributes = map[string]Attribute{}

func define(word string) Attribute {
	attributes[word] = 1 << len(attributes)
	return attributes[word]
}

// Attributes that say where the operands are.
var (
	Accumulates   = define("acc")     // the destination is also the third source
	LiteralFactor = define("mk")      // a literal is the second source
	LiteralAddend = define("ak")      // a literal is the third source
	LiteralSource = define("literal") // a literal is the only source
	Message       = define("message") // the source field is the number of a message
	WritesMask    = define("mask")    // it also writes a lane mask, such as a carry
	ScalarResult  = define("sdst")    // a vector instruction writes a scalar register
	FromAcc       = define("fromacc") // the source is an accumulation register
	ToAcc         = define("toacc")   // the destination is one
	MFMA          = define("mfma")    // it has a matrix instruction's controls in place of modifiers
	Sparse        = define("sparse")  // the third source holds the positions of A's elements
)

// Attributes of arithmetic.
var (
	SetsExec       = define("exec")     // the result also goes to EXEC
	SavesExec      = define("saveexec") // the result goes to EXEC, and the old EXEC to the destination
	Unsigned       = define("unsigned") // the 16-bit immediate is extended with zeros
	Packed         = define("packed")   // it computes two results, from halves or from pairs of registers
	KeepsOtherHalf = define("keep")     // a 16-bit result leaves the rest of its register, on any chip
)

// Attributes of memory instructions.
var (
	LowHalf      = define("low")      // the value is in the low half of a register
	HighHalf     = define("high")     // it is in the high half
	ToLDS        = define("lds")      // a load writes to LDS
	Returns      = define("rtn")      // an atomic operation on LDS returns the old value
	ByLane       = define("addtid")   // the lane's number makes the address
	TwoAddresses = define("2addr")    // it makes two accesses
	Stride64     = define("st64")     // their offsets count in units of 64 values
	CompareFirst = define("cmpfirst") // the compared value comes before the new one
	Buffered     = define("buffer")   // a scalar access goes through a buffer descriptor
)
