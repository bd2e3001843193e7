package alu

import "github.com/gohal/gohal/internal/sim/isa/fp"

func minMaxOps() table {
	ops := table{}
	addIntegerMinMax[uint16](ops, "u16")
	addIntegerMinMax[int16](ops, "i16")
	addIntegerMinMax[uint32](ops, "u32")
	addIntegerMinMax[int32](ops, "i32")
	addFloatMinMax[half](ops, "f16")
	addFloatMinMax[float32](ops, "f32")
	addFloatMinMax[float64](ops, "f64")
	return ops
}

// selections returns the operations that are made of a minimum and a maximum. Their names
// lack a type, and are built from the names of those two.
func selections[T number](minName, maxName string, lesser, greater func(a, b T) T) table {
	return table{
		minName:           each2(lesser),
		maxName:           each2(greater),
		minName + "3":     each3(func(a, b, c T) T { return lesser(lesser(a, b), c) }),
		maxName + "3":     each3(func(a, b, c T) T { return greater(greater(a, b), c) }),
		minName + maxName: each3(func(a, b, c T) T { return greater(lesser(a, b), c) }),
		maxName + minName: each3(func(a, b, c T) T { return lesser(greater(a, b), c) }),
	}
}

func median[T number](a, b, c T) T { return max(min(a, b), min(max(a, b), c)) }

func addIntegerMinMax[T integer](ops table, suffix string) {
	group := selections("min", "max", func(a, b T) T { return min(a, b) }, func(a, b T) T { return max(a, b) })
	group["med3"] = each3(median[T])
	for name, op := range group {
		ops["v_"+name+"_"+suffix] = op.inRange()
	}
}

// floatSelections adds the median to [selections]. If there is a NaN, the median is the minimum.
func floatSelections[T float](lesser, greater func(a, b T) T) table {
	group := selections("min", "max", lesser, greater)
	group["med3"] = each3(func(a, b, c T) T {
		if fp.IsNaN(a) || fp.IsNaN(b) || fp.IsNaN(c) {
			return lesser(lesser(a, b), c)
		}
		return median(a, b, c)
	})
	return group
}

func addFloatMinMax[T float](ops table, suffix string) {
	for name, op := range selections("minimum", "maximum", fp.Minimum[T], fp.Maximum[T]) {
		ops["v_"+name+"_"+suffix] = op.keepingOutput()
	}
	inIEEEMode := floatSelections(fp.Min[T], fp.Max[T])
	for name, op := range floatSelections(fp.MinNum[T], fp.MaxNum[T]) {
		ops["v_"+name+"_num_"+suffix] = op.keepingOutput()
		// Before gfx12, the mode says whether a signalling NaN is ignored.
		ignore, signal := op.Run, inIEEEMode[name].Run
		op.Run = func(x *Frame) { choose(x.Mode&ModeIEEE != 0, signal, ignore)(x) }
		ops["v_"+name+"_"+suffix] = op.keepingOutput()
	}
}
