package matrix

// Dot computes a dot product in each lane. Its factors are packed into one word of A and one of B.
// It is safe for concurrent use.
type Dot struct {
	Arithmetic
	vector dotRoutine // or nil
	how    *dotUnpacking
}

// NewDot prepares a dot product.
func NewDot(r Arithmetic) *Dot {
	vector, how := r.planVectorDot()
	return &Dot{r, vector, how}
}

// Run sets each d to a·b + c. A sum of 16 bits is in the low half of its word. d may be one of the others.
func (p *Dot) Run(d, a, b, c []uint32, m Mode) {
	a, b, c = a[:len(d)], b[:len(d)], c[:len(d)]
	for len(d) > 0 {
		done := 0
		if p.vector != nil {
			done = p.vector(&d[0], &a[0], &b[0], &c[0], len(d), p.how)
		}
		end := min(done+stripWidth, len(d))
		for i := done; i < end; i++ {
			d[i] = p.lane(a[i], b[i], c[i], m)
		}
		d, a, b, c = d[end:], a[end:], b[end:], c[end:]
	}
}

func (p *Dot) lane(a, b, c uint32, m Mode) uint32 {
	width := p.A.Bits()
	if !p.Sum.IsFloat() {
		sum := p.Sum.integer(c)
		for low := 0; low < 32; low += width {
			sum += p.A.integer(a>>low) * p.B.integer(b>>low)
		}
		return p.Sum.fitInteger(sum, p.Clamp)
	}
	var x, y [4]factor
	n, flush := 32/width, p.flushesFactors(m)
	for i := range n {
		x[i], y[i] = p.A.factor(a>>(i*width), flush), p.B.factor(b>>(i*width), flush)
	}
	keep, flip := p.signOfC()
	return p.Sum.narrow(p.add(x[:n], y[:n], p.Sum.widen(c)&keep^flip, m.Saturate))
}
