package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// instruction is one of the host's with two operands, in its forms for one word and for two.
type instruction [2]func(from, to operand.Op)

func sized(r reg.GPVirtual, words int) reg.Register {
	if words == 1 {
		return r.As32()
	}
	return r
}

// run writes the instruction, which changes a.
func (in instruction) run(words int, a, b reg.GPVirtual) {
	in[words-1](sized(b, words), sized(a, words))
}

// setScalar writes the op's result, and goes on to the next.
func setScalar(words int, value reg.GPVirtual) {
	instruction{ctx.MOVL, ctx.MOVQ}[words-1](sized(value, words), scalarRegister(shortAt(op("dst"))))
	next()
}

// scalar writes a routine with two sources. compute leaves the result in a. setSCC, unless
// it is nil, is the host's instruction that then gives SCC from its flags.
func scalar(name string, words int, setSCC func(operand.Op), compute func(a, b reg.GPVirtual)) {
	routine(name)
	a, b := scalarSource(0, words), scalarSource(1, words)
	compute(a, b)
	if setSCC != nil {
		setSCC(state("SCC"))
	}
	setScalar(words, a)
}

func scalarArithmetic() {
	with := func(f func(from, to operand.Op)) func(a, b reg.GPVirtual) {
		return func(a, b reg.GPVirtual) { f(b.As32(), a.As32()) }
	}
	carrying := func(f func(from, to operand.Op)) func(a, b reg.GPVirtual) {
		return func(a, b reg.GPVirtual) {
			ctx.NEGL(byteAt(state("SCC")).As32()) // which sets the carry unless it is zero
			with(f)(a, b)
		}
	}
	scalar("s_add_u32", 1, ctx.SETCS, with(ctx.ADDL))
	scalar("s_sub_u32", 1, ctx.SETCS, with(ctx.SUBL))
	scalar("s_addc_u32", 1, ctx.SETCS, carrying(ctx.ADCL))
	scalar("s_subb_u32", 1, ctx.SETCS, carrying(ctx.SBBL))
	scalar("s_add_i32", 1, ctx.SETOS, with(ctx.ADDL))
	scalar("s_sub_i32", 1, ctx.SETOS, with(ctx.SUBL))
	scalar("s_mul_i32", 1, nil, func(a, b reg.GPVirtual) { ctx.IMULL(b.As32(), a.As32()) })
	scalar("s_mul_hi_u32", 1, nil, func(a, b reg.GPVirtual) {
		ctx.IMULQ(b, a)
		ctx.SHRQ(operand.U8(32), a)
	})
	scalar("s_add_u64", 2, nil, func(a, b reg.GPVirtual) { ctx.ADDQ(b, a) })
	scalar("s_sub_u64", 2, nil, func(a, b reg.GPVirtual) { ctx.SUBQ(b, a) })
	scalar("s_mul_u64", 2, nil, func(a, b reg.GPVirtual) { ctx.IMULQ(b, a) })
}

func scalarBits(words int, suffix string) {
	not := func(r reg.GPVirtual) { ctx.NOTQ(r) }
	and, or := instruction{ctx.ANDL, ctx.ANDQ}, instruction{ctx.ORL, ctx.ORQ}
	testing := func(name string, compute func(a, b reg.GPVirtual)) { scalar(name+suffix, words, ctx.SETNE, compute) }
	testing("s_and_", func(a, b reg.GPVirtual) { and.run(words, a, b) })
	testing("s_or_", func(a, b reg.GPVirtual) { or.run(words, a, b) })
	testing("s_xor_", func(a, b reg.GPVirtual) { instruction{ctx.XORL, ctx.XORQ}.run(words, a, b) })
	testing("s_andn2_", func(a, b reg.GPVirtual) { not(b); and.run(words, a, b) })
	testing("s_orn2_", func(a, b reg.GPVirtual) { not(b); or.run(words, a, b) })
	// The host masks a shift's count just as a GPU does.
	shift := func(name string, forms ...func(count, from, to operand.Op)) {
		routine(name)
		a, count := sized(scalarSource(0, words), words), sized(scalarSource(1, 1), words)
		result := ctx.GP64()
		forms[words-1](count, a, sized(result, words))
		ctx.TESTQ(result, result)
		ctx.SETNE(state("SCC"))
		setScalar(words, result)
	}
	shift("s_lshl_"+suffix, ctx.SHLXL, ctx.SHLXQ)
	shift("s_lshr_"+suffix, ctx.SHRXL, ctx.SHRXQ)
	shift("s_ashr_i"+suffix[1:], ctx.SARXL, ctx.SARXQ)
	scalar("s_cselect_"+suffix, words, nil, func(a, b reg.GPVirtual) {
		ctx.CMPB(state("SCC"), operand.U8(0))
		ctx.CMOVQEQ(b, a)
	})
	routine("s_mov_" + suffix)
	setScalar(words, scalarSource(0, words))
}

