package isa

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// No instruction needs a rule for taints. It is run a few times with other values in the tainted bits, and those bits
// of its results that differ are tainted. So a select, a mask or an unused half drops a taint, and 0*x keeps it.

// guesses are those values. In a float of any width they are zero, a NaN, a large number and a negative one.
// The last two differ from lane to lane and from register to register, so that x-y does not cancel.
var guesses = func() (all [4][maxLanes + registerCount]uint32) {
	for run, g := range [len(all)]struct{ fixed, varied uint32 }{{0, 0}, {math.MaxUint32, 0}, {0x70707070, 0x0b0b0b0b}, {0xc0c0c0c0, 0x1f1f1f1f}} {
		random := rand.NewPCG(uint64(run), 0)
		for i := range all[run] {
			all[run][i] = g.fixed | g.varied&uint32(random.Uint64())
		}
	}
	return all
}()

// probed is one register while an instruction is probed.
type probed struct {
	decode.Operand
	live        []uint32 // its lanes in the wave
	taint       *taint   // or nil
	written     bool
	saved       register
	first, diff register // its value after the first run, and the bits that have differed since
}

// control is all that an instruction can change beside registers and memory.
type control struct {
	pc       uint64
	branched bool
	mode     alu.Mode
	hardware hardwareState
}

func (w *wave) control() control { return control{w.pc, w.branched, w.mode, w.hardware} }

// probe sets the taints that an instruction's results will have, and leaves the wave as it was.
func (w *wave) probe(f *flow, touched, written *registerSet) {
	if !touched.meets(&w.taints.tainted) {
		return
	}
	w.S[decode.SCC] = uint32(bit(w.SCC)) // so that it is a register like any other
	registers, before := w.save(touched, written), w.control()
	var first control
	hadReadClock := w.readClock
	w.readClock = false
	for run := range len(guesses) + int(bit(f.compares())) {
		w.guess(f, registers, run)
		w.SCC = w.S[decode.SCC]&1 != 0
		if !w.tryAlone(f) {
			f.step(w)
		}
		w.S[decode.SCC] = uint32(bit(w.SCC))
		after := w.control()
		for i := range registers {
			registers[i].compareAndRestore(run == 0 || w.readClock) // a clock differs with no help from a taint
		}
		w.SCC, w.pc, w.branched, w.mode, w.hardware = w.S[decode.SCC] != 0, before.pc, before.branched, before.mode, before.hardware
		if run == 0 {
			first = after
		} else if after != first {
			w.reportTaint("this branch", w.firstLane(), f.causes(registers)[w.firstLane()].unwrittenRead)
		}
	}
	w.readClock = hadReadClock
	w.taintResults(f, registers)
}

func (w *wave) save(touched, written *registerSet) []probed {
	registers := w.probed[:0]
	for r := range touched.all {
		t := w.taints.of(r)
		if t == nil && !written.has(r) {
			continue
		}
		registers = slices.Grow(registers, 1)[:len(registers)+1]
		p := &registers[len(registers)-1]
		p.Operand, p.live, p.taint, p.written = r, w.lanesOfRegister(r), t, written.has(r)
		copy(p.saved[:], p.live)
	}
	w.probed = registers
	return registers
}

func (w *wave) lanesOfRegister(r decode.Operand) []uint32 {
	if r.IsVector() {
		return w.reg(r)[:w.lanes]
	}
	return w.S[r:][:1]
}

// guess fills the tainted bits for one run. A comparison gets one more, with equal operands, which no guess would hit.
func (w *wave) guess(f *flow, registers []probed, run int) {
	for i := range registers {
		p := &registers[i]
		if p.taint == nil {
			continue
		}
		var equal register
		values := equal[:]
		if run < len(guesses) {
			values = guesses[run][p.Operand:]
		} else {
			f.comparedWith(w, p.Operand, &equal)
		}
		for lane, bits := range p.taint.bits[:len(p.live)] {
			p.live[lane] = p.live[lane]&^bits | values[lane]&bits
		}
	}
}

// compares reports whether the instruction's only result is a condition.
func (f *flow) compares() bool {
	return f.written != registerSet{} && !slices.ContainsFunc(f.uses, func(use decode.Use) bool { return use.Place == decode.InDst })
}

// comparedWith gets the dwords of the other operand that a comparison holds r against.
func (f *flow) comparedWith(w *wave, r decode.Operand, values *register) {
	own, other := f.Src[0], f.Src[1]
	if r-own > 1 || r == other {
		own, other = other, own
	}
	upper := (r - own) & 1
	if other.IsVector() {
		*values = *w.reg(other + upper)
		return
	}
	source := newCompiler(&w.processor.chip, w.lanes).scalarSource(other, alu.Int32, f.Literal)
	for lane := range values {
		values[lane] = uint32(source.read(w) >> (32 * upper))
	}
}

func (p *probed) compareAndRestore(isFirst bool) {
	switch {
	case !p.written:
	case isFirst:
		copy(p.first[:], p.live)
		p.diff = register{}
	default:
		for lane, value := range p.live {
			p.diff[lane] |= value ^ p.first[lane]
		}
	}
	copy(p.live, p.saved[:])
}

// taintResults taints the bits that have differed. In EXEC or M0 they are a finding.
func (w *wave) taintResults(f *flow, registers []probed) {
	causes := f.causes(registers)
	for i := range registers {
		p := &registers[i]
		if !p.written {
			continue
		} else if p.diff == (register{}) {
			w.taints.tainted.set(p.Operand, false)
			continue
		}
		t := w.taintOf(p.Operand)
		if t.bits, t.causes = p.diff, causes; p.IsVector() {
			continue
		}
		// A scalar result is most likely a mask of lanes.
		lane := firstOf(uint64(p.diff[0])) + 32*int(bit(w.lanes == maxLanes && p.Operand%2 == 1))
		switch t.causes[0] = causes[lane]; p.Operand {
		case decode.Exec, decode.Exec + 1:
			w.reportTaint("this branch", lane, causes[lane].unwrittenRead)
		case decode.M0:
			w.reportTaint("this address", w.firstLane(), causes[lane].unwrittenRead)
		}
	}
}

// causes returns, for each lane, the cause of a taint in its results. It prefers the same lane of a source, then that of
// a register whose old value may stay, and then any lane.
func (f *flow) causes(registers []probed) (causes [maxLanes]cause) {
	var other cause
	for _, sources := range [...]bool{true, false} {
		for i := range registers {
			p := &registers[i]
			if p.taint == nil || f.read.has(p.Operand) != sources {
				continue
			}
			for lane, bits := range p.taint.bits[:len(p.live)] {
				if bits == 0 || causes[lane].unwrittenRead != nil {
					continue
				}
				own := p.taint.causes[lane]
				own.computed = own.computed || sources && !f.copies
				if other = cmp.Or(other, own); p.IsVector() {
					causes[lane] = own
				}
			}
		}
	}
	for lane := range causes {
		if causes[lane].unwrittenRead == nil {
			causes[lane] = other
		}
	}
	return causes
}
