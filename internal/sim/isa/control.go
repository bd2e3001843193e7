package isa

import (
	"errors"
	"time"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// control compiles the scalar instructions that are not arithmetic.
func (c *compiler) control(name string, in *decode.Inst) step {
	switch name {
	case "nop":
		return nothing // hints, and waits, which are needless when every instruction completes at once
	case "release_agent", "release_system":
		// Waiting for its stores is how an RDNA kernel releases them. For the system, gfx12 also needs global_wb.
		scope := choose(name == "release_agent", access.ScopeAgent, access.ScopeSystem)
		return func(w *wave) { w.release(scope) }
	case "s_icache_inv":
		return func(w *wave) { w.processor.InvalidateCode(0, ^uint64(0)) }
	case "s_endpgm":
		c.endsBlock = true
		return (*wave).end
	case "s_sleep":
		c.endsBlock = true
		return func(w *wave) { w.state = sleeping }
	case "s_trap":
		return c.trap(uint8(in.Imm))
	case "s_sethalt":
		return c.halt(uint16(in.Imm))
	case "s_sendmsg":
		return c.message(uint16(in.Imm))
	case "s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64":
		return c.query(in, name == "s_sendmsg_rtn_b64")
	case "s_alloc_vgpr":
		return c.allocateVGPRs(in)
	}
	for _, compile := range []func(string, *decode.Inst) step{c.branch, c.divergence, c.barrier, c.hardwareRegister, c.indexing} {
		if run := compile(name, in); run != nil {
			return run
		}
	}
	return nil
}

func (c *compiler) trap(id uint8) step {
	const debugTrap = 3 // ROCr's trap handler resumes from it when no debugger is attached
	if id == debugTrap {
		return nothing
	}
	c.endsBlock = true
	return func(w *wave) { w.fail(w.firstLane(), &Fault{Kind: FaultTrap, TrapID: id}) }
}

var errStaticVGPRs = errors.New("the kernel's descriptor does not enable dynamic VGPRs")

// allocateVGPRs compiles s_alloc_vgpr. Waves do not compete for registers here, so
// it fails only if it asks for more than a wave can have.
func (c *compiler) allocateVGPRs(in *decode.Inst) step {
	const most = 256
	count := c.scalarSource(in.Src[0], alu.Int32, in.Literal)
	return func(w *wave) {
		if !has(uint64(w.program.resources), dynamicVGPRs) {
			w.failIllegal(errStaticVGPRs)
		}
		w.SCC = field(uint32(count.read(w)), 0, 9) <= most
	}
}

// The shader clock runs at 1 GHz, and the real-time one at 100 MHz.
const (
	shaderTick   = time.Nanosecond
	realTimeTick = 10 * time.Nanosecond
)

var clockStart = time.Now()

func (w *wave) ticks(tick time.Duration) uint64 {
	w.readClock = true
	return uint64(time.Since(clockStart) / tick)
}

func readClock(dst decode.Operand, tick time.Duration, wide bool) step {
	dst = scalarDestination(dst)
	if wide {
		return func(w *wave) { w.setPair(dst, w.ticks(tick)) }
	}
	return func(w *wave) { w.S[dst] = uint32(w.ticks(tick)) }
}
