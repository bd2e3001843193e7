package isa

import (
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// registerCount bounds the operands that name registers. SCC counts as one.
const registerCount = decode.V0 + avx2.VectorCount

// registerSet has a bit for each register.
type registerSet [(registerCount + 63) / 64]uint64

// registersOf returns the registers that some uses read, and those that they write, each moved up by index.
func registersOf(uses []decode.Use, index uint32) (read, written registerSet) {
	for _, use := range uses {
		use.First += decode.Operand(index)
		choose(use.Role == decode.Writes, &written, &read).addUse(use)
	}
	return read, written
}

func (s *registerSet) has(r decode.Operand) bool { return has(s[r/64], int(r)) }

func (s *registerSet) set(r decode.Operand, member bool) {
	s[r/64] = s[r/64]&^(1<<(r%64)) | bit(member)<<(r%64)
}

// addUse adds the registers of a use, as far as there are such.
func (s *registerSet) addUse(use decode.Use) {
	for r := use.First; r < min(use.First+decode.Operand(use.Count), registerCount); r++ {
		s.set(r, true)
	}
}

func (s *registerSet) add(other *registerSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *registerSet) meets(other *registerSet) bool {
	var common uint64
	for i := range s {
		common |= s[i] & other[i]
	}
	return common != 0
}

func (s *registerSet) all(yield func(decode.Operand) bool) {
	for i, word := range s {
		for n := range lanesOf(word) {
			if !yield(decode.Operand(64*i + n)) {
				return
			}
		}
	}
}
