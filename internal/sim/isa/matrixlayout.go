package isa

import "github.com/gohal/gohal/internal/sim/isa/matrix"

// matrixLayout is a way to spread matrices over a wave.
type matrixLayout uint8

const (
	mfmaLayout       matrixLayout = iota // CDNA's
	replicatedLayout                     // gfx11's
	wmmaLayout                           // gfx12's
)

// matrixForm is all that a matrix instruction says, but for its operands.
type matrixForm struct {
	matrix.Arithmetic
	layout matrixLayout
	lanes  int
	// There are as many independent products as blocks, each of an m×k by a k×n matrix.
	blocks, m, n, k int
	sparse          bool
	negate          [2]bool

	// CBSZ and ABID give the A of one block to a group. In the number of a block,
	// the bits of sharedBlocks are replaced by sourceBlock.
	sharedBlocks, sourceBlock int
	lanePattern               uint8 // BLGP
	highHalves                bool  // a 16-bit C and D are in the upper halves of their registers
}

// laneGroup is the number of lanes that WMMA's layouts and BLGP move as one.
const laneGroup = 16

func (f matrixForm) spec() matrix.Spec {
	s := matrix.Spec{Arithmetic: f.Arithmetic, Width: min(f.n, laneGroup), Negate: f.negate}
	depthOfA := choose(f.sparse, f.k/2, f.k)
	switch f.layout {
	case mfmaLayout:
		s.Rows, s.Columns = f.mfmaInput(f.A, depthOfA, 0), f.mfmaInput(f.B, f.k, f.lanePattern)
		s.Strips = f.mfmaStrips(s.Width)
	case replicatedLayout:
		s.Rows = matrix.Input{Lines: f.lanes, Depth: f.k, Locate: func(line, k int) matrix.Place {
			return matrix.Place{Lane: line, Index: k}
		}}
		s.Columns, s.Strips, s.Copies = s.Rows, f.replicatedStrips(), true
	case wmmaLayout:
		s.Rows, s.Columns = f.wmmaInput(depthOfA), f.wmmaInput(f.k)
		for i := range f.m {
			s.Strips = append(s.Strips, matrix.Strip{Row: i, Place: f.wmmaPlace(i, f.m, f.m/2, f.Sum)})
		}
	}
	return s
}

// deal places element k of a line whose elements are dealt out in turn, run at a time, to
// groups of size lanes. The lane is that of the first line.
func deal(k, run, groups, size int) matrix.Place {
	return matrix.Place{Lane: k / run % groups * size, Index: k/(run*groups)*run + k%run}
}

// mfmaInput lays out A or B. The lines of all blocks lie side by side.
func (f matrixForm) mfmaInput(t matrix.Type, depth int, lanePattern uint8) matrix.Input {
	lines := f.blocks * f.m
	groups := maxLanes / lines
	run := depth / groups
	if t.Bits() >= 8 { // an operand of eight registers is laid out as two of four
		run = min(run, 128/t.Bits())
	}
	return matrix.Input{Lines: lines, Depth: depth, Locate: func(line, k int) matrix.Place {
		p := deal(k, run, groups, lines)
		p.Lane = broadcastLane(lanePattern, p.Lane+line)
		return p
	}}
}

// broadcastLane applies the BLGP field to the lane that B is read from.
func broadcastLane(pattern uint8, lane int) int {
	const lowHalf, highHalf, rotate, firstGroup = 1, 2, 3, 4
	switch {
	case pattern == lowHalf:
		return lane % 32
	case pattern == highHalf:
		return lane | 32
	case pattern == rotate:
		return (lane + laneGroup) % maxLanes
	case pattern >= firstGroup:
		return lane%laneGroup + laneGroup*int(pattern-firstGroup)
	}
	return lane
}

// mfmaStrips lays out C and D. A lane holds elements of one column, in runs of consecutive rows.
func (f matrixForm) mfmaStrips(width int) (strips []matrix.Strip) {
	run := choose(f.Sum == matrix.F64, 1, 4)
	sideBySide := max(maxLanes*run/(f.m*f.n), 1) // blocks that share a register
	for block := range f.blocks {
		for i := range f.m {
			p := deal(i, run, maxLanes/(f.n*sideBySide), f.n*sideBySide)
			p.Index += block * (f.m * f.n / maxLanes)
			for j := 0; j < f.n; j += width {
				strips = append(strips, matrix.Strip{
					Row: (block&^f.sharedBlocks|f.sourceBlock)*f.m + i, Column: block*f.n + j,
					Place: matrix.Place{Lane: p.Lane + block%sideBySide*f.n + j, Index: p.Index},
				})
			}
		}
	}
	return strips
}

// replicatedStrips gives the rows in turn to the groups of lanes, each of which uses its own copy
// of A and B. Each element of D takes a whole register, even one of 16 bits.
func (f matrixForm) replicatedStrips() (strips []matrix.Strip) {
	for i := range f.m {
		p := deal(i, 1, f.lanes/laneGroup, laneGroup)
		p.Index = p.Index*32/f.Sum.Bits() + int(bit(f.highHalves))
		strips = append(strips, matrix.Strip{Row: p.Lane + i, Column: p.Lane, Place: p})
	}
	return strips
}

func (f matrixForm) wmmaInput(depth int) matrix.Input {
	run := choose(f.A.Bits() == 16, depth/4, depth/2)
	return matrix.Input{Lines: f.m, Depth: depth, Locate: func(line, k int) matrix.Place {
		p := f.wmmaPlace(k, depth, run, f.A)
		p.Lane += line
		return p
	}}
}

// wmmaPlace deals count elements to the two groups of a wave of 32 lanes. If a lane then has
// several registers, a wave of 64 keeps the latter half of them in its upper lanes.
func (f matrixForm) wmmaPlace(k, count, run int, t matrix.Type) matrix.Place {
	p := deal(k, run, 2, laneGroup)
	if kept := count / 4; f.lanes == maxLanes && kept*t.Bits() >= 32 {
		p.Lane, p.Index = p.Lane+p.Index/kept*32, p.Index%kept
	}
	return p
}