func scalarComparisons() {
	comparison := func(name string, words int, setSCC func(operand.Op)) {
		routine("s_cmp_" + name)
		a, b := scalarSource(0, words), scalarSource(1, words)
		instruction{ctx.CMPL, ctx.CMPQ}.run(words, b, a) // Go's assembler has these operands in the other order
		setSCC(state("SCC"))
		next()
	}
	signed := []func(operand.Op){ctx.SETEQ, ctx.SETNE, ctx.SETLT, ctx.SETLE, ctx.SETGT, ctx.SETGE}
	unsigned := []func(operand.Op){ctx.SETEQ, ctx.SETNE, ctx.SETCS, ctx.SETLS, ctx.SETHI, ctx.SETCC}
	for i, condition := range []string{"eq", "lg", "lt", "le", "gt", "ge"} {
		comparison(condition+"_i32", 1, signed[i])
		comparison(condition+"_u32", 1, unsigned[i])
	}
	comparison("eq_u64", 2, ctx.SETEQ)
	comparison("lg_u64", 2, ctx.SETNE)
}

// branches writes the routines of branches. Those on a lane mask have it as their exec.
func branches() {
	branch := func(name string, notTaken func(operand.Op), test func()) {
		routine(name)
		test()
		unless(notTaken, follow)
		next()
	}
	routine("s_branch")
	follow()
	scc := func() { ctx.CMPB(state("SCC"), operand.U8(0)) }
	mask := func() { activeLanes() } // which sets the flags
	branch("s_cbranch_scc0", ctx.JNE, scc)
	branch("s_cbranch_scc1", ctx.JEQ, scc)
	for _, register := range []string{"vcc", "exec"} {
		branch("s_cbranch_"+register+"z", ctx.JNE, mask)
		branch("s_cbranch_"+register+"nz", ctx.JEQ, mask)
	}
}

// follow goes on with the program that a branch is linked to. It declines if there is none, or if the budget would run out.
func follow() {
	program, done := ctx.GP64(), byteAt(op("instruction"))
	ctx.Load(ctx.Param("p"), program)
	ctx.INCL(done.As32())
	target := copyOf(operand.Mem{Base: copyOf(field(program, "Program_Links")), Index: done, Scale: 8})
	ctx.TESTQ(target, target)
	unless(ctx.JNZ, decline)
	ctx.CMPQ(done, state("Budget"))
	unless(ctx.JLT, decline)
	ctx.SUBQ(done, state("Budget"))
	ctx.Store(target, ctx.Param("p"))
	ctx.MOVQ(field(target, "Program_ops"), opPointer)
	dispatch()
}

// laneReads writes the routines that move one lane of a vector register to a scalar one.
func laneReads() {
	read := func(lane reg.GPVirtual) {
		setScalar(1, wordAt(operand.Mem{Base: vectorRegister(sourceField(0, "number")), Index: lane, Scale: 4}))
	}
	routine("v_readfirstlane_b32")
	first := loaded(ctx.TZCNTQ, activeLanes())
	ctx.ANDL(operand.U8(63), first.As32())
	read(first)

	routine("v_readlane_b32")
	lane := scalarSource(1, 1)
	ctx.ANDQ(loaded(ctx.BSRQ, state("AllLanes")), lane)
	read(lane)
}
