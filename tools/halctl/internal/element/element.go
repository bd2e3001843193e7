// Package element reads and prints the numbers that kernels take.
package element

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// Type is a type of number.
type Type struct {
	// Stored is the type in a .npy file. NumPy has no bf16, so its bits are stored as uint16.
	Stored npy.Type
	brain  bool
}

// Byte is the type of data about which nothing is known.
var Byte = Of(npy.Uint, 1)

// Names lists the types that [Lookup] knows.
const Names = "i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64"

var types = []Type{
	Of(npy.Int, 1), Of(npy.Int, 2), Of(npy.Int, 4), Of(npy.Int, 8),
	Of(npy.Uint, 1), Of(npy.Uint, 2), Of(npy.Uint, 4), Of(npy.Uint, 8),
	Of(npy.Float, 2), Of(npy.Float, 4), Of(npy.Float, 8),
	{Stored: npy.Type{Kind: npy.Uint, Size: 2}, brain: true},
}

// Of returns one of NumPy's types.
func Of(kind npy.Kind, size int) Type { return Type{Stored: npy.Type{Kind: kind, Size: size}} }

// Lookup returns the type with one of [Names], in any letter case.
func Lookup(name string) (Type, bool) {
	i := slices.IndexFunc(types, func(t Type) bool { return strings.EqualFold(t.String(), name) })
	if i < 0 {
		return Type{}, false
	}
	return types[i], true
}

// String returns a name such as "f32".
func (t Type) String() string {
	switch {
	case t.brain:
		return "bf16"
	case t.Stored.Kind == npy.Bool:
		return "bool"
	}
	return fmt.Sprintf("%c%d", t.Stored.Kind, t.bits())
}

// Size returns the bytes of one number.
func (t Type) Size() int { return t.Stored.Size }

func (t Type) bits() int { return 8 * t.Stored.Size }

// IsFloat reports whether t is a real floating-point type.
func (t Type) IsFloat() bool { return t.brain || t.Stored.Kind == npy.Float }

func (t Type) half() halfFormat {
	if t.brain {
		return bfloat16
	}
	return float16
}

// Parse returns the little-endian bytes of a number, for a type from [Lookup].
// An integer is decimal, or hexadecimal after 0x.
func (t Type) Parse(text string) ([]byte, error) {
	parse, form := t.parseInteger, "a whole number, such as 5 or 0x1f"
	if t.IsFloat() {
		parse, form = t.parseFloat, "a number, such as 0.5 or 1e-3"
	}
	bits, err := parse(strings.TrimSpace(text))
	switch {
	case errors.Is(err, strconv.ErrRange):
		return nil, fmt.Errorf("%s does not fit in %v", text, t)
	case err != nil:
		return nil, fmt.Errorf("%q is not %s", text, form)
	}
	return binary.LittleEndian.AppendUint64(nil, bits)[:t.Size()], nil
}

func (t Type) parseInteger(text string) (uint64, error) {
	digits, negative := strings.CutPrefix(strings.ToLower(text), "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	// Base 0 would read a leading zero as octal.
	base := 10
	if rest, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = rest, 16
	}
	n, err := strconv.ParseUint(digits, base, t.bits())
	signed, signBit := t.Stored.Kind == npy.Int, uint64(1)<<(t.bits()-1)
	switch {
	case err != nil:
		return 0, err
	case negative && (!signed && n > 0 || n > signBit), !negative && signed && n >= signBit:
		return 0, strconv.ErrRange
	case negative:
		return -n, nil
	}
	return n, nil
}

func (t Type) parseFloat(text string) (uint64, error) {
	if t.Size() == 4 {
		v, err := strconv.ParseFloat(text, 32)
		return uint64(math.Float32bits(float32(v))), err
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || t.Size() == 8 {
		return math.Float64bits(v), err
	}
	bits := t.half().encode(v)
	if math.IsInf(t.half().decode(bits), 0) && !math.IsInf(v, 0) {
		return 0, strconv.ErrRange
	}
	return uint64(bits), nil
}

// Format returns the shortest text that stands for the number at the start of data.
func (t Type) Format(data []byte) string {
	if t.Stored.Kind == npy.Complex {
		part := Of(npy.Float, t.Size()/2)
		imaginary := part.Format(data[part.Size():])
		if !strings.ContainsAny(imaginary[:1], "+-") {
			imaginary = "+" + imaginary
		}
		return part.Format(data) + imaginary + "j"
	}
	var word [8]byte
	copy(word[:], data[:t.Size()])
	bits, unused := binary.LittleEndian.Uint64(word[:]), 64-t.bits()
	switch {
	case t.Stored.Kind == npy.Int:
		return strconv.FormatInt(int64(bits<<unused)>>unused, 10)
	case !t.IsFloat():
		return strconv.FormatUint(bits, 10)
	case t.Size() == 2:
		return formatFloat(t.half().shortest(uint16(bits)), 64)
	case t.Size() == 4:
		return formatFloat(float64(math.Float32frombits(uint32(bits))), 32)
	}
	return formatFloat(math.Float64frombits(bits), 64)
}

func formatFloat(v float64, bits int) string { return strconv.FormatFloat(v, 'g', -1, bits) }
