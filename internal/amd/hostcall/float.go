package hostcall

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	defaultPrecision = 6
	// exactDigits is enough for any double. More would be zeros, which take time even if they are dropped.
	exactDigits = 767
)

func (c *conversion) appendFloat(out []byte, value float64) []byte {
	prefix, magnitude := c.sign(math.Signbit(value)), math.Abs(value)
	switch {
	case math.IsNaN(value):
		return c.appendPadded(out, prefix, "nan", false)
	case math.IsInf(value, 0):
		return c.appendPadded(out, prefix, "inf", false)
	}
	precision := c.precision
	if precision < 0 {
		precision = defaultPrecision
	}
	var digits, exponent string
	switch c.verb {
	case 'f', 'F':
		digits = strconv.FormatFloat(magnitude, 'f', precision, 64)
	case 'e', 'E':
		digits, exponent = scientific(magnitude, precision)
	case 'g', 'G':
		if c.alternate {
			digits, exponent = general(magnitude, max(precision, 1))
		} else {
			digits, exponent = general(magnitude, min(max(precision, 1), exactDigits))
			digits = trimFraction(digits)
		}
	default:
		prefix += "0x"
		digits, exponent = hexadecimal(magnitude, c.precision)
	}
	if c.alternate && !strings.Contains(digits, ".") {
		digits += "."
	}
	return c.appendPadded(out, prefix, digits+exponent, c.zeros)
}

// scientific returns a number's digits, with precision of them after the point, and its exponent as in "e+01".
func scientific(magnitude float64, precision int) (digits, exponent string) {
	text := strconv.FormatFloat(magnitude, 'e', precision, 64)
	at := strings.IndexByte(text, 'e')
	return text[:at], text[at:]
}

// general returns so many significant digits, with an exponent only if that is large or small.
func general(magnitude float64, significant int) (digits, exponent string) {
	digits, exponent = scientific(magnitude, significant-1)
	if power, _ := strconv.Atoi(exponent[1:]); -4 <= power && power < significant {
		return strconv.FormatFloat(magnitude, 'f', significant-1-power, 64), ""
	}
	return digits, exponent
}

// trimFraction drops the zeros that end a fraction, and the point if nothing follows it.
func trimFraction(digits string) string {
	if !strings.Contains(digits, ".") {
		return digits
	}
	return strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
}

// hexadecimal is scientific in base 16, and exact if precision is negative. Unlike strconv,
// glibc normalizes neither a subnormal number nor one that rounds up to 2.
func hexadecimal(magnitude float64, precision int) (digits, exponent string) {
	const fractionBits, fractionDigits, bias = 52, 13, 1023
	word := math.Float64bits(magnitude)
	significand, power := word&(1<<fractionBits-1), int(word>>fractionBits)-bias
	switch {
	case word == 0:
		power = 0
	case power == -bias:
		power++
	default:
		significand |= 1 << fractionBits
	}
	if 0 <= precision && precision < fractionDigits {
		dropped := 4 * (fractionDigits - precision)
		significand += 1<<(dropped-1) - 1 + significand>>dropped&1 // to nearest, and a tie to even
	}
	all := fmt.Sprintf("%014x", significand) + strings.Repeat("0", max(0, precision-fractionDigits))
	if digits = all[:1] + "." + all[1:]; precision < 0 {
		digits = trimFraction(digits)
	} else {
		digits = strings.TrimSuffix(digits[:2+precision], ".")
	}
	return digits, fmt.Sprintf("p%+d", power)
}
