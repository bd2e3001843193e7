package access

import "strings"

// Checks is a set of the kinds of finding that a kernel is checked for.
type Checks uint16

// The kinds of finding.
const (
	CheckBounds        Checks = 1 << iota // an access outside the buffers or the LDS that the kernel was given
	CheckConflict                         // two commands use a byte with no barrier between them
	CheckRace                             // two waves of one dispatch do
	CheckUninitialized                    // a value that nobody wrote matters
	CheckBarrier                          // part of a workgroup skips a barrier
	CheckWaitcnt                          // a register is used before its load is waited for
	CheckWaitStates                       // or too soon after the instruction that wrote it
	CheckAtomic                           // the chip lacks an atomic for that kind of memory
	CheckArgument                         // an argument has the wrong type
	CheckNaN                              // an instruction makes a NaN

	// CheckMistakes is all but CheckNaN, since a correct kernel may make one.
	CheckMistakes = CheckNaN - 1
)

var checkNames = [...]string{
	"bounds", "conflict", "race", "uninitialized", "barrier", "waitcnt", "wait-states", "atomic", "argument", "nan",
}

// CheckNamed returns the check with a name as in a URI, or zero.
func CheckNamed(name string) Checks {
	for i, known := range checkNames {
		if name == known {
			return 1 << i
		}
	}
	return 0
}

// Has reports whether c holds any of some.
func (c Checks) Has(some Checks) bool { return c&some != 0 }

// String returns the names of the checks, joined by commas.
func (c Checks) String() string {
	var names []string
	for i, name := range checkNames {
		if c.Has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}
