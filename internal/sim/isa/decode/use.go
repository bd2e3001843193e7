package decode

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/isa/alu"
)

// Use is a run of registers that an instruction reads or writes.
type Use struct {
	First Operand // a scalar, vector or accumulation register, or SCC
	Count int
	Role  Role
	Place Place
	Bytes Bytes // of each register
	// Indexed is set if M0 chooses the registers when the instruction runs: it is added to
	// First, or for a block transfer it has a bit for each.
	Indexed bool
	// Second is set if the use belongs to the second half of a dual issue.
	Second bool
}

// Role says what an instruction does with a register.
type Role uint8

// The roles.
const (
	ReadsData    Role = iota // the value goes into a result, a store or a branch's condition
	ReadsAddress             // it says where: in memory, in the code, or among registers or lanes
	Writes
)

// Place says where an instruction names a register.
type Place uint8

// The places. The first eight are the fields of [Inst] that have those names.
const (
	InSrc0 Place = iota
	InSrc1
	InSrc2 // also an accumulator that only Dst names
	InDst
	InMaskDst
	InVAddr
	InSBase
	InSOffset
	InScale // of a scaled MFMA
	Implied // by the opcode
	Kept    // the bytes or lanes of Dst that the instruction may leave as they are, which count as data read
)

// Bytes has a bit for each byte of a register.
type Bytes uint8

// AllBytes is a whole register.
const AllBytes Bytes = 0b1111

func (s Select) bytes() Bytes {
	return [...]Bytes{0b0001, 0b0010, 0b0100, 0b1000, Word0: 0b0011, Word1: 0b1100, Dword: AllBytes}[s]
}

// half returns the half of a register that the lowest bit of selector picks.
func half(selector uint8) Select { return Word0 + Select(selector&1) }

// Operands returns the registers that an instruction reads and writes in a wave of so many lanes.
// It leaves out constants, the null register, FLAT_SCRATCH and MODE as implied operands, and EXEC
// as the mask that every vector instruction has. It does not know of gfx9's register-indexing
// mode, in which M0 moves the registers of any vector arithmetic.
func (d *Decoder) Operands(in *Inst, lanes int) []Use {
	l := lister{Decoder: d, Inst: in, lanes: lanes}
	switch {
	case in.Op.Name == "" || in.Op.Name == "nop":
	case in.Format == SMEM:
		l.scalarMemory()
	case in.Format.IsScalar():
		l.scalar()
	case in.Format < DS:
		l.vector()
	case in.Format == DS:
		l.dataShare()
	default:
		l.vectorMemory()
	}
	if in.Second != nil {
		for _, u := range d.Operands(in.Second, lanes) {
			u.Second = true
			l.uses = append(l.uses, u)
		}
	}
	return l.uses
}

// lister collects the uses of one instruction.
type lister struct {
	*Decoder
	*Inst
	lanes int
	uses  []Use
}

// maskSize is the number of registers that hold a lane mask.
func (l *lister) maskSize() int { return l.lanes / 32 }

// add lists u, if it names registers.
func (l *lister) add(u Use) {
	switch u.First {
	case VCCZ:
		u.First, u.Count = VCC, l.maskSize()
	case ExecZ:
		u.First, u.Count = Exec, l.maskSize()
	case SCC:
		u.Count = 1
	}
	if u.Count > 0 && u.Bytes != 0 && u.First != Null && (u.First.IsScalar() || u.First.IsVector() || u.First == SCC) {
		l.uses = append(l.uses, u)
	}
}

func (l *lister) whole(role Role, place Place, first Operand, count int) {
	l.add(Use{First: first, Count: count, Role: role, Place: place, Bytes: AllBytes})
}

func (l *lister) source(i, count int) { l.whole(ReadsData, Place(i), l.Src[i], count) }
func (l *lister) result(count int)    { l.whole(Writes, InDst, l.Dst, count) }

// partialResult lists registers of which only some bytes are written.
func (l *lister) partialResult(first Operand, count int, written Bytes) {
	l.add(Use{First: first, Count: count, Role: ReadsData, Place: Kept, Bytes: AllBytes &^ written})
	l.add(Use{First: first, Count: count, Role: Writes, Place: InDst, Bytes: written})
}

// typeBits holds the sizes of the types that operations have as arguments.
var typeBits = map[string]int{
	"i4": 4, "u4": 4, "iu4": 4, "fp4": 4, "fp6": 6, "bf6": 6,
	"b8": 8, "i8": 8, "u8": 8, "iu8": 8, "fp8": 8, "bf8": 8,
	"b16": 16, "i16": 16, "u16": 16, "f16": 16, "bf16": 16,
	"b32": 32, "i32": 32, "u32": 32, "f32": 32, "xf32": 32, "2f16": 32, "2bf16": 32,
	"b64": 64, "i64": 64, "u64": 64, "f64": 64, "b96": 96, "b128": 128, "b256": 256, "b512": 512,
}

func bitsOf(t alu.Type) int {
	switch {
	case t == alu.None:
		return 0
	case t.Is16():
		return 16
	case t.Is64():
		return 64
	}
	return 32
}

// registers returns how many of them hold so many bits.
func registers(bits int) int { return (bits + 31) / 32 }

var registerNames = map[Operand]string{VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0", Exec: "exec_lo", Exec + 1: "exec_hi", SCC: "scc"}

// String returns a register's name in assembly language.
func (o Operand) String() string {
	switch {
	case o == None:
		return "off"
	case o >= A0:
		return fmt.Sprintf("a%d", o-A0)
	case o >= V0:
		return fmt.Sprintf("v%d", o-V0)
	case o < VCC:
		return fmt.Sprintf("s%d", uint16(o))
	case TTMP0 <= o && o < M0:
		return fmt.Sprintf("ttmp%d", o-TTMP0)
	case registerNames[o] != "":
		return registerNames[o]
	}
	return fmt.Sprintf("operand %d", uint16(o))
}
