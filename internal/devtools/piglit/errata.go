package piglit

import (
	"slices"
	"strings"
)

// errata lists, by the start of their names, the files that expect a NaN or an
// infinity where another result is right. Piglit's tester never notices, as it
// takes any number in their place. In these files alone we do the same.
var errata = []string{
	"fdiv-modifiers-",         // 4/0 is an infinity
	"builtin-float-copysign-", // copysign(4, NaN) is 4
	"builtin-float-fmod-",     // fmod(3, inf) is 3
	"builtin-float-pow-",      // pow(x, -inf) is 0 for x > 1
	"builtin-float-tgamma-",   // tgamma(0) is an infinity
	"vstorea_half-",           // a half3's padding, which ROCm writes, is marked with one
}

func hasErratum(name string) bool {
	return slices.ContainsFunc(errata, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// forgive leaves unchecked the outputs that should be a NaN or an infinity.
func (f *file) forgive() {
	for _, c := range f.cases {
		for i := range c.out {
			c.out[i].tolerance.finiteOnly = true
		}
	}
}
