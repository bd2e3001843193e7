package avx2

import "slices"

// Op is a routine with its operands. A routine checks no bounds, so an op whose registers do not exist has none.
type Op struct {
	routine         routine
	flags           flags
	dst             uint16
	exec            uint8 // the scalar pair with the active lanes
	maskIn, maskOut uint8 // the pairs with the lane masks that it reads and writes
	instruction     uint8 // its index in the program
	src             [3]Source
}

// routine is an index in the generated table. The first one, stop, returns to Go.
type routine uint8

const stop routine = 0

type flags uint8

const (
	invertsMask flags = 1 << iota
	restores
)

// Source is a value for each lane, of 32 or 64 bits.
type Source struct {
	constant int32
	number   uint16
	stride   uint16 // the bytes from 32 lanes to the next 32, or 0 for a scalar
}

// Vector returns the source that is a vector register, or a pair of them.
func Vector(number int) Source { return Source{number: uint16(number), stride: 4 * 32} }

// Scalar returns the source that is a scalar register, or a pair, ORed with a constant that is
// extended with its sign. A plain constant thus needs a pair of registers that hold zero.
func Scalar(number uint8, constant int32) Source {
	return Source{number: uint16(number), constant: constant}
}

// ScalarOp returns the op for a scalar operation of package alu, whose result goes to register dst.
func ScalarOp(operation string, dst uint8, src ...Source) Op {
	op := Op{routine: routines[operation], dst: uint16(dst)}
	copy(op.src[:], src)
	return op
}

// VectorOp returns the op for a vector operation, for the lanes in the scalar pair exec.
func VectorOp(operation string, exec uint8, dst int, src ...Source) Op {
	const last = VectorCount - 4 // at which the widest operand can start
	if dst < 0 || dst > last || slices.ContainsFunc(src, func(s Source) bool { return s.number > last }) {
		return Op{}
	}
	op := Op{routine: routines[operation], exec: exec, dst: uint16(dst)}
	copy(op.src[:], src)
	if c, ok := comparisons[operation]; ok {
		op.routine, op.flags = routines[c.routine], c.flags
		if c.swapped {
			op.src[0], op.src[1] = op.src[1], op.src[0]
		}
	}
	return op
}

// WithMask returns op with the scalar pairs of its lane masks: the one that it reads, and the one that it writes.
func (op Op) WithMask(in, out uint8) Op {
	op.maskIn, op.maskOut = in, out
	return op
}

// Restoring returns op such that its destination is unchanged if it declines. Otherwise it may be garbage.
func (op Op) Restoring() Op {
	op.flags |= restores
	return op
}

// comparison derives a condition from one that has a routine.
type comparison struct {
	routine string
	swapped bool
	flags   flags
}

var comparisons = func() map[string]comparison {
	all := map[string]comparison{}
	derive := func(holds, fails, suffix, from string, swapped bool) {
		all["v_cmp_"+holds+suffix] = comparison{"v_cmp_" + from, swapped, 0}
		all["v_cmp_"+fails+suffix] = comparison{"v_cmp_" + from, swapped, invertsMask}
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
