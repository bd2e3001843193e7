package isa

import (
	"maps"
	"sync"

	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// kernel is what a vector ALU instruction computes, for a run of lanes at once.
// It also computes inactive lanes, on arbitrary values.
type kernel struct {
	dst valueType
	src [3]valueType
	run func(*frame)

	readsMask bool // from the third source, or from VCC if that is a value
	// Bits of the mode that are taken as set and as clear, whatever the register says.
	forced, denied mode

	saturating *kernel    // replaces an integer kernel under the clamp modifier
	directed   [4]*kernel // replaces it, by rounding direction
}

// frame holds a kernel's operands. The result may be one of the sources.
type frame struct {
	dst   vector
	src   [3]vector
	lanes int
	mask  uint64 // a lane mask: going in, and coming out
}

type kernels map[string]kernel

// masked makes a kernel that may take and give a lane mask.
func masked[D, A, B, C value](f func(d []D, a []A, b []B, c []C, mask uint64) uint64) kernel {
	return kernel{dst: typeOf[D](), src: [3]valueType{typeOf[A](), typeOf[B](), typeOf[C]()}, run: func(x *frame) {
		n := x.lanes
		x.mask = f(view[D](x.dst, n), view[A](x.src[0], n), view[B](x.src[1], n), view[C](x.src[2], n), x.mask)
	}}
}

// loop1, loop2 and loop3 make a kernel from a loop over lanes. The common
// instructions are written so, as Go would not inline a function of one lane.

func loop1[D, A value](f func(d []D, a []A)) kernel {
	return masked(func(d []D, a []A, _, _ []none, _ uint64) uint64 { f(d, a); return 0 })
}

func loop2[D, A, B value](f func(d []D, a []A, b []B)) kernel {
	return masked(func(d []D, a []A, b []B, _ []none, _ uint64) uint64 { f(d, a, b); return 0 })
}

func loop3[D, A, B, C value](f func(d []D, a []A, b []B, c []C)) kernel {
	return masked(func(d []D, a []A, b []B, c []C, _ uint64) uint64 { f(d, a, b, c); return 0 })
}

// each1, each2 and each3 make a kernel from a function of one lane.

func each1[D, A value](f func(A) D) kernel {
	return loop1(func(d []D, a []A) {
		for i := range d {
			d[i] = f(a[i])
		}
	})
}

func each2[D, A, B value](f func(A, B) D) kernel {
	return loop2(func(d []D, a []A, b []B) {
		for i := range d {
			d[i] = f(a[i], b[i])
		}
	})
}

func each3[D, A, B, C value](f func(A, B, C) D) kernel {
	return loop3(func(d []D, a []A, b []B, c []C) {
		for i := range d {
			d[i] = f(a[i], b[i], c[i])
		}
	})
}

func (k kernel) readingMask() kernel {
	k.readsMask = true
	return k
}

// flushing marks an instruction that has no 32-bit subnormals in any mode.
func (k kernel) flushing() kernel {
	k.denied = modeKeep32
	return k
}

// reversed swaps the first two sources, which must be of one type.
func (k kernel) reversed() kernel {
	run := k.run
	k.run = func(x *frame) {
		x.src[0], x.src[1] = x.src[1], x.src[0]
		run(x)
	}
	return k
}

var vectorKernels = sync.OnceValue(func() kernels {
	all := kernels{}
	for _, group := range []kernels{
		commonBitKernels(), commonArithmeticKernels(), carryKernels(), bitKernels(), integerKernels(), byteKernels(),
		floatKernels(), conversionKernels(), packingKernels(), dotKernels(), comparisonKernels(),
	} {
		maps.Copy(all, group)
	}
	for name, variant := range saturatingKernels() {
		k := all[name]
		k.saturating = &variant
		all[name] = k
	}
	for r := fp.Up; r <= fp.TowardZero; r++ {
		for name, variant := range directedKernels(r) {
			k := all[name]
			k.directed[r] = &variant
			all[name] = k
		}
	}
	return all
})
