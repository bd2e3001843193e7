package isa

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// barrier is a workgroup's barrier. A wave signals it, and then waits for it to be complete.
// gfx12 has an instruction for each of the two, and may do other work in between.
type barrier struct {
	members  uint32 // the waves that have not ended
	signals  uint32 // since it was last complete
	complete uint32 // a bit for each wave that has yet to pass the last completion
}

func (b *barrier) signal() {
	b.signals++
	b.checkComplete()
}

// leave removes a wave that has ended, so that the others do not wait for it.
func (b *barrier) leave() {
	b.members--
	b.checkComplete()
}

func (b *barrier) checkComplete() {
	if b.signals >= b.members {
		b.signals, b.complete = 0, ^uint32(0)
	}
}

// pass reports whether the wave with the given index may go on, which it may once for each completion.
func (b *barrier) pass(wave uint32) bool {
	complete := has(uint64(b.complete), int(wave))
	b.complete &^= 1 << wave
	return complete
}

// The numbers by which gfx12 names barriers. The trap handler has another one, and later chips have more.
const (
	nullBarrier      = 0
	workgroupBarrier = -1
)

var errDeadlock = errors.New("every wave of the workgroup waits at a barrier that some have not signalled")

// barrier compiles the barrier instructions. In a workgroup of one wave, they do nothing.
func (c *compiler) barrier(name string, in *decode.Inst) step {
	switch name {
	case "s_barrier":
		c.endsBlock = true
		return func(w *wave) {
			w.signalBarrier()
			w.awaitBarrier()
		}
	case "s_barrier_wait":
		if in.Imm != workgroupBarrier {
			c.refuse(errBarrier(in.Imm))
		}
		c.endsBlock = true
		return func(w *wave) {
			if len(w.waves) > 1 {
				w.awaitBarrier()
			}
		}
	case "s_barrier_signal":
		return c.onBarrier(in, nothing, (*wave).signalBarrier)
	case "s_barrier_signal_isfirst":
		return c.onBarrier(in, nothing, func(w *wave) {
			w.SCC = w.barrier.signals == 0
			w.signalBarrier()
		})
	case "s_get_barrier_state":
		const valid, membersShift, signalsShift = 1, 4, 16
		dst := scalarDestination(in.Dst)
		return c.onBarrier(in, func(w *wave) { w.S[dst] = 0 }, func(w *wave) {
			w.S[dst] = valid | w.barrier.members<<membersShift | w.barrier.signals<<signalsShift
		})
	}
	return nil
}

// onBarrier returns a step that runs present if the instruction's source names the
// workgroup's barrier. It runs absent for the null barrier, and in a workgroup of one wave.
func (c *compiler) onBarrier(in *decode.Inst, absent, present step) step {
	source := c.scalarSource(in.Src[0], alu.Int32, in.Literal)
	idBits := choose[uint](in.Src[0] == decode.M0, 5, 32) // so M0 cannot name a negative one
	return func(w *wave) {
		switch id := int32(field(uint32(source.read(w)), 0, idBits)); {
		case id == nullBarrier, len(w.waves) == 1:
			absent(w)
		case id == workgroupBarrier:
			present(w)
		default:
			w.failIllegal(errBarrier(id))
		}
	}
}

func errBarrier(id int32) error {
	return fmt.Errorf("barrier %d, where a kernel has only the workgroup's, %d: %w", id, workgroupBarrier, errOperand)
}
