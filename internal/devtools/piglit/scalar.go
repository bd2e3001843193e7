package piglit

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/x448/float16"
)

type class int

const (
	signed class = iota
	unsigned
	float
)

// scalar is one of OpenCL's scalar types. Its values travel as their bits.
type scalar struct {
	class class
	size  int // in bytes

	mantissa    int // bits of a float's fraction
	minExponent int // of its smallest normal number
}

var scalars = map[string]scalar{
	"char": {class: signed, size: 1}, "uchar": {class: unsigned, size: 1},
	"short": {class: signed, size: 2}, "ushort": {class: unsigned, size: 2},
	"int": {class: signed, size: 4}, "uint": {class: unsigned, size: 4},
	"long": {class: signed, size: 8}, "ulong": {class: unsigned, size: 8},
	"half":   {class: float, size: 2, mantissa: 10, minExponent: -14},
	"float":  {class: float, size: 4, mantissa: 23, minExponent: -126},
	"double": {class: float, size: 8, mantissa: 52, minExponent: -1022},
}

func (s scalar) load(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b[:s.size])
	return binary.LittleEndian.Uint64(word[:])
}

func (s scalar) store(b []byte, bits uint64) {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], bits)
	copy(b[:s.size], word[:])
}

// parse returns the bits of a literal. An integer wraps, as in a C cast.
func (s scalar) parse(text string) (uint64, error) {
	if s.class != float {
		if n, err := strconv.ParseInt(text, 0, 64); err == nil {
			return uint64(n), nil
		}
		return strconv.ParseUint(text, 0, 64)
	}
	f, err := parseFloat(text)
	switch s.size {
	case 2:
		return halfBits(f), err
	case 4:
		return uint64(math.Float32bits(float32(f))), err
	}
	return math.Float64bits(f), err
}

// parseFloat reads what C's strtod does, which is a little more than Go's does.
func parseFloat(text string) (float64, error) {
	text = strings.ToLower(text)
	switch {
	case text == "nan" || text == "+nan":
		return math.Float64frombits(0x7ff8 << 48), nil
	case text == "-nan":
		return math.Float64frombits(0xfff8 << 48), nil
	case strings.Contains(text, "0x") && !strings.Contains(text, "p"):
		text += "p0"
	}
	return strconv.ParseFloat(text, 64)
}

// halfBits converts f to a half. It rounds toward zero, as piglit does.
func halfBits(f float64) uint64 {
	bits := uint64(float16.Fromfloat32(float32(f)))
	if abs := math.Abs(f); abs < 0x1p16 && math.Abs(halfValue(bits)) > abs {
		bits-- // The library rounded away from zero.
	}
	return bits
}

func halfValue(bits uint64) float64 { return float64(float16.Frombits(uint16(bits)).Float32()) }

func (s scalar) floatValue(bits uint64) float64 {
	switch s.size {
	case 2:
		return halfValue(bits)
	case 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func (s scalar) intValue(bits uint64) *big.Int {
	if s.class == unsigned {
		return new(big.Int).SetUint64(bits)
	}
	shift := 64 - 8*s.size
	return big.NewInt(int64(bits) << shift >> shift)
}

func (s scalar) format(bits uint64) string {
	if s.class == float {
		return fmt.Sprintf("%g (%#x)", s.floatValue(bits), bits)
	}
	return fmt.Sprintf("%d (%#x)", s.intValue(bits), bits)
}

// tolerance is how far a result may be from the expected value.
type tolerance struct {
	amount float64
	ulp    bool // the amount counts units in the last place

	finiteOnly bool // anything passes for a NaN or an infinity
}

// anyULP and more is how piglit says that precision is up to the implementation.
const anyULP = 1 << 24

func (s scalar) matches(got, want uint64, tol tolerance) bool {
	if got == want {
		return true
	}
	if s.class != float {
		diff := new(big.Int).Sub(s.intValue(got), s.intValue(want))
		return diff.CmpAbs(new(big.Int).SetUint64(uint64(tol.amount))) <= 0
	}
	g, w := s.floatValue(got), s.floatValue(want)
	switch {
	case tol.ulp && tol.amount >= anyULP, tol.finiteOnly && (math.IsNaN(w) || math.IsInf(w, 0)):
		return true
	case math.IsNaN(w):
		return math.IsNaN(g)
	case math.IsInf(w, 0):
		return false
	case tol.ulp:
		return math.Abs(g-w) <= math.Ldexp(tol.amount, max(math.Ilogb(w), s.minExponent)-s.mantissa)
	}
	return math.Abs(g-w) <= tol.amount
}
