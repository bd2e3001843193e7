package hostcall

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// maxTextBytes bounds what widths and precisions can make of one printf.
const maxTextBytes = 1 << 20

// expand returns what C's printf would print, with the choices of glibc where C leaves any.
// A conversion is copied as it is written if it is malformed, lacks an argument or would make the text too long.
func expand(format []byte, args arguments) (out []byte) {
	for {
		start := bytes.IndexByte(format, '%')
		if start < 0 {
			return append(out, format...)
		}
		out, format = append(out, format[:start]...), format[start:]
		p := parser{rest: format[1:], args: args}
		c, ok := p.conversion()
		before := len(out)
		if ok = ok && max(c.elements, 1)*max(c.width, c.precision) <= maxTextBytes-before; ok {
			out, ok = c.appendAll(out, args)
		}
		if !ok {
			out = append(out[:before], format[:len(format)-len(p.rest)]...)
		}
		format = p.rest
	}
}

// conversion is what follows a percent sign.
type conversion struct {
	left, plus, space, alternate, zeros bool
	// precision is negative if there is none.
	width, precision int
	// elements is the length of an OpenCL vector, or 0.
	elements int
	// bits is the size of an integer.
	bits int
	verb byte
}

// parser reads one conversion. It takes a width or a precision of "*" from args.
type parser struct {
	rest []byte
	args arguments
	// starved is set if there was no argument for that.
	starved bool
}

func (p *parser) accept(prefix string) (found bool) {
	p.rest, found = bytes.CutPrefix(p.rest, []byte(prefix))
	return found
}

func (p *parser) conversion() (c conversion, ok bool) {
	afterFlags := bytes.TrimLeft(p.rest, "-+ #0'") // The last asks for a locale's grouping, and "C" has none.
	flags := string(p.rest[:len(p.rest)-len(afterFlags)])
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	c = conversion{left: has("-"), plus: has("+"), space: has(" "), alternate: has("#"), zeros: has("0"), precision: -1}
	p.rest = afterFlags
	if c.width = p.amount(); c.width < 0 {
		c.left, c.width = true, -c.width
	}
	if p.accept(".") {
		c.precision = p.amount()
	}
	isVector := p.accept("v")
	if isVector {
		c.elements = p.number()
	}
	c.bits = p.length()
	if len(p.rest) == 0 {
		return c, false
	}
	c.verb, p.rest = p.rest[0], p.rest[1:]
	switch c.elements {
	case 2, 3, 4, 8, 16:
		return c, !p.starved
	}
	return c, !p.starved && !isVector
}

// amount reads a width or a precision. One beyond maxTextBytes may come out less far beyond it.
func (p *parser) amount() int {
	if !p.accept("*") {
		return p.number()
	}
	value, ok := p.args.integer()
	p.starved = p.starved || !ok
	return min(max(int(int32(value)), -2*maxTextBytes), 2*maxTextBytes)
}

func (p *parser) number() (n int) {
	for ; len(p.rest) > 0 && '0' <= p.rest[0] && p.rest[0] <= '9'; p.rest = p.rest[1:] {
		n = min(10*n+int(p.rest[0]-'0'), 2*maxTextBytes)
	}
	return n
}

// lengthModifiers has C's and OpenCL's, each before any that starts it.
var lengthModifiers = []struct {
	text string
	bits int
}{{"hh", 8}, {"hl", 32}, {"h", 16}, {"ll", 64}, {"l", 64}, {"j", 64}, {"z", 64}, {"t", 64}, {"L", 64}}

func (p *parser) length() (bits int) {
	for _, modifier := range lengthModifiers {
		if p.accept(modifier.text) {
			return modifier.bits
		}
	}
	return 32
}

// appendAll converts the next argument. The elements of a vector are joined by commas.
func (c *conversion) appendAll(out []byte, args arguments) ([]byte, bool) {
	if c.elements == 0 {
		return c.appendOne(out, args)
	}
	elements, ok := args.vector(c.elements, c.bits)
	for i := 0; ok && i < c.elements; i++ {
		if i > 0 {
			out = append(out, ',')
		}
		out, ok = c.appendOne(out, elements)
	}
	return out, ok
}

func (c *conversion) appendOne(out []byte, args arguments) ([]byte, bool) {
	switch c.verb {
	case '%':
		return append(out, '%'), true
	case 'd', 'i', 'u', 'o', 'x', 'X', 'p':
		if value, ok := args.integer(); ok {
			return c.appendInteger(out, value), true
		}
	case 'f', 'F', 'e', 'E', 'g', 'G', 'a', 'A':
		if value, ok := args.float(); ok {
			return c.appendFloat(out, value), true
		}
	case 'c':
		if value, ok := args.integer(); ok {
			return c.appendPadded(out, "", string([]byte{byte(value)}), false), true
		}
	case 's':
		if text, ok := args.text(); ok {
			if c.precision >= 0 {
				text = text[:min(len(text), c.precision)]
			}
			return c.appendPadded(out, "", string(text), false), true
		}
	case 'n': // It would write through a pointer of the kernel's choice.
		_, ok := args.integer()
		return out, ok
	}
	return out, false
}

func (c *conversion) appendInteger(out []byte, value uint64) []byte {
	unused, base, prefix := 64-c.bits, 10, ""
	magnitude := value & (math.MaxUint64 >> unused)
	switch c.verb {
	case 'd', 'i':
		signed := int64(value) << unused >> unused
		if magnitude, prefix = uint64(signed), c.sign(signed < 0); signed < 0 {
			magnitude = -magnitude
		}
	case 'o':
		base = 8
	case 'x', 'X':
		if base = 16; c.alternate && magnitude != 0 {
			prefix = "0x"
		}
	case 'p':
		if value == 0 {
			return c.appendPadded(out, "", "(nil)", false)
		}
		magnitude, base, prefix = value, 16, c.sign(false)+"0x"
	}
	digits := ""
	if magnitude != 0 || c.precision != 0 {
		digits = strconv.FormatUint(magnitude, base)
	}
	digits = strings.Repeat("0", max(0, c.precision-len(digits))) + digits
	if c.verb == 'o' && c.alternate && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	return c.appendPadded(out, prefix, digits, c.zeros && c.precision < 0)
}

func (c *conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.plus:
		return "+"
	case c.space:
		return " "
	}
	return ""
}

// appendPadded fills the width. Zeros go between the prefix and the body.
func (c *conversion) appendPadded(out []byte, prefix, body string, zeros bool) []byte {
	missing := max(0, c.width-len(prefix)-len(body))
	var text string
	switch {
	case c.left:
		text = prefix + body + strings.Repeat(" ", missing)
	case zeros:
		text = prefix + strings.Repeat("0", missing) + body
	default:
		text = strings.Repeat(" ", missing) + prefix + body
	}
	if 'A' <= c.verb && c.verb <= 'Z' {
		text = strings.ToUpper(text)
	}
	return append(out, text...)
}
