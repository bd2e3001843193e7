package avx2

import "math"

// Operation is how a routine computes an operation of package alu.
type Operation struct {
	Routine Routine
	// Swapped is set if the routine takes the first two sources in the other order.
	Swapped bool
	// Invert has the bits to flip in the mask that it gives.
	Invert uint64
}

// Lookup returns the way to compute an operation. Its routine is nil if there is none, or if the
// host lacks AVX2. Floats are rounded to nearest, and subnormals are kept where the mode decides.
func Lookup(operation string) Operation {
	if c, ok := comparisons[operation]; ok {
		return c
	}
	return Operation{Routine: routines[operation]}
}

// comparisons derives each condition from one that has a routine.
var comparisons = func() map[string]Operation {
	all := map[string]Operation{}
	derive := func(holds, fails, suffix, from string, swapped bool) {
		all["v_cmp_"+holds+suffix] = Operation{routines["v_cmp_"+from], swapped, 0}
		all["v_cmp_"+fails+suffix] = Operation{routines["v_cmp_"+from], swapped, math.MaxUint64}
	}
	for suffix, unsigned := range map[string]string{"_u32": "_u32", "_i32": "_u32", "_u64": "_u64", "_i64": "_u64"} {
		derive("eq", "ne", suffix, "eq"+unsigned, false)
		derive("lt", "ge", suffix, "lt"+suffix, false)
		derive("gt", "le", suffix, "lt"+suffix, true)
	}
	derive("eq", "neq", "_f32", "eq_f32", false)
	derive("lg", "nlg", "_f32", "lg_f32", false)
	derive("o", "u", "_f32", "o_f32", false)
	derive("lt", "nlt", "_f32", "lt_f32", false)
	derive("gt", "ngt", "_f32", "lt_f32", true)
	derive("le", "nle", "_f32", "le_f32", false)
	derive("ge", "nge", "_f32", "le_f32", true)
	return all
}()
