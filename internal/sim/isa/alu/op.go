package alu

import (
	"maps"
	"sync"

	"github.com/gohal/gohal/internal/base/floats"
)

// Op is what a vector ALU instruction computes, for all lanes at once. It also
// computes inactive lanes, on arbitrary values.
type Op struct {
	// Dst and Src are the types of the operands.
	Dst Type
	Src [3]Type
	// ReadsMask is set if it takes a lane mask. The instruction has that as its third
	// source, or in VCC if the third source is an ordinary value.
	ReadsMask bool
	Run       func(*Frame)

	// Bits of the mode that it treats as set, and as clear, whatever the register says.
	alwaysSet, alwaysClear Mode

	saturating *Op    // the variant of an integer operation for the clamp modifier
	directed   [4]*Op // the variants for rounding directions other than the nearest
}

// Frame holds the operands of an [Op]. Dst may be one of the sources.
type Frame struct {
	Dst   Vector
	Src   [3]Vector
	Lanes int
	Mode  Mode // from [Op.EffectiveMode]
	// Mask has a bit for each lane, such as a carry. An operation may read it, and overwrites it.
	Mask uint64
}

// Lookup returns the operation of a vector instruction, by the name that its row gives.
func Lookup(name string) (Op, bool) {
	op, ok := vectorOps()[name]
	return op, ok
}

// Saturating returns the variant of an integer operation that the clamp modifier selects, if it has one.
func (op *Op) Saturating() (Op, bool) {
	if op.saturating == nil {
		return Op{}, false
	}
	return *op.saturating, true
}

// EffectiveMode returns the mode that applies to the operation. A few ignore parts of the register.
func (op *Op) EffectiveMode(register Mode) Mode {
	return register&^(op.alwaysClear|modeOfOperation) | op.alwaysSet
}

// AlwaysScaling returns the operation for a chip on which the output modifier applies in every mode.
func (op Op) AlwaysScaling() Op {
	op.alwaysSet |= modeAlwaysScale
	return op
}

// ForRounding returns the variant that rounds as the mode says.
func (op *Op) ForRounding(m Mode) *Op {
	if m&modeRounding != 0 {
		if variant := op.directed[m.Rounding(op.Dst)]; variant != nil {
			return variant
		}
	}
	return op
}

// table holds operations by the names of their instructions.
type table map[string]Op

// masked makes an operation from a function that also takes and returns a lane mask.
func masked[D, A, B, C value](f func(d []D, a []A, b []B, c []C, mask uint64) uint64) Op {
	return Op{Dst: typeOf[D](), Src: [3]Type{typeOf[A](), typeOf[B](), typeOf[C]()}, Run: func(x *Frame) {
		n := x.Lanes
		x.Mask = f(View[D](x.Dst, n), View[A](x.Src[0], n), View[B](x.Src[1], n), View[C](x.Src[2], n), x.Mask)
	}}
}

// loop1, loop2 and loop3 make an operation from a function that loops over the lanes
// itself. Common instructions use these, to avoid a call for each lane.

func loop1[D, A value](f func(d []D, a []A)) Op {
	return masked(func(d []D, a []A, _, _ []none, _ uint64) uint64 { f(d, a); return 0 })
}

func loop2[D, A, B value](f func(d []D, a []A, b []B)) Op {
	return masked(func(d []D, a []A, b []B, _ []none, _ uint64) uint64 { f(d, a, b); return 0 })
}

func loop3[D, A, B, C value](f func(d []D, a []A, b []B, c []C)) Op {
	return masked(func(d []D, a []A, b []B, c []C, _ uint64) uint64 { f(d, a, b, c); return 0 })
}

// each1, each2 and each3 make an operation from a function that computes one lane.

func each1[D, A value](f func(A) D) Op {
	return loop1(func(d []D, a []A) {
		for i := range d {
			d[i] = f(a[i])
		}
	})
}

func each2[D, A, B value](f func(A, B) D) Op {
	return loop2(func(d []D, a []A, b []B) {
		for i := range d {
			d[i] = f(a[i], b[i])
		}
	})
}

func each3[D, A, B, C value](f func(A, B, C) D) Op {
	return loop3(func(d []D, a []A, b []B, c []C) {
		for i := range d {
			d[i] = f(a[i], b[i], c[i])
		}
	})
}

// byMode makes an operation from a function that computes one lane, and depends on the mode.
func byMode[D, A, B, C value](f func(A, B, C, Mode) D) Op {
	return Op{Dst: typeOf[D](), Src: [3]Type{typeOf[A](), typeOf[B](), typeOf[C]()}, Run: func(x *Frame) {
		n := x.Lanes
		d, a, b, c := View[D](x.Dst, n), View[A](x.Src[0], n), View[B](x.Src[1], n), View[C](x.Src[2], n)
		for i := range d {
			d[i] = f(a[i], b[i], c[i], x.Mode)
		}
	}}
}

func (op Op) readingMask() Op {
	op.ReadsMask = true
	return op
}

// flushing marks an operation that flushes 32-bit subnormals to zero, whatever the mode says.
func (op Op) flushing() Op {
	op.alwaysClear |= modeKeep32
	return op
}

// keepingInputs marks an operation that reads subnormals, whatever the mode says.
func (op Op) keepingInputs() Op {
	op.alwaysSet |= modeKeepInputs
	return op
}

// keepingOutput marks an operation that does not flush its result, whatever the mode says.
func (op Op) keepingOutput() Op {
	op.alwaysSet |= modeNeverFlushOutput
	return op
}

// inRange marks an integer operation that cannot overflow, so that the clamp modifier changes nothing.
func (op Op) inRange() Op {
	same := op
	op.saturating = &same
	return op
}

// reversed swaps the first two sources, which must be of one type.
func (op Op) reversed() Op {
	run := op.Run
	op.Run = func(x *Frame) {
		x.Src[0], x.Src[1] = x.Src[1], x.Src[0]
		run(x)
	}
	return op
}

var vectorOps = sync.OnceValue(func() table {
	all := table{}
	for _, group := range []table{
		commonBitOps(), commonArithmeticOps(), carryOps(), bitOps(), integerOps(), byteOps(),
		floatOps(), minMaxOps(), conversionOps(), packingOps(), comparisonOps(),
	} {
		maps.Copy(all, group)
	}
	detectUnderflows(all)
	for name, variant := range saturatingOps() {
		op := all[name]
		op.saturating = &variant
		all[name] = op
	}
	for r := floats.Up; r <= floats.TowardZero; r++ {
		variants := directedOps(r)
		detectUnderflows(variants)
		for name, variant := range variants {
			op := all[name]
			op.directed[r] = &variant
			all[name] = op
		}
	}
	return all
})
