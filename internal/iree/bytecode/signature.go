package bytecode

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/gohal/gohal/internal/base/input"
)

// Signature gives a function's types in IREE's letters: i, I, f and F for numbers of 32 and
// 64 bits, and r for a ref. Among an import's parameters, C and D enclose a tuple that repeats.
type Signature struct{ Params, Results string }

// String returns the signature as a file spells it, such as "0rICiD_r" or "0v_v".
func (s Signature) String() string {
	return "0" + cmp.Or(s.Params, "v") + "_" + cmp.Or(s.Results, "v")
}

// IsVariadic reports whether s has a tuple that repeats.
func (s Signature) IsVariadic() bool { return strings.Contains(s.Params, "C") }

// A call with no tuples skips their letters, so short tuples keep verifying linear in the code's size.
var signatureSyntax = regexp.MustCompile(`^0(?:v|((?:[iIfFr]|C[iIfFr]{1,32}D)*))(?:_(?:v|([iIfFr]*)))?$`)

// parseSignature takes an empty text, as IREE does, for no parameters and no results.
func parseSignature(text string) (Signature, error) {
	parts := signatureSyntax.FindStringSubmatch(cmp.Or(text, "0"))
	if parts == nil {
		return Signature{}, input.Damaged("%.200q is no signature", text)
	}
	return Signature{Params: parts[1], Results: parts[2]}, nil
}
