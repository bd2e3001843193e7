package alu

import (
	"math"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// relation is a set of the ways in which two numbers can compare.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unordered
	ordered = less | equal | greater
)

// conditions gives the relations that make each comparison true.
var conditions = map[string]relation{
	"f": 0, "lt": less, "eq": equal, "le": less | equal, "gt": greater, "ge": greater | equal,
	"lg": less | greater, "ne": less | greater, "o": ordered, "u": unordered,
	"nge": unordered | less, "nlg": unordered | equal, "ngt": unordered | less | equal,
	"nle": unordered | greater, "nlt": unordered | greater | equal, "neq": unordered | less | greater,
	"t": unordered | ordered, "tru": unordered | ordered,
}

func comparisonOps() table {
	ops := table{}
	addComparisons[uint16](ops, "u16")
	addComparisons[int16](ops, "i16")
	addComparisons[uint32](ops, "u32")
	addComparisons[int32](ops, "i32")
	addComparisons[uint64](ops, "u64")
	addComparisons[int64](ops, "i64")
	addComparisons[half](ops, "f16")
	addComparisons[float32](ops, "f32")
	addComparisons[float64](ops, "f64")
	ops["v_cmp_class_f16"] = classify[half, uint16](halfClass)
	ops["v_cmp_class_f32"] = classify[float32, uint32](singleClass)
	ops["v_cmp_class_f64"] = classify[float64, uint32](doubleClass)
	return ops
}

func addComparisons[T number](ops table, suffix string) {
	for name, accepted := range conditions {
		// A comparison that accepts NaNs is computed as the negation of one that does not.
		var invert uint64
		if accepted&unordered != 0 {
			accepted, invert = ^accepted&ordered, ^invert
		}
		ops["v_cmp_"+name+"_"+suffix] = masked(func(_ []none, a, b []T, _ []none, _ uint64) (mask uint64) {
			if accepted&less != 0 {
				mask = lessLanes(a, b)
			}
			if accepted&greater != 0 {
				mask |= lessLanes(b, a)
			}
			if accepted&equal != 0 {
				mask |= equalLanes(a, b)
			}
			return mask ^ invert
		})
	}
}

func lessLanes[T number](a, b []T) (mask uint64) {
	for i := len(a) - 1; i >= 0; i-- {
		mask = mask<<1 | bit(a[i] < b[i])
	}
	return mask
}

func equalLanes[T number](a, b []T) (mask uint64) {
	for i := len(a) - 1; i >= 0; i-- {
		mask = mask<<1 | bit(a[i] == b[i])
	}
	return mask
}

// classify makes v_cmp_class from the function that finds a value's class. It sees subnormals in any mode.
func classify[T float, M integer](class func(T) uint32) Op {
	return masked(func(_ []none, a []T, classes []M, _ []none, _ uint64) (mask uint64) {
		for i, x := range a {
			mask |= bit(class(x)&uint32(classes[i]) != 0) << i
		}
		return mask
	}).keepingInputs()
}

func singleClass(x float32) uint32 { return fp.Class(floats.Single, uint64(math.Float32bits(x))) }
func doubleClass(x float64) uint32 { return fp.Class(floats.Double, math.Float64bits(x)) }

func halfClass(x half) uint32 {
	if fp.IsNaN(x) { // encoding would make it quiet
		return doubleClass(float64(x))
	}
	return fp.Class(floats.Half, uint64(floats.EncodeHalf(float64(x))))
}
