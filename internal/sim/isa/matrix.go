package isa

import (
	"fmt"
	"sync"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/matrix"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// matrixOp is D = A×B + C. All lanes take part, whatever EXEC says.
type matrixOp struct {
	*matrix.Product
	a, b, c, d decode.Operand // c is None for a constant
	constant   uint64
	saturates  bool // if the mode asks for it

	positions     decode.Operand // of a sparse A, or None
	firstPosition int
	scales        *[2]blockScale // or nil
}

// blockScale is a byte of an operand, which scales the elements of A or of B.
type blockScale struct {
	scalarSource
	low uint
}

// matrices is the temporary storage of matrix instructions.
type matrices struct {
	scratch  *matrix.Scratch // made when first needed, since it is large
	operands matrix.Operands
	scales   [2][matrix.Lanes]uint8
}

// products holds a *matrix.Product for each matrixForm. A kernel has many instructions of few
// forms, so sharing saves both time and room in the processor's cache.
var products sync.Map

// product compiles the matrix instructions. It returns nil for others.
func (c *compiler) product(in *decode.Inst) step {
	if in.Op.Name != "mfma" && in.Op.Name != "wmma" {
		return nil
	}
	form := c.matrixForm(in)
	op := &matrixOp{
		a: c.register(in.Src[0]), b: c.register(in.Src[1]), c: in.Src[2], d: c.register(in.Dst),
		saturates: c.isa.MFMASaturates || form.Sum == matrix.F16, positions: decode.None,
	}
	switch {
	case form.sparse:
		op.positions, op.c = c.register(op.c), op.d
	case isInlineConstant(op.c):
		op.constant, op.c = c.elementConstant(op.c, form.Sum), decode.None
	default:
		c.register(op.c)
	}
	if c.err != nil {
		return nothing
	}
	shared, ok := products.Load(form)
	if !ok {
		shared, _ = products.LoadOrStore(form, matrix.NewProduct(form.spec()))
	}
	op.Product = shared.(*matrix.Product)
	if form.sparse {
		op.firstPosition = op.positionSet(in)
	}
	if in.Format == decode.VOP3PX2 && in.Matrix.ABID&1 != 0 {
		op.scales = &[2]blockScale{c.blockScale(in, 0), c.blockScale(in, 1)}
	}
	if c.checks.Has(access.CheckNaN) && form.Sum.IsFloat() {
		return op.stoppingAtNaN(form)
	}
	return op.execute
}

func (c *compiler) matrixForm(in *decode.Inst) matrixForm {
	f := matrixForm{Arithmetic: c.arithmetic(in, c.isa.MatrixAdder), lanes: c.lanes, sparse: in.Op.Has(optable.Sparse)}
	if _, err := fmt.Sscanf(in.Op.Args[0]+" "+in.Op.Args[1], "%dx%dx%d %d", &f.m, &f.n, &f.k, &f.blocks); err != nil {
		c.refuse(errUnsupported)
	}
	if in.Op.Has(optable.MFMA) {
		c.applyMFMAControls(&f, in)
	} else {
		c.applyWMMAModifiers(&f, in)
	}
	return f
}

func (c *compiler) applyMFMAControls(f *matrixForm, in *decode.Inst) {
	f.layout = mfmaLayout
	switch m := in.Matrix; {
	case f.sparse, in.Op.Args[2] == anyNarrowFloat: // these use the controls for other things
	case f.Sum == matrix.F64:
		if c.isa.MFMANegatesDoubles {
			negative := (m.BLGP^m.BLGP>>1)&1 != 0
			f.negate, f.NegateC = [2]bool{negative, negative}, m.BLGP&4 != 0
		}
	case 1<<m.CBSZ > f.blocks, m.CBSZ != 0 && int(m.ABID) >= 1<<m.CBSZ:
		c.refuse(errOperand)
	default:
		f.sharedBlocks = 1<<m.CBSZ - 1
		f.sourceBlock, f.lanePattern = int(m.ABID)&f.sharedBlocks, m.BLGP
	}
}

func (c *compiler) applyWMMAModifiers(f *matrixForm, in *decode.Inst) {
	f.layout = choose(in.Op.Has(optable.Replicated), replicatedLayout, wmmaLayout)
	f.highHalves = f.layout == replicatedLayout && f.Sum.Bits() == 16 && in.OpSel&4 != 0
	switch {
	case in.DPP != nil:
		c.refuse(errModifier)
	case f.A.Bits() == 16:
		f.negate = [2]bool{(in.Neg^in.Neg>>1)&1 != 0, (in.NegHi^in.NegHi>>1)&1 != 0}
		f.AbsC, f.NegateC = in.NegHi&4 != 0, in.Neg&4 != 0
	case in.NegHi&3 != 0, f.A.IsFloat() && in.Neg&3 != 0: // the manual wants zeros, and hardware ignores C's bits
		c.refuse(errModifier)
	}
}

// positionSet returns the lowest bit of the positions that a sparse instruction chooses. Their
// register has room for several sets.
func (o *matrixOp) positionSet(in *decode.Inst) int {
	set := in.OpSel
	if in.Op.Has(optable.MFMA) {
		set = choose(in.Matrix.CBSZ == 0, in.Matrix.ABID, 0)
	}
	registers, _, _ := o.Registers()
	perLane := registers * 32 / o.A.Bits()
	return int(set) * 2 * perLane % 32
}

func (c *compiler) blockScale(in *decode.Inst, i int) blockScale {
	o, low := in.Matrix.Scale[i], 8*uint(in.Matrix.ScaleByte[i])
	switch {
	case o.IsVector():
		return blockScale{scalarSource{operand: o}, low}
	case o == decode.Literal:
		c.refuse(errOperand)
	case isFloatConstant(o): // only its exponent counts
		low = uint(floats.Single.FractionBits())
	}
	return blockScale{c.scalarSource(o, alu.F32, 0), low}
}

func (s *blockScale) load(w *wave, scales *[matrix.Lanes]uint8) {
	for lane := range scales {
		if s.operand.IsVector() {
			scales[lane] = uint8(w.reg(s.operand)[lane] >> s.low)
		} else {
			scales[lane] = uint8(s.read(w) >> s.low)
		}
	}
}

func (o *matrixOp) execute(w *wave) {
	registers := func(first decode.Operand, count int) []uint32 {
		if first == decode.None {
			return nil
		}
		return alu.View[uint32](w.reg(first).vector(), count*maxLanes)
	}
	m := &w.matrices
	if m.scratch == nil {
		m.scratch = new(matrix.Scratch)
	}
	a, b, d := o.Registers()
	m.operands = matrix.Operands{
		A: registers(o.a, a), B: registers(o.b, b), C: registers(o.c, d), D: registers(o.d, d), Constant: o.constant,
		Positions: registers(o.positions, 1), FirstPosition: o.firstPosition,
		Mode: matrix.Mode{Saturate: o.saturates && w.mode&alu.ModeSaturateHalf != 0, FlushSingles: w.mode.FlushesInput(alu.F32)},
	}
	if o.scales != nil {
		o.scales[0].load(w, &m.scales[0])
		o.scales[1].load(w, &m.scales[1])
		m.operands.Scales = &m.scales
	}
	o.Run(m.scratch, &m.operands)
}
