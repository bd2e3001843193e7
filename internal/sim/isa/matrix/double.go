package matrix

import "math"

// defaultDoubleNaN is defaultNaN as a float64.
const defaultDoubleNaN = 0xfff8 << 48

func doubleAt(registers []uint32, p Place) uint64 {
	low := 2*p.Index*Lanes + p.Lane
	return uint64(registers[low]) | uint64(registers[low+Lanes])<<32
}

// runDoubles computes a product of F64, as a chain of fused multiply-adds.
func (p *Product) runDoubles(s *Scratch, o *Operands) {
	depth := p.Rows.Depth
	for i, place := range p.a {
		if s.a[i].value = math.Float64frombits(doubleAt(o.A, place)); p.Negate[i%depth%2] {
			s.a[i].value = -s.a[i].value
		}
	}
	for i, place := range p.b {
		s.b[i].value = math.Float64frombits(doubleAt(o.B, place))
	}
	_, flip := p.signOfC()
	for _, strip := range p.Strips {
		a := s.a[strip.Row*depth:][:depth]
		for j := range p.Width {
			place, bits := Place{strip.Lane + j, strip.Index}, o.Constant
			if o.C != nil {
				bits = doubleAt(o.C, place)
			}
			sum := math.Float64frombits(bits ^ uint64(flip)<<32)
			for k, b := range s.b[(strip.Column+j)*depth:][:depth] {
				sum = math.FMA(a[k].value, b.value, sum)
			}
			if bits = math.Float64bits(sum); math.IsNaN(sum) {
				bits = defaultDoubleNaN
			}
			low := 2*place.Index*Lanes + place.Lane
			s.sums[low], s.sums[low+Lanes] = uint32(bits), uint32(bits>>32)
		}
	}
	copy(o.D, s.sums[:])
}
