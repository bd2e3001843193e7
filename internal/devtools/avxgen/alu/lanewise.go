package main

import "github.com/mmcloughlin/avo/operand"

// operation is computed lane by lane.
type operation struct {
	sources               []int // the words of each
	words                 int   // of the result
	readsMask, writesMask bool
	// settings, unless it is empty, makes the routine decline in a mode that is unusual in these avx2.Settings.
	settings string
	// declinesNaNs makes it decline if the result's last word is a NaN as a float32. That is
	// so for every NaN of 64 bits too. An operation can also use it to decline other cases.
	declinesNaNs bool
	compute      func(*lanes)
}

// The values of operation.settings.
const (
	singles        = "const_Singles"
	otherWidths    = "const_HalvesAndDoubles"
	signallingNaNs = singles + "|const_SignallingNaNs"
	allWidths      = singles + "|" + otherWidths
)

// lanes holds eight lanes of an operation's operands. Each lane's bit of a mask is its sign.
type lanes struct {
	src  [][]vector
	mask vector
	dst  []vector
}

// define writes the routine for an operation.
func define(name string, o operation) {
	routine(name)
	if o.settings != "" {
		withConstant(o.settings, func(settings operand.Op) { ctx.TESTB(settings, state("Unusual")) })
		unless(ctx.JZ, decline)
	}
	sources := make([]source, len(o.sources))
	for i, words := range o.sources {
		sources[i] = newSource(i, words)
	}
	out := &result{}
	if o.words == 0 {
		out.exec = activeLanes()
	} else {
		out = newResult(o.words, o.declinesNaNs)
	}
	mask := ctx.GP64()
	if o.writesMask {
		mask = zeroed()
	}
	forHalves(out.exec, func(h half) {
		var in vector
		if o.readsMask {
			in = h.maskIn()
		}
		signs := each(func(i int) vector {
			l := o.load(sources, in, i)
			o.compute(l)
			out.write(h, i, l.dst...)
			return l.mask
		})
		if o.writesMask {
			h.gatherSigns(signs, mask)
		}
		for _, s := range sources {
			s.advance()
		}
	})
	if o.writesMask {
		withConstant("const_invertsMask", func(flag operand.Op) { ctx.TESTB(flag, op("flags")) })
		unless(ctx.JZ, func() { ctx.NOTQ(mask) })
		ctx.ANDQ(out.exec, mask)
		setLaneMask(mask)
	}
	if o.words == 0 {
		next()
	} else {
		out.finish()
	}
}

// load returns vector i of the current half of each source.
func (o operation) load(sources []source, maskBits vector, i int) *lanes {
	l := &lanes{src: make([][]vector, len(sources))}
	for j, s := range sources {
		for word := range o.sources[j] {
			l.src[j] = append(l.src[j], load(s.at(word, i)))
		}
	}
	if o.readsMask {
		l.mask = laneSigns(maskBits, i)
	}
	return l
}

func of1(f func(a vector) vector) operation {
	return operation{sources: []int{1}, words: 1, compute: func(l *lanes) { l.dst = []vector{f(l.src[0][0])} }}
}

func of2(f func(a, b vector) vector) operation {
	return operation{sources: []int{1, 1}, words: 1, compute: func(l *lanes) { l.dst = []vector{f(l.src[0][0], l.src[1][0])} }}
}

func of3(f func(a, b, c vector) vector) operation {
	return operation{sources: []int{1, 1, 1}, words: 1, compute: func(l *lanes) {
		l.dst = []vector{f(l.src[0][0], l.src[1][0], l.src[2][0])}
	}}
}

// single is the operation that one of the host's instructions computes from two sources.
func single(instruction func(...operand.Op)) operation {
	return of2(func(a, b vector) vector { return apply(instruction, a, b) })
}

// on returns the operation as one that these settings of the mode apply to.
func (o operation) on(settings string) operation {
	o.settings = settings
	return o
}

// giving is on, for an operation whose result is a float.
func (o operation) giving(settings string) operation {
	o.declinesNaNs = true
	return o.on(settings)
}

func (o operation) reversed() operation {
	compute := o.compute
	o.compute = func(l *lanes) {
		l.src[0], l.src[1] = l.src[1], l.src[0]
		compute(l)
	}
	return o
}
