// Package bytesize reads and prints sizes such as "64KiB".
package bytesize

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes. A pointer to one is a command-line flag.
type Size int64

var units = []string{"B", "KiB", "MiB", "GiB", "TiB"}

// Set reads a whole number with an optional binary unit, in any letter case.
func (s *Size) Set(text string) error {
	number, shift := strings.ToLower(strings.TrimSpace(text)), 0
	for i := len(units) - 1; i >= 0; i-- {
		if rest, ok := strings.CutSuffix(number, strings.ToLower(units[i])); ok {
			number, shift = strings.TrimSpace(rest), 10*i
			break
		}
	}
	n, err := strconv.ParseInt(number, 10, 64)
	if err != nil || n < 0 || n > math.MaxInt64>>shift {
		return errors.New("a size is a whole number of bytes, KiB, MiB or GiB, such as 1024 or 16KiB")
	}
	*s = Size(n << shift)
	return nil
}

// String gives the size in the largest unit that it fills, to one decimal.
func (s Size) String() string {
	value, unit := float64(s), 0
	for ; value >= 1024 && unit < len(units)-1; unit++ {
		value /= 1024
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + " " + units[unit]
}

// Type names the flag's value in help.
func (*Size) Type() string { return "BYTES" }
