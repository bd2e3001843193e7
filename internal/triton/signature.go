package triton

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// Param is a parameter of a kernel's signature, with what the compiler assumed of it.
type Param struct {
	// Name is empty before Triton 3.5.
	Name string
	// Type is as in the IR, with a star for a pointer: "i32" or "*bf16".
	Type      string
	IsPointer bool
	// Element is the type of the value, or of what it points to. It is zero for a descriptor.
	Element hal.ElementType
	// Divisor divides the value or the address. It is zero if nothing was assumed.
	Divisor uint32
	// HasShortRange says that all offsets from the pointer fit an int32.
	HasShortRange bool
}

// TypeAndDivisor returns text such as "*bf16:16", as Triton's tools write it.
func (p Param) TypeAndDivisor() string {
	if p.Divisor > 1 {
		return p.Type + ":" + strconv.Itoa(int(p.Divisor))
	}
	return p.Type
}

var (
	// A parameter reads: %x: !tt.ptr<f32> {tt.divisibility = 16 : i32} loc("x")
	paramPattern   = regexp.MustCompile(`^\s*%([\w.$-]+): (?:!tt\.ptr<(\w+)|([\w!.]+))[^{(]*(\{[^}]*\})?`)
	divisorPattern = regexp.MustCompile(`\btt\.divisibility = (\d{1,9})\b`)
	unnamedPattern = regexp.MustCompile(`^arg\d+$`)
)

// parseSignature reads the parameters of the public function in Triton's IR.
func parseSignature(ir string) ([]Param, error) {
	_, header, _ := strings.Cut(ir, "tt.func public @")
	_, list, _ := strings.Cut(header, "(")
	fields, closed := splitList(list)
	if !closed {
		return nil, input.Damaged("it has no whole signature of a kernel")
	}
	if err := input.Limit("the number of parameters", uint64(len(fields)), hal.MaxArgumentBytes); err != nil {
		return nil, err
	}
	params := make([]Param, len(fields))
	for i, field := range fields {
		match := paramPattern.FindStringSubmatch(field)
		if match == nil {
			return nil, input.Damaged("parameter %d is %.60q", i, field)
		}
		params[i] = newParam(match[1], match[2], match[3], match[4])
	}
	return params, nil
}

func newParam(name, pointee, value, attributes string) Param {
	p := Param{Type: value, Element: elementOf(pointee + value), HasShortRange: strings.Contains(attributes, "tt.pointer_range = 32")}
	if pointee != "" {
		p.Type, p.IsPointer = "*"+pointee, true
	}
	if !unnamedPattern.MatchString(name) {
		p.Name = name
	}
	if match := divisorPattern.FindStringSubmatch(attributes); match != nil {
		divisor, _ := strconv.Atoi(match[1]) // Nine digits fit.
		p.Divisor = uint32(divisor)
	}
	return p
}

// elementOf returns the type that MLIR names so, or zero. Its floats have our names.
func elementOf(name string) (t hal.ElementType) {
	if name == "i1" {
		return hal.Bool
	}
	if bits, isInteger := strings.CutPrefix(name, "i"); isInteger {
		name = "signless" + bits
	}
	_ = t.UnmarshalText([]byte(name)) // A type that is not known goes unchecked.
	return t
}

// splitList cuts text at the commas outside of brackets and strings, up to the
// parenthesis that closes the list. It reports whether there is one.
func splitList(text string) (fields []string, closed bool) {
	start, depth, quoted := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted // MLIR writes a quote within a string as \22.
		case quoted:
		case c == ',' && depth == 0:
			fields, start = append(fields, text[start:i]), i+1
		case c == ')' && depth == 0:
			if i > 0 {
				fields = append(fields, text[start:i])
			}
			return fields, true
		case strings.IndexByte("(<[{", c) >= 0:
			depth++
		case strings.IndexByte(")>]}", c) >= 0:
			depth--
		}
	}
	return nil, false
}
