package isa

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/fp"
)

// element is the type of a matrix's elements. A float64 holds any of their values.
type element struct {
	width  uint
	decode func(bits uint64) float64
	encode func(x float64) uint64
}

func floatElement(f floats.Format, width uint) element {
	return element{
		width,
		func(bits uint64) float64 { return f.Decode(uint32(bits)) },
		func(x float64) uint64 { return uint64(f.Encode(x, floats.NearestEven)) },
	}
}

func integerElement(width uint, signed bool) element {
	return element{
		width,
		func(bits uint64) float64 {
			if signed {
				return float64(signExtend(uint32(bits), width))
			}
			return float64(field(uint32(bits), 0, width))
		},
		func(x float64) uint64 { return uint64(int64(x)) },
	}
}

func decodeSingle(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) }

var elements = map[string]element{
	"f64":  {64, math.Float64frombits, math.Float64bits},
	"f32":  {32, decodeSingle, func(x float64) uint64 { return uint64(math.Float32bits(float32(x))) }},
	"xf32": {width: 32, decode: func(bits uint64) float64 { return decodeSingle(bits &^ (1<<13 - 1)) }},
	"f16":  floatElement(floats.Half, 16), "bf16": floatElement(floats.BFloat, 16),
	"fp8": floatElement(floats.FP8, 8), "bf8": floatElement(floats.BF8, 8),
	"i32": integerElement(32, true), "i8": integerElement(8, true),
	"iu8": integerElement(8, false), "iu4": integerElement(4, false),
}

// flushing returns the element with subnormals read as zero.
func (e element) flushing(f floats.Format) element {
	decode := e.decode
	e.decode = func(bits uint64) float64 { return decode(choose(bits&f.Exponent() == 0, bits&f.Sign(), bits)) }
	return e
}

// matrixOperand is a matrix in vector registers, or a scalar that stands for every element.
type matrixOperand struct {
	scalarSource
	element
	places      []place
	clear, flip uint64 // the sign bit, for abs and neg
}

// locate returns the register of an element, and its lowest bit there.
func (o *matrixOperand) locate(p place) (decode.Operand, uint) {
	position := uint(p.index) * o.width
	return o.operand + decode.Operand(position/32), position % 32
}

func (o *matrixOperand) load(w *wave, values []float64) []float64 {
	values = values[:0]
	for _, p := range o.places {
		var bits uint64
		r, low := o.locate(p)
		switch {
		case !o.operand.IsVector():
			bits = o.read(w)
		case o.width == 64:
			bits = uint64(w.reg(r)[p.lane]) | uint64(w.reg(r + 1)[p.lane])<<32
		default:
			bits = uint64(w.reg(r)[p.lane] >> low)
		}
		values = append(values, o.decode(bits&^o.clear^o.flip))
	}
	return values
}

func (o *matrixOperand) store(w *wave, values []float64) {
	for i, p := range o.places {
		r, low := o.locate(p)
		bits, cell, mask := o.encode(values[i]), &w.reg(r)[p.lane], uint32(lowLanes(int(o.width)))<<low
		*cell = *cell&^mask | uint32(bits)<<low&mask
		if o.width == 64 {
			w.reg(r + 1)[p.lane] = uint32(bits >> 32)
		}
	}
}

// matrixOp is D = A×B + C. The elements of B are listed by columns, the others by rows.
// All lanes take part, whatever EXEC says.
type matrixOp struct {
	matrixShape
	a, b, c, d matrixOperand
	positions  *matrixOperand // for a sparse A, where each stored element lies in its group of four
	dot        func(a, b []float64, c float64) float64
}

// matrixName captures the result's type, m, n, k, and the types of A and B.
var matrixName = regexp.MustCompile(`^v_[a-z]+_(\w+)_(\d+)x(\d+)x(\d+)_?(?:\d+b_)?([a-z]+\d+)(?:_1k|_([a-z]+8))?$`)

// product compiles the matrix instructions. It returns nil for others.
func (c *compiler) product(in *decode.Inst) step {
	if in.Op.Name != "matrix" {
		return nil
	}
	name := in.Name
	parts := matrixName.FindStringSubmatch(name)
	if parts == nil {
		return nil
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i])
		return n
	}
	result, input := parts[1], parts[5]
	op := &matrixOp{matrixShape: matrixShape{m: number(2), n: number(3), k: number(4)}, dot: dotRoundedOnce}
	op.a.operand, op.b.operand, op.d.operand = c.register(in.Src[0]), c.register(in.Src[1]), c.register(in.Dst)
	op.a.element, op.b.element = elements[input], elements[cmp.Or(parts[6], input)]
	op.c.operand, op.c.element, op.d.element = in.Src[2], elements[result], elements[result]
	if !op.c.operand.IsVector() {
		op.c.scalarSource = c.scalarSource(in.Src[2], choose(result == "f64", alu.F64, choose(result == "f16", alu.F16, alu.F32)), in.Literal)
		op.c.constant >>= 16 * bit(result == "bf16")
	}
	switch input {
	case "f32":
		op.dot = dotSingle
	case "f64":
		op.dot = dotDouble
	case "f16", "bf16":
		if c.isa.MFMAFlushesHalves {
			op.a.element = op.a.flushing(choose(input == "f16", floats.Half, floats.BFloat))
			op.b.element = op.a.element
		}
	}
	if strings.HasPrefix(name, "v_wmma") {
		c.wmma(op, in, result == "i32")
	} else {
		c.mfma(op, in)
	}
	op.c.places = op.d.places
	return op.execute
}

