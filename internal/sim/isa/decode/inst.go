// Package decode turns AMDGPU machine code into an [Inst], which is the same
// for all generations. It knows where the fields lie, what the opcodes are called and
// which registers they use, but not what an instruction computes.
package decode

import "github.com/gohal/gohal/internal/sim/isa/optable"

// Format is an encoding, by the name that AMD's ISA manuals give it.
type Format uint8

// The formats. Image, export and interpolation encodings are refused.
// gfx12 calls the last five VFLAT, VGLOBAL, VSCRATCH and, both, VBUFFER.
const (
	SOP1 Format = iota
	SOP2
	SOPC
	SOPK
	SOPP
	SMEM
	VOP1
	VOP2
	VOPC
	VOP3
	VOP3P
	VOP3PX2
	VOPD
	DS
	FLAT
	GLOBAL
	SCRATCH
	MUBUF
	MTBUF
	formatCount
)

var formatNames = [formatCount]string{
	"SOP1", "SOP2", "SOPC", "SOPK", "SOPP", "SMEM", "VOP1", "VOP2", "VOPC", "VOP3", "VOP3P", "VOP3PX2", "VOPD",
	"DS", "FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF",
}

// String returns the format's name.
func (f Format) String() string { return formatNames[f] }

// IsScalar reports whether the scalar unit executes the format's instructions.
func (f Format) IsScalar() bool { return f <= SMEM }

// Operand is a register or constant. The numbers are those of a 9-bit source
// field on gfx9. The accumulation registers are numbered after those.
type Operand uint16

// Operands with a meaning of their own. Those below IntZero are scalar registers.
const (
	FlatScratch  Operand = 102
	VCC          Operand = 106
	TTMP0        Operand = 108 // the first of the trap handler's 16 registers
	M0           Operand = 124
	Null         Operand = 125
	Exec         Operand = 126
	IntZero      Operand = 128 // then 1 to 64, then -1 to -16
	IntLast      Operand = 208
	SharedBase   Operand = 235
	SharedLimit  Operand = 236
	PrivateBase  Operand = 237
	PrivateLimit Operand = 238
	FloatFirst   Operand = 240 // ±0.5, ±1, ±2, ±4, then 1/2π
	FloatLast    Operand = 248
	VCCZ         Operand = 251
	ExecZ        Operand = 252
	SCC          Operand = 253
	Literal      Operand = 255
	V0           Operand = 256
	A0           Operand = 512
	None         Operand = 0xffff
)

// IsScalar reports whether o is a scalar register.
func (o Operand) IsScalar() bool { return o < IntZero }

// IsVector reports whether o is a vector or accumulation register.
func (o Operand) IsVector() bool { return o >= V0 && o != None }

// MaxWords is the length of the longest instruction.
const MaxWords = 4

// Inst is a decoded instruction. Operands that a short encoding implies, such as
// VCC or an accumulator, are spelled out. Fields that its opcode ignores are arbitrary.
type Inst struct {
	Name   string             // LLVM's mnemonic, with no _e32, _e64, _sdwa or _dpp
	Op     *optable.Operation // what that stands for on this chip
	Format Format
	Words  int

	Dst     Operand
	MaskDst Operand    // where a comparison or a carry goes
	Src     [3]Operand // for a memory instruction, the data to store
	Literal uint32
	Imm     int32 // the 16-bit immediate, sign-extended, or a memory offset

	Modifiers
	Address
	SDWA   *SDWA
	DPP    *DPP
	Matrix Matrix
	Second *Inst // the other half of a dual issue
}

// Modifiers alter a vector instruction. In the masks bit i stands for source i.
type Modifiers struct {
	Neg, NegHi, Abs uint8
	OpSel, OpSelHi  uint8 // bit 3 of OpSel stands for the result
	OutputScale     uint8 // times 1, 2, 4 or 0.5
	Clamp           bool
}

// Address holds a memory instruction's addressing and cache controls.
type Address struct {
	VAddr, SBase, SOffset Operand // None if absent
	Indexed, Offset       bool    // a buffer's VAddr holds an index, an offset, or both
	GLC, SC1              bool    // gfx942 calls GLC "SC0"
	Scope, Hint           uint8   // gfx12's SCOPE and TH, which replace those
	BufferFormat          uint8   // of a typed buffer instruction; on gfx9, NFMT above the four bits of DFMT
	ToLDS                 bool    // a load writes to LDS, not to a register
	GDS                   bool    // a DS instruction uses the global data share
	TFE                   bool    // a load also returns a status word
}

// Select names a part of a register: bytes 0 to 3, words 0 and 1, or all.
type Select uint8

// The selections that are not bytes.
const (
	Word0 Select = iota + 4
	Word1
	Dword
)

// Unused says what an instruction that writes part of a register does to the other bits.
type Unused uint8

// The other bits become zeros, become the sign above the part and zeros below it, or are kept.
const (
	Pad Unused = iota
	SignExtend
	Preserve
)

// SDWA is sub-dword addressing.
type SDWA struct {
	Dst    Select
	Unused Unused
	Src    [2]Select
	Signed [2]bool
}

// DPP says from which lanes the first source is taken.
type DPP struct {
	Control           uint32 // with Eight, a 3-bit lane number for each of eight lanes
	Eight             bool
	RowMask, BankMask uint8
	ZeroInvalid       bool // bound_ctrl
	FetchInactive     bool
}

// Matrix holds the controls of an MFMA.
type Matrix struct {
	CBSZ, ABID, BLGP uint8
	// A scaled MFMA takes the scales of A and B from these bytes of these operands.
	Scale     [2]Operand
	ScaleByte [2]Select
}
