// Package avx2 runs instructions with plain operands as routines of the host's own, which
// compute on whole vector registers with AVX2. Each routine jumps straight to the next.
//
// They repeat what packages alu and isa define in Go. That stays the definition: it runs on other
// hosts and whenever a routine declines, and tests in package isa hold the two equal bit for bit.
package avx2

import "sync/atomic"

//go:generate go run -C ../../../../devtools/avxgen ./alu ../../sim/isa/alu/avx2

// Register is a vector register.
type Register = [64]uint32

// The sizes of the register files. Each has room for an operand that starts at any
// register of the chip, and for temporaries.
const (
	VectorCount = 560
	ScalarCount = 258
)

// State is a wave as the routines see it. They are fastest if it starts at a multiple of 64 bytes.
type State struct {
	V [VectorCount]Register

	// The destination as it was, and the words of each scalar source in the first 32 lanes.
	saved   [4]Register    //nolint:unused // by Go; the assembly uses it
	uniform [3][2]Register //nolint:unused // likewise

	Located

	S   [ScalarCount]uint32
	SCC bool
	// Unusual has the parts of the mode that are not as compilers set them.
	Unusual Settings
	// AllLanes has a bit for each lane of the wave.
	AllLanes uint64
	// Budget is how many more instructions may run. Following a link spends those up to the branch.
	Budget int
	// LDS is the workgroup's. It must have [Overshoot] bytes of capacity to spare.
	LDS []byte

	fill [2]Op // the program of Fill
}

// Fill sets the wave's lanes of count vector registers, from first on.
func (s *State) Fill(first, count int, value uint32) {
	registers := s.V[first:][:count]
	if fillRoutine != stop && count > 0 {
		s.fill[0] = Op{routine: fillRoutine, dst: uint16(first), src: [3]Source{{constant: int32(value)}, {constant: int32(count)}}}
		run(s, &s.fill[0], nil)
		return
	}
	for i := range registers {
		for lane := range registers[i] {
			registers[i][lane] = value
		}
	}
}

var fillRoutine = routines["fill"]

// Settings is a set of the parts of a wave's mode.
type Settings uint8

// The parts. Usually floats are rounded to nearest, keep subnormals and overflow to
// infinity, and a signalling NaN is told from a quiet one.
const (
	Singles Settings = 1 << iota
	HalvesAndDoubles
	SignallingNaNs
)

// Program is a sequence of instructions, each made of a few [Op]s.
type Program struct {
	// Links has an element for the end of the program, and then one for each instruction. A
	// branch that is taken goes on with its link, if that is set. Otherwise it declines.
	Links []atomic.Pointer[Program]

	ops          []Op
	starts       []uint16 // the first op of each instruction
	permutations []permutation
	// finished orders the making of a program before its use through a link. The routines' load
	// of the link does too, but the race detector cannot see that.
	finished atomic.Bool
}

// MaxLength is the most instructions that a program can have.
const MaxLength = 255

// Add appends an instruction. If it has no ops, or one with no routine, [Program.Run] stops at it.
// No op before the last one that can decline may write a register that the instruction reads.
func (p *Program) Add(ops ...Op) {
	if len(p.ops) == 0 {
		p.ops = []Op{{}}
	}
	start, index := len(p.ops)-1, uint8(len(p.starts))
	p.starts = append(p.starts, uint16(start))
	if Runnable(ops...) {
		p.ops = append(p.ops[:start], ops...)
	}
	for i := range p.ops[start:] {
		p.ops[start+i].instruction = index
	}
	p.ops = append(p.ops, Op{instruction: index + 1})
}

// Finish gives the program its links. After it, other programs may link to this one.
func (p *Program) Finish() {
	p.Links = make([]atomic.Pointer[Program], len(p.starts)+1)
	p.finished.Store(true)
}

// Runnable reports whether there are ops, and all have routines. None has on a host without AVX2.
func Runnable(ops ...Op) bool {
	for _, op := range ops {
		if op.routine == stop {
			return false
		}
	}
	return len(ops) > 0
}

// Run runs the instructions from one on, and returns the first that it did not do, which
// may be in a linked program.
// An op on floats declines in an unusual mode, and most do if an active lane's result is a NaN.
func (p *Program) Run(s *State, from int) (last *Program, instruction int) {
	first := &p.ops[p.starts[from]]
	if first.routine == stop {
		return p, from
	}
	last, index := run(s, first, p)
	last.finished.Load()
	return last, int(index)
}

// Try runs a program of one instruction that is no branch, and reports whether it did.
func (p *Program) Try(s *State) bool {
	_, next := p.Run(s, 0)
	return next == 1
}