func (c *compiler) mfma(op *matrixOp, in *decode.Inst) {
	controls, depth := in.Matrix, op.k
	// One instruction may compute several independent products, called blocks. Not every
	// name says how many, so that is derived from the elements of A that the wave supplies.
	op.blocks = maxLanes * inputsPerLane(in.Name, op) / (op.m * op.k)
	if op.a.width == 64 { // these have no broadcasts
		if c.isa.MFMANegatesDoubles {
			op.negate(controls.BLGP)
		}
		controls = decode.Matrix{}
	}
	if strings.HasPrefix(in.Name, "v_smfmac") { // A is sparse, and the third source holds its positions
		depth, op.blocks, controls = op.k/2, 1, decode.Matrix{}
		op.c.scalarSource = op.d.scalarSource
		set := int(in.Matrix.ABID) % int(op.a.width/4) * int(bit(in.Matrix.CBSZ == 0))
		op.positions = &matrixOperand{
			scalarSource: scalarSource{operand: c.register(in.Src[2])}, element: integerElement(2, false),
			places: layout(1, op.m, depth, func(_, i, k int) (int, int) {
				lane, index := op.mfmaInput(depth, 0, i, k)
				return lane, index + set*int(64/op.a.width)
			}),
		}
	}
	if 1<<controls.CBSZ > op.blocks || controls.CBSZ != 0 && int(controls.ABID) >= 1<<controls.CBSZ {
		c.refuse(errOperand)
		return
	}
	// CBSZ and ABID broadcast the A of one block to a group of blocks.
	shared := 1<<controls.CBSZ - 1
	op.a.places = layout(op.blocks, op.m, depth, func(block, i, k int) (int, int) {
		return op.mfmaInput(depth, block&^shared|int(controls.ABID)&shared, i, k)
	})
	op.b.places = layout(op.blocks, op.n, op.k, func(block, j, k int) (int, int) {
		lane, index := op.mfmaInput(op.k, block, j, k)
		return broadcastLane(controls.BLGP, lane), index
	})
	op.d.places = op.mfmaOutput(choose(op.d.width == 64, 1, 4))
}

// inputsPerLane is how many elements of A or B each lane supplies to an MFMA.
func inputsPerLane(name string, op *matrixOp) int {
	least := 4
	switch {
	case op.a.width >= 32:
		least = 1
	case strings.HasSuffix(name, "bf16") && !strings.HasSuffix(name, "_bf16"): // gfx90a's older form
		least = 2
	}
	return max(least, op.m*op.k/maxLanes)
}

func (c *compiler) wmma(op *matrixOp, in *decode.Inst, integers bool) {
	op.matrixShape = wmmaShape(c.lanes)
	op.a.places, op.b.places, op.d.places = op.wmmaLayouts(int(32/op.d.width), int(bit(op.d.width == 16 && in.OpSel&4 != 0)))
	if integers {
		op.a.element, op.b.element = integerElement(op.a.width, in.Neg&1 != 0), integerElement(op.b.width, in.Neg&2 != 0)
		if in.Clamp {
			op.d.encode = func(x float64) uint64 { return uint64(fp.Saturate(x, math.MinInt32, math.MaxInt32)) }
		}
		return
	}
	if (in.Neg^in.NegHi)&3 != 0 {
		c.refuse(errModifier)
	}
	op.negate(in.Neg)
	op.c.clear = uint64(in.NegHi>>2) << (op.c.width - 1)
}

// negate negates A, B and C, as bits 0, 1 and 2 say.
func (o *matrixOp) negate(which uint8) {
	for i, operand := range []*matrixOperand{&o.a, &o.b, &o.c} {
		operand.flip = uint64(which>>i&1) << (operand.width - 1)
	}
}

func (o *matrixOp) execute(w *wave) {
	m := &w.matrices
	m.a, m.b, m.c = o.a.load(w, m.a), o.b.load(w, m.b), o.c.load(w, m.c)
	if o.positions != nil {
		m.positions = o.positions.load(w, m.positions)
		m.dense = expandSparse(m.dense, m.a, m.positions)
		m.a, m.dense = m.dense, m.a
	}
	for row := range o.blocks * o.m {
		a, columns := m.a[row*o.k:][:o.k], m.b[row/o.m*o.n*o.k:]
		for j, c := range m.c[row*o.n:][:o.n] {
			m.c[row*o.n+j] = o.dot(a, columns[j*o.k:][:o.k], c)
		}
	}
	o.d.store(w, m.c)
}

// matrices is the temporary storage of a matrix instruction.
type matrices struct{ a, b, c, positions, dense []float64 }

// expandSparse makes a dense matrix of one that stores two of every four elements.
func expandSparse(dense, kept, positions []float64) []float64 {
	dense = slices.Grow(dense[:0], 2*len(kept))[:2*len(kept)]
	clear(dense)
	for i, x := range kept {
		dense[i/2*4+int(positions[i])] += x
	}
	return dense
}

// dotRoundedOnce is for narrow inputs, whose products are exact. The ISA does not
// say in which order or precision hardware adds them.
func dotRoundedOnce(a, b []float64, sum float64) float64 {
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

func dotSingle(a, b []float64, sum float64) float64 {
	for i, x := range a {
		sum = float64(float32(fp.AddOdd(x*b[i], sum)))
	}
	return sum
}

func dotDouble(a, b []float64, sum float64) float64 {
	for i, x := range a {
		sum = math.FMA(x, b[i], sum)
	}
	return sum
}
