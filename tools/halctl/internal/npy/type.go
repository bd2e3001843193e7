package npy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// UntypedError is for a file of raw records, which is how NumPy saves most of
// ml_dtypes' types. It matches [hal.ErrUnsupported].
type UntypedError struct {
	// Likely is the commonest type of the records' size.
	Likely hal.ElementType
}

func (e UntypedError) Error() string {
	return fmt.Sprintf("npy: the array holds raw records of %d bits, and does not say their type", e.Likely.Bits())
}

func (UntypedError) Unwrap() error { return hal.ErrUnsupported }

// inNumPy reports whether NumPy itself has a type.
func inNumPy(t hal.ElementType) bool {
	return t != hal.BFloat16 && t.Bits() >= 8 && (t.Bits() > 8 || !t.IsFloat())
}

// code returns NumPy's letter and size for a type, such as "f4". The bits of a type
// that NumPy lacks are an unsigned integer, which numpy.load always reads.
func code(t hal.ElementType) string {
	letter := 'c'
	switch {
	case !inNumPy(t), t.IsUnsigned():
		letter = 'u'
	case t == hal.Bool:
		letter = 'b'
	case t.IsInteger():
		letter = 'i'
	case t.IsFloat():
		letter = 'f'
	}
	return fmt.Sprintf("%c%d", letter, element.Width(t))
}

// descr is what a header says of the elements.
type descr struct {
	element hal.ElementType
	// untyped is set for raw records. Then element only has their size.
	untyped, bigEndian bool
}

// extensions has what ml_dtypes writes. Only one of its types says what it is.
var extensions = map[string]descr{
	"f1": {element: hal.Float8E5M2},
	"V1": {element: hal.Float8E4M3FN, untyped: true},
	"V2": {element: hal.BFloat16, untyped: true},
}

// others names, by code or by letter, what NumPy can save and no kernel can take.
var others = map[string]string{
	"O":   "Python objects",
	"S":   "byte strings",
	"U":   "Unicode strings",
	"V":   "raw records",
	"M":   "datetime64 values",
	"m":   "timedelta64 values",
	"c4":  "complex numbers of 32 bits",
	"f16": "long doubles, whose format depends on the CPU",
	"c32": "long doubles, whose format depends on the CPU",
}

// parseDescr reads a type such as "<f4".
func parseDescr(text string) (descr, error) {
	name := text
	if strings.IndexAny(name, "<>|=") == 0 {
		name = name[1:]
	}
	d, known := extensions[name]
	// Backwards, so that a signed type is found before the signless one.
	for _, t := range slices.Backward(hal.ElementTypes()) {
		if !known && inNumPy(t) && code(t) == name {
			d, known = descr{element: t}, true
		}
	}
	if known {
		d.bigEndian = text[0] == '>'
		return d, nil
	}
	for _, key := range []string{name, name[:min(1, len(name))]} {
		if what, ok := others[key]; ok {
			return d, errorf(hal.ErrUnsupported, "the array holds %s, of type %.40q; save it as a plain numeric type, with astype or view", what, text)
		}
	}
	return d, errorf(hal.ErrMalformed, "unknown element type %.40q", text)
}

// resolve returns the type that the elements have, if the user says as.
func (d descr) resolve(as hal.ElementType) (hal.ElementType, error) {
	sameWidth := element.Width(as) == element.Width(d.element)
	switch {
	case d.untyped && as == 0:
		return 0, UntypedError{Likely: d.element}
	case d.untyped && !sameWidth:
		return 0, errorf(hal.ErrInvalidArgument, "the array holds raw records of %d bits, which cannot be %v", d.element.Bits(), as)
	case d.untyped, sameWidth && !inNumPy(as) && (d.element.IsUnsigned() || d.element.IsInteger() && as.IsFloat()):
		return as, nil
	}
	return d.element, nil
}
