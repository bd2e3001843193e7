package element

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
)

// ParseLayout reads what [Array.Layout] writes. The array has no data.
func ParseLayout(text string) (Array, error) {
	var a Array
	// The type starts at the first part that is no number, since its name may have an x.
	for rest := strings.ToLower(text); ; {
		var known bool
		if a.Type, known = Lookup(rest); known {
			_, err := Size(a.Type, a.Shape)
			return a, err
		}
		var extent string
		extent, rest, _ = strings.Cut(rest, "x")
		n, err := strconv.Atoi(strings.TrimSpace(extent))
		if n < 0 || errors.Is(err, strconv.ErrSyntax) {
			return Array{}, fmt.Errorf("%q is not a shape and a type, such as 4x64xf32; the types are %s", text, Names)
		}
		a.Shape = append(a.Shape, n)
		// Checking now, with the smallest type, stops at once at a shape of too many axes.
		if _, err := Size(hal.Uint8, a.Shape); err != nil {
			return Array{}, err
		}
	}
}

// Parse reads a scalar. An integer is decimal, or hexadecimal after 0x, and a
// complex number is written as in Python.
func Parse(t hal.ElementType, text string) (Array, error) {
	parse, form := parseInteger, "a whole number, such as 5 or 0x1f"
	switch {
	case t == hal.Bool:
		parse, form = parseBool, "a truth value: true, false, 1 or 0"
	case t.IsFloat():
		parse, form = parseFloat, "a number, such as 0.5 or 1e-3"
	case IsInexact(t):
		parse, form = parseComplex, "a complex number, such as 1-0.5j"
	}
	data, err := parse(t, strings.ToLower(strings.TrimSpace(text)))
	switch {
	case errors.Is(err, strconv.ErrRange):
		return Array{}, fmt.Errorf("%s does not fit in %v", text, t)
	case err != nil:
		return Array{}, fmt.Errorf("%q is not %s", text, form)
	}
	return Pack(t, nil, data), nil
}

func parseBool(_ hal.ElementType, text string) ([]byte, error) {
	truth, err := strconv.ParseBool(text)
	if truth {
		return []byte{1}, nil
	}
	return []byte{0}, err
}

func parseInteger(t hal.ElementType, text string) ([]byte, error) {
	digits, negative := strings.CutPrefix(text, "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	// Base 0 would read a leading zero as octal.
	base := 10
	if rest, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = rest, 16
	}
	magnitude, err := strconv.ParseUint(digits, base, 64)
	n := Integer{Magnitude: magnitude, Negative: negative}
	if err == nil && !n.fits(t) {
		err = strconv.ErrRange
	}
	return n.appendTo(nil, t), err
}

func parseFloat(t hal.ElementType, text string) ([]byte, error) {
	precision := 64
	if t == hal.Float32 { // Through float64 it would be rounded twice.
		precision = 32
	}
	v, err := strconv.ParseFloat(text, precision)
	if err != nil {
		return nil, err
	}
	rounded, misfit := round(t, []float64{v})
	if misfit >= 0 {
		return nil, strconv.ErrRange
	}
	return rounded.Data, nil
}

func parseComplex(t hal.ElementType, text string) ([]byte, error) {
	v, err := strconv.ParseComplex(strings.Replace(text, "j", "i", 1), t.Bits())
	return FromFloats(t, []float64{real(v), imag(v)}).Data, err
}

// Text returns the shortest text that [Parse] reads as the element. A bool is 0 or 1.
func (a Array) Text(i int) string {
	one := Array{Type: a.Type, Data: a.Element(i)}
	if !IsInexact(a.Type) {
		n := one.Integer(0)
		if n.Negative {
			return "-" + strconv.FormatUint(n.Magnitude, 10)
		}
		return strconv.FormatUint(n.Magnitude, 10)
	}
	switch v := one.Floats(); {
	case len(v) == 2:
		return strings.Trim(strconv.FormatComplex(complex(v[0], v[1]), 'g', -1, a.Type.Bits()), "(i)") + "j"
	case a.Type.Bits() >= 32:
		return strconv.FormatFloat(v[0], 'g', -1, a.Type.Bits())
	default:
		return strconv.FormatFloat(one.shortest(v[0]), 'g', -1, 64)
	}
}

// shortest returns the number with the fewest decimal digits that rounds to a
// narrow scalar, whose value is v. A whole number of up to five digits stays exact.
func (a Array) shortest(v float64) float64 {
	if v == math.Trunc(v) && math.Abs(v) < 1e5 {
		return v
	}
	for digits := range 5 {
		short, err := strconv.ParseFloat(strconv.FormatFloat(v, 'e', digits, 64), 64)
		if rounded, misfit := round(a.Type, []float64{short}); err == nil && misfit < 0 && bytes.Equal(rounded.Data, a.Data) {
			return short
		}
	}
	return v
}

// Texts yields each element's index and [Array.Text], with the last axis varying fastest.
func (a Array) Texts() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		// A narrow type has few values, and the text of a narrow float takes a search.
		known := make(map[string]string)
		for i := range a.Len() {
			text, ok := known[string(a.Element(i))]
			if !ok {
				if text = a.Text(i); a.Type.Bits() <= 16 {
					known[string(a.Element(i))] = text
				}
			}
			if !yield(i, text) {
				return
			}
		}
	}
}

// JSON returns a number's text as JSON, which has only strings for NaN, the
// infinities and complex numbers.
func JSON(text string) json.RawMessage {
	if !json.Valid([]byte(text)) {
		text = strconv.Quote(text)
	}
	return json.RawMessage(text)
}
