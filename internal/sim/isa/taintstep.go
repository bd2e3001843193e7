package isa

import (
	"math"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// dataflow is what a wave with taints needs to know of a block. It is made when the first such wave comes.
type dataflow struct {
	touched      registerSet
	instructions []flow
}

// flow is the same for one instruction.
type flow struct {
	decode.Inst
	uses             []decode.Use
	touched, written registerSet
	read             registerSet
	indexed          bool // M0 moves some of those
	copies           bool // it only moves bits

	// The instruction by itself, with no checks.
	program avx2.Program
	step    step
}

func (w *wave) dataflowOf(b *block) *dataflow {
	if known := b.dataflow.Load(); known != nil {
		return known
	}
	d := &dataflow{instructions: make([]flow, len(b.origins))}
	for i, at := range b.origins {
		f := &d.instructions[i]
		f.compile(w, &at)
		d.touched.add(&f.touched)
	}
	b.dataflow.Store(d)
	return d
}

// compile leaves an illegal instruction with no uses. Its step in the block reports it.
func (f *flow) compile(w *wave, at *origin) {
	c := newCompiler(&w.processor.chip, w.lanes)
	c.pc, c.program = at.pc, &f.program
	var err error
	if f.Inst, err = w.decoder.Decode(at.words); err == nil {
		f.step, err = c.compile(&f.Inst)
	}
	if err != nil {
		f.program.Add()
		return
	}
	if f.Format == decode.SOPP || accessesMemory(&f.Inst) { // a branch's op needs its block's links
		c.plain = nil
	}
	f.program.Add(c.plain...)
	f.uses = w.decoder.Operands(&f.Inst, w.lanes)
	f.read, f.written = registersOf(f.uses, 0)
	f.touched = f.read
	f.touched.add(&f.written)
	f.copies = slices.Contains([]string{"s_mov_b32", "s_mov_b64", "v_mov_b32", "v_mov_b64"}, f.Op.Name)
	if f.indexed = slices.ContainsFunc(f.uses, func(use decode.Use) bool { return use.Indexed }); f.indexed {
		fill(f.touched[:], math.MaxUint64)
	}
}

// meetsTaint reports whether a block may use a tainted register. It drops what a finished instruction has left in temporaries.
func (w *wave) meetsTaint(b *block) bool {
	tainted := &w.taints.tainted
	for r := vectorSpare; r < vectorStaging; r++ {
		tainted.set(r, false)
	}
	return *tainted != registerSet{} && w.followsTaints() && (tainted.meets(&w.dataflowOf(b).touched) || w.mode&alu.ModeIndexRegisters != 0)
}

// followTaint prepares for a block's current instruction, and gives its results their taints.
// It reports whether it has run the instruction too.
func (w *wave) followTaint(b *block) bool {
	f := &w.dataflowOf(b).instructions[w.step]
	switch indexing := w.mode&alu.ModeIndexRegisters != 0; {
	case accessesMemory(&f.Inst):
		w.prepareTransfer(f)
	case f.indexed || indexing:
		touched, written := f.candidates(w.S[decode.M0])
		w.probe(f, &touched, &written)
	default:
		w.probe(f, &f.touched, &f.written)
	}
	return !w.launch.Checks.Has(access.CheckNaN) && w.tryAlone(f) // only the block's step follows NaNs
}

// tryAlone runs an instruction's ops, if it has any that accept.
func (w *wave) tryAlone(f *flow) bool {
	w.Unusual = w.mode.Unusual()
	return w.mode&alu.ModeIndexRegisters == 0 && f.program.Try(w.State)
}

// candidates returns every register that an instruction could use, whichever field of M0 it adds to them.
func (f *flow) candidates(m0 uint32) (touched, written registerSet) {
	for _, index := range []uint32{0, field(m0, 0, 8), field(m0, 0, 10), field(m0, 16, 10)} {
		movedRead, movedWritten := registersOf(f.uses, index)
		touched.add(&movedRead)
		written.add(&movedWritten)
	}
	touched.add(&written)
	return touched, written
}

// prepareTransfer reports a taint in an address or in the operand of an atomic, and cleans the registers that
// will be loaded. The taints of what is loaded and stored depend on the kind of memory, and so come later.
func (w *wave) prepareTransfer(f *flow) {
	stores := f.Op.Name == "store" || f.Op.Name == "store_format"
	for _, use := range f.uses {
		if use.Role == decode.Writes || use.Role == decode.ReadsData && (stores || use.Place == decode.Kept) {
			continue
		}
		for r := use.First; r < use.First+decode.Operand(use.Count); r++ {
			t := w.taints.of(r)
			if lanes := t.among(w.lanesUsed(r), bitsOf(use.Bytes)); lanes != 0 && (w.exec() != 0 || f.Format.IsScalar()) {
				what := choose(use.Role == decode.ReadsAddress, "this address", "this atomic's operand")
				w.reportTaint(what, choose(r.IsVector(), firstOf(lanes), w.firstLane()), t.causes[firstOf(lanes)].unwrittenRead)
			}
		}
	}
	for _, use := range f.uses {
		for r := use.First; use.Role == decode.Writes && r < use.First+decode.Operand(use.Count); r++ {
			w.taints.clean(r, w.lanesUsed(r), bitsOf(use.Bytes))
		}
	}
}
