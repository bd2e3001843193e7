package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A routine has no frame and is never called: run jumps to the first, and each to the next. These
// two registers point to the avx2.State and to the avx2.Op all along.
var statePointer, opPointer = reg.R12, reg.R13

// Sizes in bytes of an avx2.Op and an avx2.Source.
const (
	opBytes     = 32
	sourceBytes = 8
)

// entries lists the routines in the order of the jump table, each by the name that Go looks up.
var entries []string

func symbol(name string) string { return name + "<>" }

// function starts a function that only routines jump to. It has run's arguments.
func function(name string) {
	ctx.Function(symbol(name))
	ctx.Attributes(attr.NOSPLIT)
	ctx.SignatureExpr(signature)
}

const signature = "func(s, op, p *struct{}) (last *struct{}, instruction uint8)"

func routine(name string) {
	entries = append(entries, name)
	function(name)
}

// frame writes the way in from Go, and the way back.
func frame() {
	ctx.Function("run")
	ctx.Attributes(attr.NOSPLIT)
	ctx.SignatureExpr(signature)
	ctx.Load(ctx.Param("s"), statePointer)
	ctx.Load(ctx.Param("op"), opPointer)
	dispatch()

	routine("stop")
	instruction := ctx.GP8()
	ctx.MOVB(op("instruction"), instruction)
	ctx.Store(ctx.Load(ctx.Param("p"), ctx.GP64()), ctx.ReturnIndex(0))
	ctx.Store(instruction, ctx.ReturnIndex(1))
	ctx.VZEROUPPER()
	ctx.RET()
}

// field addresses a field of a Go struct, by the name that go_asm.h gives its offset.
func field(base reg.Register, name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: name}, Base: base}
}

func state(name string) operand.Mem   { return field(statePointer, "State_"+name) }
func located(name string) operand.Mem { return field(statePointer, "State_Located+Located_"+name) }
func op(name string) operand.Mem      { return field(opPointer, "Op_"+name) }

func sourceField(i int, name string) operand.Mem {
	return field(opPointer, "Op_src+Source_"+name).Offset(i * sourceBytes)
}

// withConstant writes an instruction with a constant of go_asm.h. avo accepts only numbers there.
func withConstant(name string, write func(placeholder operand.Op)) {
	write(operand.U8(0))
	file, _ := ctx.Result() // errors are reported at the end
	functions := file.Functions()
	instructions := functions[len(functions)-1].Instructions()
	last := instructions[len(instructions)-1]
	for i, o := range last.Operands {
		if o == operand.U8(0) {
			last.Operands[i] = operand.LabelRef("$(" + name + ")")
		}
	}
}

// jump ends a function. avo knows no jump out of one, so it is told which registers stay live.
func jump(to operand.Mem, live ...operand.Op) {
	ctx.Instruction(&ir.Instruction{
		Opcode: "JMP", Operands: []operand.Op{to}, Inputs: append(live, statePointer, opPointer), IsTerminal: true,
	})
}

func jumpTo(name string) { jump(operand.NewDataAddr(operand.Symbol{Name: "·" + symbol(name)}, 0)) }

var labels int

// unless writes code that the given conditional jump skips.
func unless(skip func(operand.Op), code func()) {
	labels++
	label := fmt.Sprint("skip", labels)
	skip(operand.LabelRef(label))
	code()
	ctx.Label(label)
}

// loop writes code that runs again while the given conditional jump is taken.
func loop(again func(operand.Op), code func()) {
	labels++
	label := fmt.Sprint("loop", labels)
	ctx.Label(label)
	code()
	again(operand.LabelRef(label))
}

func decline() { jumpTo("stop") }

func dispatch() {
	table, index := ctx.GP64(), byteAt(op("routine"))
	ctx.LEAQ(operand.NewDataAddr(operand.NewStaticSymbol("table"), 0), table)
	entry := operand.Mem{Base: table, Index: index, Scale: 8}
	jump(entry, entry)
}

// next goes on to the next op.
func next() {
	ctx.ADDQ(operand.U8(opBytes), opPointer)
	dispatch()
}

// The functions that return a general register return a new one.

func loaded(move func(from, to operand.Op), from operand.Op) reg.GPVirtual {
	r := ctx.GP64()
	move(from, r)
	return r
}

func byteAt(m operand.Mem) reg.GPVirtual   { return loaded(ctx.MOVBQZX, m) }
func shortAt(m operand.Mem) reg.GPVirtual  { return loaded(ctx.MOVWQZX, m) }
func wordAt(m operand.Mem) reg.GPVirtual   { return loaded(ctx.MOVLQZX, m) }
func copyOf(from operand.Op) reg.GPVirtual { return loaded(ctx.MOVQ, from) }

func zeroed() reg.GPVirtual {
	r := ctx.GP64()
	ctx.XORL(r.As32(), r.As32())
	return r
}

// scalarRegister addresses the scalar register with a number.
func scalarRegister(number reg.Register) operand.Mem { return state("S").Idx(number, 4) }

// pairAt reads two registers. The host would be slow to read them at once, if it has just written only one.
func pairAt(m operand.Mem) reg.GPVirtual {
	value, high := wordAt(m), wordAt(m.Offset(4))
	ctx.SHLQ(operand.U8(32), high)
	ctx.ORQ(high, value)
	return value
}

// scalarSource returns the value of source i, which is a scalar of one or two words.
func scalarSource(i, words int) reg.GPVirtual {
	register := scalarRegister(shortAt(sourceField(i, "number")))
	if words == 1 {
		value := wordAt(register)
		ctx.ORL(sourceField(i, "constant"), value.As32())
		return value
	}
	value := pairAt(register)
	ctx.ORQ(loaded(ctx.MOVLQSX, sourceField(i, "constant")), value)
	return value
}
