package isa

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// message compiles s_sendmsg. The other messages serve graphics or the trap handler.
func (c *compiler) message(id uint16) step {
	const interrupt, releaseRegisters = 1, 3
	switch {
	case id == interrupt:
		return (*wave).interrupt
	case id != releaseRegisters || !c.isa.DeallocMessage:
		c.refuse(fmt.Errorf("message %d: %w", id, errUnsupported))
	}
	return nothing
}

// interrupt tells the host of the event whose number is in M0.
func (w *wave) interrupt() {
	const eventBits = 23 // as many as every chip's interrupt carries
	if w.launch.Shootdown != nil {
		w.launch.Shootdown.Allow(true)
	}
	if w.launch.Interrupt != nil {
		w.launch.Interrupt(field(w.S[decode.M0], 0, eventBits))
	}
}

// query compiles a message that has an answer. The other ones serve the trap handler.
func (c *compiler) query(in *decode.Inst, wide bool) step {
	const doorbell, realTime, shaderEngine = 0x80, 0x83, 0x87
	switch dst := scalarDestination(in.Dst); {
	case in.Imm == doorbell && !wide:
		return func(w *wave) { w.S[dst] = w.launch.Doorbell }
	case in.Imm == realTime:
		return readClock(dst, realTimeTick, wide)
	case in.Imm == shaderEngine && c.isa.EngineMessage: // every wave runs on the first
		return func(w *wave) { clear(w.S[dst:][:1+bit(wide)]) }
	}
	c.refuse(fmt.Errorf("message %d: %w", in.Imm, errUnsupported))
	return nil
}

var errHalted = errors.New("the wave halted itself, and only a debugger could resume it")

// halt compiles s_sethalt. On chips that may ignore s_trap, compilers end a failed assertion with
// an interrupt and this, so it stops the dispatch as that trap does.
func (c *compiler) halt(bits uint16) step {
	const halts, abortTrap = 1, 2
	if bits&halts == 0 {
		return nothing
	}
	c.endsBlock = true
	return func(w *wave) { w.fail(w.firstLane(), &Fault{Kind: FaultTrap, TrapID: abortTrap, Err: errHalted}) }
}
