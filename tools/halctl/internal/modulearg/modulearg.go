// Package modulearg reads, prints, saves and checks the arguments and results of a
// program's function, in the notation of iree-run-module.
package modulearg

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// Value is an argument or a result on the host. The zero value is
// (null) or (ignored), which no result is.
type Value struct {
	element.Array
	// Scalar is set for a number that is passed by value, which a tensor of no axes is not.
	Scalar bool
	// fromNumPy is set if the type comes from a .npy file, which cannot say signless.
	fromNumPy bool
}

// IsNull reports whether v is the zero value.
func (v Value) IsNull() bool { return v.Type == 0 }

// TypeNames tells a user of the types.
const TypeNames = "i1, i4 to i64 (signless), si4 to si64, ui4 to ui64, f16, bf16, f32, f64, cf64, cf128, " +
	"f8E4M3FN, f8E4M3FNUZ, f8E5M2, f8E5M2FNUZ and f8E8M0FNU"

// typeName returns IREE's name for a type.
func typeName(t hal.ElementType) string {
	name, bits := t.String(), strconv.Itoa(t.Bits())
	switch {
	case t == hal.Bool:
		return "i1"
	case element.IsSignless(t):
		return "i" + bits
	case t.IsUnsigned():
		return "ui" + bits
	case t.IsInteger():
		return "si" + bits
	case !t.IsFloat():
		return "cf" + bits
	case t.Bits() <= 8:
		return "f" + strings.ToUpper(name[1:])
	}
	return name
}

// layout returns the shape and the type, as in "2x3xsi32".
func layout(a element.Array) string {
	return strings.TrimSuffix(a.Layout(), a.Type.String()) + typeName(a.Type)
}

// parseLayout undoes layout. The array has no data.
func parseLayout(text string) (a element.Array, err error) {
	malformed := fmt.Errorf("%w: %.40q is not a shape and a type, such as 2x3xf32; the types are %s", hal.ErrInvalidArgument, text, TypeNames)
	parts := strings.Split(strings.TrimSpace(text), "x")
	extents, name := parts[:len(parts)-1], parts[len(parts)-1]
	for _, t := range hal.ElementTypes() {
		if strings.EqualFold(name, typeName(t)) {
			a.Type = t
		}
	}
	if a.Type == 0 {
		return a, malformed
	}
	for _, extent := range extents {
		n, err := strconv.Atoi(extent)
		if err != nil || n < 0 {
			return a, malformed
		}
		a.Shape = append(a.Shape, n)
	}
	_, err = element.Size(a.Type, a.Shape)
	return a, err
}

// writtenInHex reports whether IREE writes the elements of a type as their bytes, and not as numbers.
func writtenInHex(t hal.ElementType) bool { return !t.IsInteger() && !t.IsFloat() }
