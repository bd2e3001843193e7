package input

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// ParseSize reads a size such as 512mib, 1.5g or 16gb, or returns zero. As in the sizes of GPUs'
// memory, every unit is a power of 1024.
func ParseSize(s string) uint64 {
	number := strings.TrimRight(s, "kmgtib ")
	unit := strings.TrimSpace(s[len(number):])
	shift := 0
	if unit != "" && unit != "b" {
		shift = 10 * (1 + strings.IndexByte("kmgt", unit[0]))
		if shift == 0 || !slices.Contains([]string{"", "b", "ib"}, unit[1:]) {
			return 0
		}
	}
	n, err := strconv.ParseFloat(number, 64)
	if bytes := math.Ldexp(n, shift); err == nil && bytes > 0 && bytes < math.MaxInt64 {
		return uint64(bytes)
	}
	return 0
}
