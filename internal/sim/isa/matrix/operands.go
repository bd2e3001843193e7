package matrix

import "math"

// bitsAt returns an element of at most 32 bits, in the low bits of a word.
func bitsAt(registers []uint32, p Place, width int) uint32 {
	word, low := p.Index*width/32*Lanes+p.Lane, p.Index*width%32
	bits := registers[word] >> low
	if low+width > 32 {
		bits |= registers[word+Lanes] << (32 - low)
	}
	return bits
}

// decode reads A and B into s, with their signs and scales applied.
func (p *Product) decode(s *Scratch, o *Operands) {
	a, b, flush := s.a[:len(p.a)], s.b[:len(p.b)], p.flushesFactors(o.Mode)
	for i, place := range p.a {
		if a[i] = p.A.factor(bitsAt(o.A, place, p.A.Bits()), flush); p.Negate[i%p.Rows.Depth%2] {
			a[i].value = -a[i].value
		}
	}
	for i, place := range p.b {
		b[i] = p.B.factor(bitsAt(o.B, place, p.B.Bits()), flush)
	}
	if o.Scales != nil {
		p.Rows.scale(a, &o.Scales[0])
		p.Columns.scale(b, &o.Scales[1])
	}
}

func (p *Product) loadPositions(s *Scratch, o *Operands) {
	for i, place := range p.a {
		s.positions[i] = uint8(o.Positions[place.Lane] >> (o.FirstPosition + 2*place.Index) & 3)
	}
}

func (in Input) scale(factors []factor, scales *[Lanes]uint8) {
	for line := range in.Lines {
		for k, f := range factors[line*in.Depth:][:in.Depth] {
			factors[line*in.Depth+k] = f.scaled(scales[k/ScaleDepth*in.Lines+line])
		}
	}
}

// loadSums returns C with a word for each element, which is at Index*Lanes+Lane. Most
// instructions have the same registers for C and D, and then the result is D itself.
func (p *Product) loadSums(s *Scratch, o *Operands) []uint32 {
	keep, flip := p.signOfC()
	if p.Sum.Bits() == 32 && o.C != nil && !p.AbsC && !p.NegateC {
		if &o.C[0] == &o.D[0] {
			return o.D
		}
		return s.sums[:copy(s.sums[:], o.C)]
	}
	constant := p.Sum.widen(uint32(o.Constant))&keep ^ flip
	for _, strip := range p.Strips {
		row := p.sumsOf(strip, s.sums[:])
		if o.C == nil {
			for j := range row {
				row[j] = constant
			}
			continue
		}
		words, low := p.wordsOf(strip, o.C)
		for j, word := range words {
			row[j] = p.Sum.widen(word>>low)&keep ^ flip
		}
	}
	return s.sums[:]
}

func (p *Product) sumsOf(strip Strip, sums []uint32) []uint32 {
	return sums[strip.Index*Lanes+strip.Lane:][:p.Width]
}

// wordsOf returns the words that hold a strip of C or D, and the lowest bit of its elements.
func (p *Product) wordsOf(strip Strip, registers []uint32) (words []uint32, low int) {
	first := strip.Index * p.Sum.Bits()
	return registers[first/32*Lanes+strip.Lane:][:p.Width], first & 31
}

func (p *Product) storeSums(sums, d []uint32) {
	if &sums[0] == &d[0] {
		return
	}
	for _, strip := range p.Strips {
		row := p.sumsOf(strip, sums)
		words, low := p.wordsOf(strip, d)
		if p.Sum.Bits() == 32 {
			copy(words, row)
			continue
		}
		for j, sum := range row {
			words[j] = words[j]&^(math.MaxUint16<<low) | p.Sum.narrow(sum)<<low
		}
	}
}
