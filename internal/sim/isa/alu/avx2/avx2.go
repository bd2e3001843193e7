// Package avx2 computes on whole vector registers with the host's AVX2 instructions.
//
// Each routine repeats, for plain operands, what packages alu and isa define in Go. Those
// stay the definition: they run on other hosts and whenever a routine declines, and
// tests in package isa hold the two equal bit for bit.
package avx2

//go:generate go run -C ../../../../devtools/avxgen ./alu ../../sim/isa/alu/avx2

// Register is a vector register.
type Register = [64]uint32

// Routine does one operation for the lanes in exec, which must not be empty. If it declines,
// as for a result that is a NaN, it returns false and has changed no register.
//
// It checks no bounds, and may read every lane of its sources.
type Routine func(w *Workspace, o *Operands, exec uint64) bool

// Workspace is one wave's state as routines see it. They are fastest if it and
// the registers start at multiples of 64 bytes.
type Workspace struct {
	saved   [4]Register // the destination as it was
	uniform [2]Register // eight copies of each scalar source: the low words, and the high ones

	// Offsets has each lane's offset in memory, and Lowest and Highest bound them. See [Memory].
	Offsets         Register
	Lowest, Highest uint32
	// Step and Slack say where [Memory.Split] splits.
	Step, Slack uint32
	// Nearby is set if the lanes of each group of eight have dwords among the eight from their first one's on.
	Nearby bool
	// Data points to the byte at the offset Lowest.
	Data *byte

	// Vectors and Scalars point to the wave's first registers.
	Vectors *Register
	Scalars *uint32
	// Mask has a bit for each lane, such as a carry. A routine may read it, and overwrite it.
	Mask uint64

	_ [8]byte
}

// Operands says which registers an instruction uses.
type Operands struct {
	src   [3]Source
	dst   uint32 // in bytes
	lanes *Permutation
}

// NewOperands returns operands whose result goes to the vector register numbered dst.
func NewOperands(dst int, src ...Source) Operands {
	o := Operands{dst: uint32(dst) * registerBytes}
	copy(o.src[:], src)
	return o
}

const (
	registerBytes = 256
	hostLanes     = 8 // in one of the host's registers
)

// Source is a value for each lane, of 32 or 64 bits.
type Source struct {
	constant uint64
	vector   uint32 // in bytes
	scalar   uint16 // in bytes
	stride   uint16 // the bytes from eight lanes to the next eight, or 0 for a scalar
}

// Vector returns the source that is a vector register, or a pair of them.
func Vector(number int) Source {
	return Source{vector: uint32(number) * registerBytes, stride: 4 * hostLanes}
}

// Scalar returns the source that is a scalar register, or a pair, ORed with a constant.
// A plain constant thus needs a pair of registers that hold zero.
func Scalar(number int, constant uint64) Source {
	return Source{scalar: 4 * uint16(number), constant: constant}
}
