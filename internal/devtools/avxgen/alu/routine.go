package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Sizes in bytes. A wave's register is two halves, each of four of the host's vectors.
const (
	vectorBytes   = 32
	halfVectors   = 4
	halfBytes     = halfVectors * vectorBytes
	registerBytes = 2 * halfBytes
	sourceBytes   = 16 // of an avx2.Source
)

// routine is a function of the type avx2.Routine that is being written.
type routine struct{ workspace, operands, exec reg.GPVirtual }

// function starts a function that only other routines jump to.
func function(name string) routine {
	fmt.Fprintf(&declarations, "func %s(w *Workspace, o *Operands, exec uint64) bool\n", name)
	ctx.Function(name)
	ctx.Attributes(attr.NOSPLIT)
	ctx.SignatureExpr("func(w, o *struct{}, exec uint64) bool")
	r := routine{ctx.GP64(), ctx.GP64(), ctx.GP64()}
	ctx.Load(ctx.Param("w"), r.workspace)
	ctx.Load(ctx.Param("o"), r.operands)
	ctx.Load(ctx.Param("exec"), r.exec)
	return r
}

// newRoutine starts a function, and lists it in the table under name.
func newRoutine(name string) routine {
	words := strings.Split(strings.TrimPrefix(name, "v_"), "_")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	identifier := strings.Join(words, "")
	fmt.Fprintf(&table, "%q: %s,\n", name, identifier)
	return function(identifier)
}

// field addresses a field of a Go struct, by the name that go_asm.h gives its offset.
func field(base reg.Register, name string) operand.Mem {
	return operand.Mem{Symbol: operand.Symbol{Name: name}, Base: base}
}

func (r routine) field(name string) operand.Mem { return field(r.workspace, "Workspace_"+name) }

// sourceField addresses a field of source i. The sources come first in the operands.
func (r routine) sourceField(i int, name string) operand.Mem {
	return field(r.operands, "Source_"+name).Offset(i * sourceBytes)
}

// register returns the address of the vector register whose offset lies at m.
func (r routine) register(m operand.Mem) reg.GPVirtual {
	p := ctx.GP64()
	ctx.MOVL(m, p.As32())
	ctx.ADDQ(r.field("Vectors"), p)
	return p
}

func (r routine) destination() reg.GPVirtual { return r.register(field(r.operands, "Operands_dst")) }

// finish returns from the routine.
func finish(ok bool) {
	result, err := ctx.ReturnIndex(0).Resolve()
	if err != nil {
		panic(err)
	}
	ctx.MOVB(map[bool]operand.U8{true: 1}[ok], result.Addr)
	ctx.VZEROUPPER()
	ctx.RET()
}

// jumpTo ends the routine in another, which gets the same arguments.
func jumpTo(name string) {
	target := operand.NewDataAddr(operand.Symbol{Name: "·" + name}, 0)
	ctx.Instruction(&ir.Instruction{Opcode: "JMP", Operands: []operand.Op{target}, IsTerminal: true})
}

// source walks over an operand's lanes. A scalar is a vector in the workspace, with no stride.
type source struct{ address, stride reg.GPVirtual }

// source prepares operand i, of one or two words.
func (r routine) source(i, words int) source {
	s, ready := source{r.register(r.sourceField(i, "vector")), ctx.GP64()}, fmt.Sprint("source", i)
	ctx.MOVWLZX(r.sourceField(i, "stride"), s.stride.As32())
	ctx.TESTL(s.stride.As32(), s.stride.As32())
	ctx.JNZ(operand.LabelRef(ready))
	ctx.MOVWLZX(r.sourceField(i, "scalar"), s.address.As32())
	ctx.ADDQ(r.field("Scalars"), s.address)
	uniform := r.field("uniform").Offset(i * vectorBytes)
	for word := range words {
		value := or(broadcast(operand.Mem{Base: s.address, Disp: 4 * word}), broadcast(r.sourceField(i, "constant").Offset(4*word)))
		ctx.VMOVDQU(value, uniform.Offset(word*registerBytes))
	}
	ctx.LEAQ(uniform, s.address)
	ctx.Label(ready)
	return s
}

// next loads the words of eight lanes, and moves on.
func (s source) next(words int) []vector {
	values := make([]vector, words)
	for word := range values {
		values[word] = load(operand.Mem{Base: s.address, Disp: word * registerBytes})
	}
	ctx.ADDQ(s.stride, s.address)
	return values
}

// half is the loop over 32 lanes at a time. It skips the upper ones if none of them is active.
type half struct {
	first reg.GPVirtual // the number of the first lane
}

// forHalves writes that loop. The label must be new in the routine.
func (r routine) forHalves(label string, body func(half)) {
	h, rest := half{ctx.GP64()}, ctx.GP64()
	ctx.XORL(h.first.As32(), h.first.As32())
	ctx.MOVQ(r.exec, rest)
	ctx.Label(label)
	body(h)
	ctx.ADDQ(operand.U8(32), h.first)
	ctx.SHRQ(operand.U8(32), rest)
	ctx.JNZ(operand.LabelRef(label))
}

// at addresses vector i of this half, in the register at m.
func (h half) at(m operand.Mem, i int) operand.Mem { return m.Idx(h.first, 4).Offset(i * vectorBytes) }

// bits returns this half's 32 bits of a mask, in every lane. See [laneSigns].
func (h half) bits(mask operand.Op) vector {
	shifted := ctx.GP64()
	ctx.SHRXQ(h.first, mask, shifted)
	return broadcastGP(shifted.As32())
}

// laneSigns moves the bits for vector i of a half to the sign of each lane.
func laneSigns(bits vector, i int) vector {
	var shifts [8]uint32
	for lane := range shifts {
		shifts[lane] = uint32(31 - 8*i - lane)
	}
	return apply(ctx.VPSLLVD, bits, data(shifts))
}

// gatherSigns puts the signs of vector i of a half into that half's bits.
func gatherSigns(bits reg.GPVirtual, signs vector, i int) {
	if i == 0 {
		ctx.VMOVMSKPS(signs, bits.As32())
		return
	}
	eight := ctx.GP32()
	ctx.VMOVMSKPS(signs, eight)
	ctx.SHLL(operand.U8(8*i), eight)
	ctx.ORL(eight, bits.As32())
}

// place ORs this half's bits into a mask.
func (h half) place(bits, mask reg.GPVirtual) {
	ctx.SHLXQ(h.first, bits, bits)
	ctx.ORQ(bits, mask)
}

func zeroed() reg.GPVirtual {
	r := ctx.GP64()
	ctx.XORL(r.As32(), r.As32())
	return r
}
