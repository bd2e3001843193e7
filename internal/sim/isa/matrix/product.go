package matrix

import (
	"slices"

	"github.com/gohal/gohal/internal/amd/chip"
)

// Place is where an element lies: in which lane, and at which index among the
// elements that are packed into that lane's registers.
type Place struct{ Lane, Index int }

// Input is the layout of A or B. A line is a row of A, or a column of B.
type Input struct {
	// Lines and Depth are the number of lines, and of the elements that each has.
	Lines, Depth int
	// Locate finds an element. The lines of one strip must lie in consecutive lanes.
	Locate func(line, k int) Place
}

// Strip is a piece of a row of the result, which lies in consecutive lanes.
type Strip struct {
	Row    int // the line of A
	Column int // the line of B, for the first element
	Place      // of the first element, in C and in D
}

// Spec describes the computation D = A×B + C.
type Spec struct {
	Arithmetic
	// If Rows has half the depth of Columns, A is sparse: it stores two of every four elements.
	Rows, Columns Input
	// Strips make up the result, and each has Width elements. Lines are grouped in the same way.
	Strips []Strip
	Width  int
	// Copies is a hint that each 16 lanes of A and B, which hold 16 lines, usually repeat the first 16.
	Copies bool
	// Negate negates the even products, and the odd ones.
	Negate [2]bool
}

// Operands holds the registers of a [Product]. D may overlap any of the others.
type Operands struct {
	A, B, C, D []uint32
	// Constant holds the bits of every element of C, if that is nil.
	Constant uint64
	// Positions has two bits for each element of a sparse A, which place it in its group of four.
	// They are in the element's lane, in order from bit FirstPosition up.
	Positions     []uint32
	FirstPosition int
	// Scales, if not nil, multiply A and B. They are in the format E8M0. There is one for each
	// line and each ScaleDepth elements, ordered by depth first.
	Scales *[2][Lanes]uint8
	Mode   Mode
}

// ScaleDepth is the number of elements of a line that share a scale.
const ScaleDepth = 32

// maxElements is the most that a matrix can have.
const maxElements = 32 * Lanes

// Scratch is the temporary storage of a [Product]. The zero value is ready for use.
type Scratch struct {
	vector    vectorScratch // first, which aligns it
	sums      [maxElements]uint32
	a, b      [maxElements]factor // line by line
	positions [maxElements]uint8
	selected  [maxElements / 16]factor // the elements of a column that a sparse row asks for
}

// Product computes a [Spec]. It is safe for concurrent use.
type Product struct {
	Spec
	a, b      []Place // of every element, line by line
	perStep   int     // the number of products in a step
	registers [3]int  // the sizes of A, B and D
	vector    *vectorPlan
}

// NewProduct prepares a product.
func NewProduct(spec Spec) *Product {
	p := &Product{Spec: spec, a: spec.Rows.places(), b: spec.Columns.places()}
	if p.A == F32 { // all chips compute these as their vector units do
		p.Adder = chip.SequentialAdder
	}
	// The assembly is faster if strips of the same columns follow each other.
	p.Strips = slices.SortedStableFunc(slices.Values(p.Strips), func(a, b Strip) int { return a.Column - b.Column })
	var results []Place
	for _, s := range p.Strips {
		results = append(results, s.Place)
	}
	p.registers = [3]int{registersFor(p.a, p.A), registersFor(p.b, p.B), registersFor(results, p.Sum)}
	p.perStep = p.stepDepth(p.Rows.Depth, len(p.a)/Lanes)
	p.vector = p.planVectors()
	return p
}

func (in Input) places() []Place {
	places := make([]Place, 0, in.Lines*in.Depth)
	for line := range in.Lines {
		for k := range in.Depth {
			places = append(places, in.Locate(line, k))
		}
	}
	return places
}

func registersFor(places []Place, t Type) (count int) {
	for _, p := range places {
		count = max(count, ((p.Index+1)*t.Bits()+31)/32)
	}
	return count
}

// Registers returns the number of registers of A, of B, and of both C and D.
func (p *Product) Registers() (a, b, d int) { return p.registers[0], p.registers[1], p.registers[2] }

func (p *Product) sparse() bool { return p.Rows.Depth != p.Columns.Depth }

// Run computes D. Each operand must have as many registers as [Product.Registers] says.
func (p *Product) Run(s *Scratch, o *Operands) {
	if p.Sum.Bits() == 64 {
		p.runDoubles(s, o)
		return
	}
	if p.sparse() {
		p.loadPositions(s, o)
	}
	sums := p.loadSums(s, o)
	switch {
	case p.vector == nil:
		p.accumulate(s, o, sums)
	case !p.vector.accumulate(p, s, o, sums):
		p.accumulate(s, o, p.loadSums(s, o)) // the attempt may have changed them
	}
	p.storeSums(sums, o.D)
}

// accumulate adds A×B to sums.
func (p *Product) accumulate(s *Scratch, o *Operands, sums []uint32) {
	p.decode(s, o)
	depth := p.Rows.Depth
	for _, strip := range p.Strips {
		a := s.a[strip.Row*depth:][:depth]
		row := p.sumsOf(strip, sums)
		for j, sum := range row {
			b := p.column(s, strip.Row, strip.Column+j)
			for k := 0; k < depth; k += p.perStep {
				sum = p.add(a[k:k+p.perStep], b[k:k+p.perStep], sum, o.Mode.Saturate)
			}
			row[j] = sum
		}
	}
}

// denseIndex returns where in its row the element k of a sparse A belongs.
func denseIndex(k int, position uint8) int { return k/2*4 + int(position) }

// column returns the elements of a column that a row's elements are multiplied by.
func (p *Product) column(s *Scratch, row, column int) []factor {
	b := s.b[column*p.Columns.Depth:][:p.Columns.Depth]
	if !p.sparse() {
		return b
	}
	for k, position := range s.positions[row*p.Rows.Depth:][:p.Rows.Depth] {
		s.selected[k] = b[denseIndex(k, position)]
	}
	return s.selected[:p.Rows.Depth]
}
