package bytecode

// Register names a register of a frame. There are two banks: words and refs. A
// register of the first is simply its index. A 64-bit value takes two words, and is
// named by the lower, whose index is even.
type Register uint16

const (
	refBit  Register = 1 << 15
	moveBit Register = 1 << 14
)

// IsRef reports whether r is in the bank of refs.
func (r Register) IsRef() bool { return r&refBit != 0 }

// IsMove reports whether r is a ref that is used for the last time: the instruction
// takes over its reference, and leaves it null.
func (r Register) IsMove() bool { return r&(refBit|moveBit) == refBit|moveBit }

// RefIndex returns the place of r in the bank of refs.
func (r Register) RefIndex() int { return int(r &^ (refBit | moveBit)) }

// Scalar is a type of number.
type Scalar uint8

// The zero Scalar stands for no number.
const (
	I8 Scalar = iota + 1
	I16
	I32
	I64
	F32
	F64
)

// Size returns the number of bytes in a value of type s.
func (s Scalar) Size() int {
	return int([8]uint8{I8: 1, I16: 2, I32: 4, I64: 8, F32: 4, F64: 8}[s%8])
}

// IsFloat reports whether s is F32 or F64.
func (s Scalar) IsFloat() bool { return s >= F32 }

// Type is an entry in a module's table of types. The zero Type is any value or ref.
type Type struct {
	Scalar Scalar
	// Ref names a type of ref, such as "hal.buffer". Every list is a [ListType].
	Ref string
}

// The types of ref that are built into the VM.
const (
	ListType   = "vm.list"
	BufferType = "vm.buffer"
)

// Function is a function's verified code. Every register that it names is within its
// banks, and control never runs off its end.
type Function struct {
	Signature Signature
	// Params are the registers that receive the arguments.
	Params []Register
	// Words and Refs are the sizes of the two banks.
	Words, Refs int
	Code        []Instruction
	// Origins says where each instruction of Code came from.
	Origins []Origin
}

// Origin is an instruction as the file has it.
type Origin struct {
	// Offset counts bytes from the start of the function.
	Offset uint32
	Opcode Opcode
}

// Instruction is a decoded instruction. Its Op says which fields have a meaning.
type Instruction struct {
	Op Op
	// Scalar is the type of the numbers that it works on. For a conversion that is the source's.
	Scalar Scalar
	// Operands are the registers that it reads, in the file's order.
	Operands [5]Register
	Result   Register
	// Type is an index in [Module.Types].
	Type uint16
	// Immediate is a constant's bits, a global's byte offset, or the index of a global ref,
	// a segment, a function or an import.
	Immediate uint64
	// Variadic is nil for an instruction that has no part of variable length.
	*Variadic
}

// Variadic holds the parts of an instruction whose length varies.
type Variadic struct {
	// Args are the arguments of a call, what a return returns, or the cases of a switch.
	Args []Register
	// Results receive a call's results.
	Results []Register
	// Counts has the number of tuples for each variadic parameter of a call.
	Counts []uint16
	// Dead are the refs that are to be released after a call of an import, or by Discard.
	Dead []Register
	// Edges are the ways out of a branch. For CondBranch the first is taken if the
	// condition holds. For BranchTable the first is the default.
	Edges []Edge
	// Message is the text of Fail.
	Message string
}

// Edge leads from a branch to a block.
type Edge struct {
	// Target is an index in the function's Code.
	Target int
	// Copies are made in order. Both sides of each are in one bank, and a 64-bit value takes two.
	Copies []Copy
}

// Copy passes an argument to a block.
type Copy struct{ From, To Register }

// Op is what an instruction does. Opcodes that differ only in their [Scalar] share one.
// The table in opcodes.go gives the opcodes and operands of each.
type Op uint8

// Operations on registers and globals.
const (
	Const Op = iota + 1
	Select
	Switch
	NullRef
	Rodata
	AssignRef
	CastRef
	SelectRef
	SwitchRef
	EqualRef
	NotEqualRef
	NonNull
	Discard
	LoadGlobal
	StoreGlobal
	LoadIndirect
	StoreIndirect
	LoadGlobalRef
	StoreGlobalRef
	LoadIndirectRef
	StoreIndirectRef
)

// Control flow.
const (
	Branch Op = iota + StoreIndirectRef + 1
	CondBranch
	BranchTable
	Return
	Fail
	Call
	CallImport
	ImportResolved
)

// Operations on integers. S and U mean signed and unsigned.
const (
	Add Op = iota + ImportResolved + 1
	Sub
	Mul
	MulAdd
	DivS
	DivU
	RemS
	RemU
	Abs
	MinS
	MinU
	MaxS
	MaxU
	Not
	And
	Or
	Xor
	LeadingZeros
	ShiftLeft
	ShiftRightS
	ShiftRightU
	SignExtend
	ZeroExtend // also truncates, and casts bits
	Equal
	NotEqual
	LessS
	LessU
	NonZero
)

// Operations on lists.
const (
	ListAlloc Op = iota + NonZero + 1
	ListReserve
	ListSize
	ListResize
	ListGet
	ListSet
	ListGetRef
	ListSetRef
)

// Operations on buffers.
const (
	BufferAlloc Op = iota + ListSetRef + 1
	BufferClone
	BufferLength
	BufferCopy
	BufferCompare
	BufferHash
	BufferFill
	BufferLoadS
	BufferLoadU
	BufferStore
)

// Conversions to and from floats.
const (
	SignedToF32 Op = iota + BufferStore + 1
	SignedToF64
	UnsignedToF32
	UnsignedToF64
	FloatToF32
	FloatToF64
	FloatToInt32
	FloatToInt64
	FloatToUint64
)

// Comparisons of floats. An unordered one also holds if either side is NaN.
const (
	FloatEqual Op = iota + FloatToUint64 + 1
	FloatEqualUnordered
	FloatNotEqual
	FloatLess
	FloatLessUnordered
	FloatLessEqual
	FloatLessEqualUnordered
	FloatIsNaN
)

// Arithmetic on floats.
const (
	FloatAdd Op = iota + FloatIsNaN + 1
	FloatSub
	FloatMul
	FloatDiv
	FloatRem
	FloatMulAdd
	FloatMin
	FloatMax
	FloatAbs
	FloatNeg
	Ceil
	Floor
	Round
	RoundEven
	Atan
	Atan2
	Cos
	Sin
	Exp
	Exp2
	Expm1
	Log
	Log10
	Log1p
	Log2
	Pow
	PowInt
	Rsqrt
	Sqrt
	Tanh
	Erf
)

// endsBlock reports whether control never passes from op to the next instruction.
func (op Op) endsBlock() bool { return Branch <= op && op <= Fail }
