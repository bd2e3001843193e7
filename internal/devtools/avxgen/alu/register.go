package main

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Sizes in bytes. A wave's register is two halves, each of four of the host's vectors.
const (
	vectorBytes   = 32
	halfVectors   = 4
	registerShift = 8
	registerBytes = 1 << registerShift
)

// vectorRegister returns the address of the register whose number lies at m. The file starts the state.
func vectorRegister(m operand.Mem) reg.GPVirtual {
	address := shortAt(m)
	ctx.SHLL(operand.U8(registerShift), address.As32())
	ctx.ADDQ(statePointer, address)
	return address
}

// activeLanes returns the mask in the op's exec.
func activeLanes() reg.GPVirtual {
	mask := pairAt(scalarRegister(byteAt(op("exec"))))
	ctx.ANDQ(state("AllLanes"), mask)
	return mask
}

// setLaneMask writes the op's resulting mask. A wave of 32 lanes leaves the second register alone.
func setLaneMask(mask reg.GPVirtual) {
	pair := scalarRegister(byteAt(op("maskOut")))
	ctx.MOVL(mask.As32(), pair)
	ctx.CMPL(state("AllLanes").Offset(4), operand.U8(0))
	unless(ctx.JZ, func() { ctx.MOVQ(mask, pair) })
}

// source walks over the halves of an operand. A scalar is half a register of the state, with no stride.
type source struct {
	address reg.GPVirtual
	index   int
}

func newSource(i, words int) source {
	s := source{vectorRegister(sourceField(i, "number")), i}
	ctx.CMPW(sourceField(i, "stride"), operand.U8(0))
	unless(ctx.JNZ, func() {
		register, fixed := scalarRegister(shortAt(sourceField(i, "number"))), broadcast(sourceField(i, "constant"))
		ctx.LEAQ(state("uniform").Offset(2*i*registerBytes), s.address)
		for word := range words {
			value := or(broadcast(register.Offset(4*word)), fixed)
			for j := range halfVectors {
				ctx.VMOVDQU(value, s.at(word, j))
			}
			if word+1 < words {
				fixed = signedRightBy(fixed, 31)
			}
		}
	})
	return s
}

// at addresses a word of vector i of the current half.
func (s source) at(word, i int) operand.Mem {
	return operand.Mem{Base: s.address, Disp: word*registerBytes + i*vectorBytes}
}

func (s source) advance() { ctx.ADDQ(shortAt(sourceField(s.index, "stride")), s.address) }

// half is the loop over 32 lanes at a time.
type half struct {
	first reg.GPVirtual // the number of the first lane
}

// forHalves writes that loop. It skips the upper lanes if exec has none of them.
func forHalves(exec operand.Op, body func(half)) {
	h, rest := half{zeroed()}, copyOf(exec)
	loop(ctx.JNZ, func() {
		body(h)
		ctx.ADDQ(operand.U8(32), h.first)
		ctx.SHRQ(operand.U8(32), rest)
	})
}

// at addresses vector i of this half, in the register at m.
func (h half) at(m operand.Mem, i int) operand.Mem { return m.Idx(h.first, 4).Offset(i * vectorBytes) }

// bits returns this half's 32 bits of a mask, in every lane. See [laneSigns].
func (h half) bits(mask operand.Op) vector {
	shifted := ctx.GP64()
	ctx.SHRXQ(h.first, mask, shifted)
	return broadcastGP(shifted.As32())
}

// maskIn is bits for the mask that the op reads.
func (h half) maskIn() vector {
	number := copyOf(h.first)
	ctx.SHRL(operand.U8(5), number.As32())
	ctx.ADDQ(byteAt(op("maskIn")), number)
	return broadcast(scalarRegister(number))
}

// laneSigns moves the bits for vector i of a half to the sign of each lane.
func laneSigns(bits vector, i int) vector {
	var shifts [8]uint32
	for lane := range shifts {
		shifts[lane] = uint32(31 - 8*i - lane)
	}
	return left(bits, data(shifts))
}

// gatherSigns ORs the signs of the half's four vectors into its part of a mask.
func (h half) gatherSigns(signs []vector, mask reg.GPVirtual) {
	// Packing keeps the signs, but mixes the vectors' halves.
	packed := apply(ctx.VPACKSSWB, apply(ctx.VPACKSSDW, signs[0], signs[1]), apply(ctx.VPACKSSDW, signs[2], signs[3]))
	bits := ctx.GP64()
	ctx.VPMOVMSKB(apply(ctx.VPERMD, load(data([8]uint32{0, 4, 1, 5, 2, 6, 3, 7})), packed), bits.As32())
	ctx.SHLXQ(h.first, bits, bits)
	ctx.ORQ(bits, mask)
}

// each returns what f gives for each vector of a half.
func each(f func(i int) vector) (all []vector) {
	for i := range halfVectors {
		all = append(all, f(i))
	}
	return all
}

// fill writes the routine of avx2.State.Fill.
func fill() {
	routine("fill")
	register, value, count := vectorRegister(op("dst")), broadcast(sourceField(0, "constant")), wordAt(sourceField(1, "constant"))
	loop(ctx.JNZ, func() {
		forHalves(state("AllLanes"), func(h half) {
			for i := range halfVectors {
				ctx.VMOVDQU(value, h.at(operand.Mem{Base: register}, i))
			}
		})
		ctx.ADDQ(operand.U32(registerBytes), register)
		ctx.DECL(count.As32())
	})
	next()
}
