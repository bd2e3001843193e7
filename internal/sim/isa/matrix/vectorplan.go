package matrix

import "math"

// vectorPlan computes a product with the assembly.
type vectorPlan struct {
	a, b   vectorInput
	strips []vectorStrip
	step   stepRoutine
	depth  int // of step
	// oneCopy does the same with only the first 16 lines of A and B, which Spec.Copies allows. It may be nil.
	oneCopy *vectorPlan
}

// vectorScratch is the temporary storage of a vectorPlan.
type vectorScratch struct {
	a, b     tiles
	partials [maxElements / stripWidth]partial
	selected [16]tile                  // those of b that a sparse row asks for
	widened  [Lanes][stripWidth]uint32 // the sums, if their strips are narrower than the assembly's
	how      unpacking
	strip    [1]vectorStrip
}

// planVectors returns nil if there is no assembly for the product.
func (p *Product) planVectors() *vectorPlan {
	if routines == nil {
		return nil
	}
	kind := stepKind{p.Adder, p.perStep, p.Sum}
	if !p.Sum.IsFloat() { // without saturation, any grouping gives the same
		if kind = (stepKind{depth: 4, sum: I32}); p.Rows.Depth%16 == 0 {
			kind.depth = 16
		}
	}
	if routines.steps[kind] == nil {
		return nil
	}
	v := p.planLines(kind, p.Rows.Lines)
	if p.Copies {
		v.oneCopy = p.planLines(kind, stripWidth)
	}
	return v
}

// planLines returns a plan that reads the given number of lines, and takes any others for copies of those.
func (p *Product) planLines(kind stepKind, lines int) *vectorPlan {
	rows, columns := p.Rows, p.Columns
	rows.Lines, columns.Lines = lines, lines
	v := &vectorPlan{step: routines.steps[kind], depth: kind.depth}
	v.a, v.b = p.planInput(p.A, rows, p.Negate, routines.unpackRows), p.planInput(p.B, columns, [2]bool{}, routines.unpackColumns)
	for i, s := range p.Strips {
		sums := s.Index*Lanes + s.Lane
		if p.Width < stripWidth {
			sums = i * stripWidth
		}
		v.strips = append(v.strips, vectorStrip{
			sums:   uint32(4 * sums),
			row:    uint32(s.Row%lines/stripWidth*rows.Depth*tileSize + s.Row%stripWidth*4),
			column: uint32(s.Column % lines / stripWidth * columns.Depth * tileSize),
		})
	}
	return v
}

// accumulate adds A×B to sums, or returns false if a value is out of range. Only
// sums of F16, which are never D itself, can then have changed.
func (v *vectorPlan) accumulate(p *Product, s *Scratch, o *Operands, sums []uint32) bool {
	if v.oneCopy != nil && p.copiesAgree(o) {
		v = v.oneCopy
	}
	if p.Width == stripWidth {
		return v.accumulateStrips(p, s, o, &sums[0])
	}
	// A narrow strip is computed with all 16 columns of its tile, and the others are thrown away.
	widened := s.vector.widened[:len(p.Strips)]
	clear(widened)
	for i, strip := range p.Strips {
		copy(widened[i][strip.Column%stripWidth:], p.sumsOf(strip, sums))
	}
	if !v.accumulateStrips(p, s, o, &widened[0][0]) {
		return false
	}
	for i, strip := range p.Strips {
		copy(p.sumsOf(strip, sums), widened[i][strip.Column%stripWidth:])
	}
	return true
}

func (p *Product) copiesAgree(o *Operands) bool {
	for lane := stripWidth; lane < p.Rows.Lines; lane += stripWidth {
		if !routines.copiesAgree(&o.A[0], len(o.A)/Lanes, lane) || !routines.copiesAgree(&o.B[0], len(o.B)/Lanes, lane) {
			return false
		}
	}
	return true
}

func (v *vectorPlan) accumulateStrips(p *Product, s *Scratch, o *Operands, sums *uint32) bool {
	switch {
	case p.Sum.IsFloat() && !v.floatsBelow(sums, sumLimit):
		return false
	case !p.Sum.IsFloat() && (p.Clamp || o.Mode.Saturate) && !routines.integersInRange(sums, v.strips, 0, integerSumLimit):
		return false
	case !v.load(p, s, o):
		return false
	}
	for k := 0; k < p.Rows.Depth; k += v.depth {
		if p.sparse() {
			v.sparseStep(p, s, sums, k)
		} else {
			v.step(sums, v.strips, &s.vector.a[k], &s.vector.b[k], &s.vector.partials[0])
		}
		if p.Sum == F16 && !v.floatsBelow(sums, math.MaxFloat32) {
			return false
		}
	}
	return true
}

// sparseStep is the step from product first on. Each row needs its own choice of B's tiles.
func (v *vectorPlan) sparseStep(p *Product, s *Scratch, sums *uint32, first int) {
	for i, strip := range p.Strips {
		b := s.vector.b[strip.Column/stripWidth*p.Columns.Depth:]
		for k, position := range s.positions[strip.Row*p.Rows.Depth+first:][:v.depth] {
			s.vector.selected[k] = b[denseIndex(first+k, position)]
		}
		s.vector.strip[0] = vectorStrip{sums: v.strips[i].sums, row: v.strips[i].row}
		v.step(sums, s.vector.strip[:], &s.vector.a[first], &s.vector.selected[0], &s.vector.partials[0])
	}
}

func (v *vectorPlan) floatsBelow(sums *uint32, limit float32) bool {
	return routines.floatsInRange(sums, v.strips, floatBound(smallestSum), floatBound(limit))
}

// load fills the tiles, and reports whether all factors are in range.
func (v *vectorPlan) load(p *Product, s *Scratch, o *Operands) bool {
	a, b := &s.vector.a, &s.vector.b
	switch {
	case v.a.chunks == nil || v.b.chunks == nil:
		p.decode(s, o)
		return p.Rows.fill(a, &s.a) && p.Columns.fill(b, &s.b)
	case o.Scales != nil:
		return v.a.loadScaled(a, o.A, &o.Scales[0], &s.vector.how) && v.b.loadScaled(b, o.B, &o.Scales[1], &s.vector.how)
	}
	flush := p.flushesFactors(o.Mode)
	return v.a.load(a, o.A, flush) && v.b.load(b, o.B, flush)
}
