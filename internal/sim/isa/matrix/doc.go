// Package matrix computes dot and matrix products as AMD's GPUs do, to the bit.
//
// A sum of products is made in steps. Each step adds a few products to the sum so far, and
// rounds. How many, and what is lost on the way, depends on the chip's [chip.Adder].
//
// The Go form in adder.go and fixedpoint.go defines the results. On a processor with AVX2,
// assembly computes the same for 16 sums at a time, if all values are of ordinary size.
//
// The package knows registers only as rows of [Lanes] words. Its caller says where the
// elements lie in them.
package matrix

// Lanes is the number of words in a register. The registers of an operand follow each other.
const Lanes = 64

// Mode holds the settings that a program can change as it runs.
type Mode struct {
	// Saturate gives a result that overflows the largest value of its type.
	Saturate bool
	// FlushSingles reads subnormal factors of 32 bits as zero.
	FlushSingles bool
}
