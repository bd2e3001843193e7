package isa

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/base/floats"
	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// floatPack is count floats of one format, side by side from the lowest bit. The zero value has none.
type floatPack struct {
	floats.Format
	count int
}

func packOf(t alu.Type) floatPack {
	if !t.IsFloat() && !t.IsPair() {
		return floatPack{}
	}
	return floatPack{t.Format(), 1 + int(bit(t.IsPair()))}
}

// at returns the value of the nth float in x.
func (p floatPack) at(x uint64, n int) float64 {
	if p.Format == floats.Double {
		return math.Float64frombits(x)
	}
	return p.Decode(uint32(x >> (n * p.Bits())))
}

// nans returns a bit for each of the floats in x that is a NaN.
func (p floatPack) nans(x uint64) (mask uint64) {
	for n := range p.count {
		mask |= bit(math.IsNaN(p.at(x, n))) << n
	}
	return mask
}

func (p floatPack) describe(x uint64) string {
	var values []string
	for n := range p.count {
		values = append(values, strconv.FormatFloat(p.at(x, n), 'g', -1, max(p.Bits(), 32)))
	}
	return fmt.Sprintf(choose(p.count == 1, "%s", "(%s)"), strings.Join(values, ", "))
}

func nanError(mnemonic string, operands ...string) error {
	return fmt.Errorf("%s made a NaN of %s", mnemonic, strings.Join(operands, " and "))
}

// nanWatch says which operands of a vector operation are floats.
type nanWatch struct {
	src [3]floatPack
	dst floatPack
}

// newNaNWatch returns nil for an operation that cannot make a NaN, or if those are not checked.
func (c *compiler) newNaNWatch(op *vectorOp, in *decode.Inst) *nanWatch {
	if !c.checks.Has(access.CheckNaN) {
		return nil
	}
	watch := &nanWatch{dst: packOf(op.dst.Type)}
	for i := range op.src {
		watch.src[i] = packOf(op.src[i].Type)
	}
	switch in.Op.Name {
	case "v_div_scale_f32", "v_div_scale_f64": // It marks a zero with a NaN, for v_div_fixup to replace.
		return nil
	case "v_div_fixup_f16", "v_div_fixup_f32", "v_div_fixup_f64": // The quotient so far does not decide it.
		watch.src[0] = floatPack{}
	case "dot":
		watch.src[0], watch.src[1] = c.wordOf(in.Op.Args[0]), c.wordOf(in.Op.Args[1])
		watch.dst = c.wordOf(in.Op.Args[2])
		watch.src[2], watch.dst.count = watch.dst, min(watch.dst.count, 1)
	case "convert": // Formats of 8 bits have a NaN where others overflow to infinity.
		to, _ := c.floatFormat(in.Op.Args[1])
		if to.Bits() != 8 {
			return nil
		}
		watch.dst = floatPack{to, choose(in.Op.Args[0] == "1", 1, 2)}
	}
	if watch.dst.count == 0 || watch.src == [3]floatPack{} {
		return nil
	}
	return watch
}

// wordOf returns a register's worth of the type that a row names, or none if that is no float.
func (c *compiler) wordOf(typeName string) floatPack {
	if f, ok := c.floatFormat(typeName); ok {
		return floatPack{f, 32 / f.Bits()}
	}
	return floatPack{}
}

// nanBirth is an instruction that made NaNs, with its operands.
type nanBirth struct {
	at       *origin
	callers  []int64
	lanes    uint64
	packs    [3]floatPack
	operands [3]buffer
}

// executeWatched is execute, and adds the NaNs that the operation makes to the wave's trail.
func (o *vectorOp) executeWatched(w *wave) {
	if w.nans.operands == nil {
		w.nans.operands = new([3]buffer)
	}
	operands, lanes := w.nans.operands, w.exec()
	if o.src[0].lanes != nil {
		lanes = o.src[0].lanes.enabled(lanes)
	}
	for i, pack := range o.watch.src {
		if pack.count != 0 {
			o.src[i].loadBits(w, &operands[i])
		}
	}
	o.executePlainly(w)
	low, _ := span(o.dst.part)
	var made uint64
	for lane := range lanesOf(lanes) {
		result := uint64(w.reg(o.dst.operand)[lane]) | uint64(w.reg(o.dst.operand + 1)[lane])<<32
		made |= bit(o.watch.dst.nans(result>>low) != 0 && !o.watch.anyNaN(operands, lane)) << lane
	}
	if made != 0 {
		birth := &nanBirth{w.current(), w.calls.offsets(w.program.entry), made, o.watch.src, *operands}
		size := min(o.watch.dst.count*o.watch.dst.Bits(), 32) / 8
		w.nans.born = append(w.nans.born, heldNaN{
			holder: holder{register: o.dst.operand + decode.Operand(bit(o.dst.Is64()))},
			bytes:  decode.Bytes(lowLanes(size) << (low / 8)), lanes: made, birth: birth,
		})
	}
}

func (n *nanWatch) anyNaN(operands *[3]buffer, lane int) bool {
	return n.src[0].nans(operands[0][lane])|n.src[1].nans(operands[1][lane])|n.src[2].nans(operands[2][lane]) != 0
}

// loadBits copies a source with its modifiers, but does not convert it.
func (s source) loadBits(w *wave, to *buffer) {
	if s.Is64() {
		s.Type = alu.U64
		copy(to[:], alu.View[uint64](s.load(w, &w.sources[0], w.lanes, w.mode), w.lanes))
		return
	}
	s.Type = alu.Int32
	for lane, x := range alu.View[uint32](s.load(w, &w.sources[0], w.lanes, w.mode), w.lanes) {
		to[lane] = uint64(x)
	}
}

// stop ends the dispatch at a birth that lies in the past. The NaN is now in some lanes.
func (b *nanBirth) stop(w *wave, lanes uint64) {
	lane := firstOf(choose(lanes&b.lanes != 0, lanes&b.lanes, b.lanes))
	var operands []string
	for i, pack := range b.packs {
		if pack.count != 0 {
			operands = append(operands, pack.describe(b.operands[i][lane]))
		}
	}
	err := nanError(b.at.name, operands...)
	if b.packs[0].count == 0 { // v_div_fixup has the denominator first.
		slices.Reverse(operands)
		err = nanError("a division", strings.Join(operands, " / "))
	}
	site := w.site(b.at, choose(b.at.scalar, firstOf(lanes), lane))
	site.Callers = b.callers
	panic(&Fault{Kind: FaultCheck, Finding: access.CheckNaN, Err: err, Site: site})
}

// checkSum stops the dispatch if an atomic addition has made a NaN.
func (t *transfer) checkSum(w *wave, lane int, old, x uint64) {
	if t.sums.nans(t.update(old, x, 0, w.mode))&^t.sums.nans(old)&^t.sums.nans(x) != 0 {
		w.report(access.CheckNaN, lane, nanError(w.current().name, t.sums.describe(old)+" in memory", t.sums.describe(x)))
	}
}

// sumsOf returns the floats that an atomic operation adds, if NaNs are checked.
func (c *compiler) sumsOf(name string, value valueType) floatPack {
	if name != "add" || !c.checks.Has(access.CheckNaN) {
		return floatPack{}
	}
	return packOf(map[valueType]alu.Type{
		{4, numberFloat}: alu.F32, {8, numberFloat}: alu.F64, {4, numberHalves}: alu.Halves, {4, numberBFloats}: alu.BFloats,
	}[value])
}
