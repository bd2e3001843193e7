package npy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
)

// Kind is a family of element types, as NumPy's letter for it.
type Kind byte

// The kinds, and the sizes that each has.
const (
	Bool    Kind = 'b' // 1
	Int     Kind = 'i' // 1, 2, 4, 8
	Uint    Kind = 'u' // 1, 2, 4, 8
	Float   Kind = 'f' // 2, 4, 8
	Complex Kind = 'c' // 8, 16
)

// Type is the type of an array's elements.
type Type struct {
	Kind Kind
	Size int // in bytes
}

var kinds = map[Kind]struct {
	name  string
	sizes []int
}{
	Bool:    {"bool", []int{1}},
	Int:     {"int", []int{1, 2, 4, 8}},
	Uint:    {"uint", []int{1, 2, 4, 8}},
	Float:   {"float", []int{2, 4, 8}},
	Complex: {"complex", []int{8, 16}},
}

// String returns NumPy's name for the type, such as "float16".
func (t Type) String() string {
	kind, known := kinds[t.Kind]
	switch {
	case !known:
		return fmt.Sprintf("kind %q of %d bytes", t.Kind, t.Size)
	case t == Type{Bool, 1}:
		return kind.name
	}
	return kind.name + strconv.Itoa(8*t.Size)
}

func (t Type) valid() bool { return slices.Contains(kinds[t.Kind].sizes, t.Size) }

// wordSize returns the size of the units that have a byte order.
func (t Type) wordSize() int {
	if t.Kind == Complex {
		return t.Size / 2
	}
	return t.Size
}

// descr returns the type as a header spells it.
func (t Type) descr() string {
	if t.Size == 1 {
		return fmt.Sprintf("|%c1", t.Kind)
	}
	return fmt.Sprintf("<%c%d", t.Kind, t.Size)
}

// otherKinds names what NumPy can save and no kernel can take.
var otherKinds = map[Kind]string{
	'O': "Python objects",
	'S': "byte strings",
	'U': "Unicode strings",
	'V': "raw records (which is how bfloat16 and float8 are saved)",
	'M': "datetime64 values",
	'm': "timedelta64 values",
}

const convertAdvice = "save it as a plain numeric type, with astype or view"

// parseDescr reads a type such as "<f4".
func parseDescr(descr string) (t Type, bigEndian bool, err error) {
	code := descr
	if strings.IndexAny(code, "<>|=") == 0 {
		bigEndian, code = code[0] == '>', code[1:]
	}
	if code == "" {
		return t, false, errorf(hal.ErrMalformed, "unknown element type %.40q", descr)
	}
	t.Kind = Kind(code[0])
	if what, ok := otherKinds[t.Kind]; ok {
		return t, false, errorf(hal.ErrUnsupported, "the array holds %s, of type %.40q; %s", what, descr, convertAdvice)
	}
	t.Size, err = strconv.Atoi(code[1:])
	switch {
	case t.wordSize() == 16 && (t.Kind == Float || t.Kind == Complex):
		return t, false, errorf(hal.ErrUnsupported,
			"the array holds long doubles (%v), whose format depends on the CPU; %s", t, convertAdvice)
	case err != nil || !t.valid():
		return t, false, errorf(hal.ErrMalformed, "unknown element type %.40q", descr)
	}
	return t, bigEndian, nil
}
