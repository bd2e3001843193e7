package isa

import (
	"math/bits"
	"strconv"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// floatFormat returns the format that AMD's name for one stands for on this chip.
func (c *compiler) floatFormat(name string) (floats.Format, bool) {
	ocp := c.isa.FP8 == chip.OCP
	f, ok := map[string]floats.Format{
		"f32": floats.Single, "f16": floats.Half, "bf16": floats.BFloat,
		"fp8": choose(ocp, floats.E4M3FN, floats.E4M3FNUZ), "bf8": choose(ocp, floats.E5M2, floats.E5M2FNUZ),
		"fp6": floats.E2M3, "bf6": floats.E3M2, "fp4": floats.E2M1,
	}[name]
	return f, ok
}

// convert compiles the operation convert(count,to,from).
func (c *compiler) convert(in *decode.Inst) step {
	count, err := strconv.Atoi(in.Op.Args[0])
	to, knownTo := c.floatFormat(in.Op.Args[1])
	from, knownFrom := c.floatFormat(in.Op.Args[2])
	if err != nil || !knownTo || !knownFrom {
		return nil
	}
	conversion := &alu.Conversion{
		To: to, From: from, Count: count, SaturatesInfinity: c.isa.SaturatesInfiniteFP8 && to.Bits() == 8,
		Interleaved: in.Op.Has(optable.Interleaved), Scaled: in.Op.Has(optable.Scaled), Stochastic: in.Op.Has(optable.Stochastic),
	}
	operation, ok := conversion.Op()
	if !ok {
		return c.convertWide(conversion, in)
	}
	op := c.withOperands(c.clamped(operation, in), in)
	c.selectParts(op, conversion, in)
	op.watch = c.newNaNWatch(op, in)
	return op.step()
}

// selectParts finds the byte or half that holds a small operand of a conversion. The two
// low bits of OpSel are for the source, and the two high ones for the result.
func (c *compiler) selectParts(op *vectorOp, conversion *alu.Conversion, in *decode.Inst) {
	s := &op.src[0]
	switch _, width := conversion.Sources(); {
	case in.SDWA != nil:
	case width == 16:
		c.selectHalf(s, in, 0)
	case width == 8 && in.Op.Has(optable.ReversedByteSelect):
		s.part = decode.Select(bits.Reverse8(in.OpSel) >> 6)
	case width == 8:
		s.part = decode.Select(in.OpSel & 3)
	}
	switch conversion.ResultBits() {
	case 16:
		op.dst.writeOnly(decode.Word0 + decode.Select(in.OpSel>>3))
	case 8:
		op.dst.writeOnly(decode.Select(in.OpSel >> 2))
	}
}

// convertWide compiles a conversion whose operands take many registers.
func (c *compiler) convertWide(conversion *alu.Conversion, in *decode.Inst) step {
	if in.Modifiers != (decode.Modifiers{}) {
		c.refuse(errModifier)
	}
	sources, sourceBits := conversion.Sources()
	dst, src := in.Dst, [2]decode.Operand{c.register(in.Src[0]), c.register(in.Src[sources-1])}
	random := c.source(in, sources, choose(conversion.Stochastic, alu.Int32, alu.None))
	scale := c.source(in, sources+int(bit(conversion.Stochastic)), alu.F32)
	return func(w *wave) {
		randoms := alu.View[uint32](random.load(w, &w.sources[0], w.lanes, w.mode), w.lanes)
		scales := alu.View[uint32](scale.load(w, &w.sources[1], w.lanes, w.mode), w.lanes)
		for lane := range lanesOf(w.exec()) {
			var first, second, out [alu.MaxConverted]uint32
			for i := range decode.Operand(sourceBits / 32) {
				first[i], second[i] = w.reg(src[0] + i)[lane], w.reg(src[1] + i)[lane]
			}
			conversion.Lane(out[:], [2][]uint32{first[:], second[:]}, randoms[lane], scales[lane], w.mode)
			for i := range decode.Operand(conversion.ResultBits() / 32) {
				w.reg(dst + i)[lane] = out[i]
			}
		}
	}
}
