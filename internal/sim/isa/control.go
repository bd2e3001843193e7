package isa

import (
	"fmt"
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
	case "s_waitcnt_vscnt":
		// Waiting for its stores is how a gfx11 kernel releases them.
		return func(w *wave) { w.release(access.ScopeSystem) }
	case "s_icache_inv":
		return func(w *wave) { w.processor.InvalidateCode(0, ^uint64(0)) }
	case "s_endpgm":
		return c.stop(ended)
	case "s_barrier":
		return c.stop(atBarrier)
	case "s_sleep":
		return c.stop(sleeping)
	case "s_trap":
		return c.trap(uint8(in.Imm))
	case "s_sendmsg", "s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64":
		return c.message(in)
	}
	for _, compile := range []func(string, *decode.Inst) step{c.branch, c.hardwareRegister, c.indexing} {
		if run := compile(name, in); run != nil {
			return run
		}
	}
	return nil
}

func (c *compiler) stop(state waveState) step {
	c.endsBlock = true
	return func(w *wave) { w.state = state }
}

func (c *compiler) trap(id uint8) step {
	const debugTrap = 3 // ROCr's trap handler resumes from it when no debugger is attached
	if id == debugTrap {
		return nothing
	}
	c.endsBlock = true
	return func(w *wave) { w.fail(w.firstLane(), &Fault{Kind: FaultTrap, TrapID: id}) }
}

func (c *compiler) message(in *decode.Inst) step {
	const releaseRegisters, realTime = 3, 0x83
	switch {
	case c.isa.DeallocMessage && in.Imm == releaseRegisters:
		return nothing
	case in.Imm == realTime && in.Dst != decode.None: // only s_sendmsg_rtn has a destination
		return readClock(in.Dst, realTimeTick, in.Op.Name == "s_sendmsg_rtn_b64")
	}
	c.refuse(fmt.Errorf("message %d: %w", in.Imm, errUnsupported))
	return nil
}

// The shader clock runs at 1 GHz, and the real-time one at 100 MHz.
const (
	shaderTick   = time.Nanosecond
	realTimeTick = 10 * time.Nanosecond
)

var clockStart = time.Now()

func ticks(tick time.Duration) uint64 { return uint64(time.Since(clockStart) / tick) }

func readClock(dst decode.Operand, tick time.Duration, wide bool) step {
	dst = scalarDestination(dst)
	if wide {
		return func(w *wave) { w.setPair(dst, ticks(tick)) }
	}
	return func(w *wave) { w.s[dst] = uint32(ticks(tick)) }
}

var branchConditions = map[string]func(*wave) bool{
	"s_branch":         func(*wave) bool { return true },
	"s_cbranch_scc0":   func(w *wave) bool { return !w.scc },
	"s_cbranch_scc1":   func(w *wave) bool { return w.scc },
	"s_cbranch_vccz":   func(w *wave) bool { return w.mask(decode.VCC) == 0 },
	"s_cbranch_vccnz":  func(w *wave) bool { return w.mask(decode.VCC) != 0 },
	"s_cbranch_execz":  func(w *wave) bool { return w.exec() == 0 },
	"s_cbranch_execnz": func(w *wave) bool { return w.exec() != 0 },
}

func (c *compiler) branch(name string, in *decode.Inst) step {
	next := c.pc + 4*uint64(in.Words)
	target, link := constant(next+4*uint64(in.Imm)), scalarDestination(in.Dst)
	if taken, ok := branchConditions[name]; ok {
		c.endsBlock = true
		return func(w *wave) {
			if taken(w) {
				w.pc = target.constant
			}
		}
	}
	switch name {
	case "s_getpc_b64":
		return func(w *wave) { w.setPair(link, next) }
	case "s_setpc_b64":
		target, link = c.scalarSource(in.Src[0], alu.U64, in.Literal), scalarSink
	case "s_swappc_b64":
		target = c.scalarSource(in.Src[0], alu.U64, in.Literal)
	case "s_call_b64":
	default:
		return nil
	}
	c.endsBlock = true
	return func(w *wave) {
		w.pc = target.read(w) &^ 3
		w.setPair(link, next)
	}
}

// The hardware registers that have the same number on every chip.
const (
	hwNone        = 0
	hwMode        = 1
	hwTrapStatus  = 3
	hwMemoryBases = 15
)

func (c *compiler) hardwareRegister(name string, in *decode.Inst) step {
	imm := uint32(in.Imm)
	id, low, width := field(imm, 0, 6), uint(field(imm, 6, 5)), uint(field(imm, 11, 5)+1)
	source := constant(uint64(imm))
	switch name {
	case "s_getreg_b32":
		read, dst := c.hardwareReader(id), scalarDestination(in.Dst)
		return func(w *wave) { w.s[dst] = field(read(w), low, width) }
	case "s_setreg_b32", "s_setreg_imm32_b32":
		if id != hwMode {
			c.refuse(fmt.Errorf("hardware register %d: %w", id, errUnsupported))
		}
		source = c.scalarSource(in.Src[0], alu.Int32, in.Literal)
	case "s_round_mode":
		low, width = 0, 4
	case "s_denorm_mode":
		low, width = 4, 4
	default:
		return nil
	}
	changed := alu.Mode(lowLanes(int(width)) << low)
	return func(w *wave) { w.mode = w.mode&^changed | alu.Mode(source.read(w)<<low)&changed }
}

func (c *compiler) hardwareReader(id uint32) func(*wave) uint32 {
	numbers := c.isa.HardwareRegisters
	switch {
	case id == hwNone: // also the number of each register that the chip lacks
	case id == hwMode:
		return func(w *wave) uint32 { return uint32(w.mode) }
	case id == hwMemoryBases:
		return func(w *wave) uint32 {
			return uint32(w.launch.ScratchAperture>>48 | w.launch.LDSAperture>>48<<16)
		}
	case id == numbers.WaveID: // the wave's index in its workgroup, as if on compute unit 0
		return func(w *wave) uint32 { return w.firstItem / uint32(w.lanes) }
	case id == hwTrapStatus, id == numbers.XCCID: // no exception is ever pending, and every wave runs on XCC 0
		return func(*wave) uint32 { return 0 }
	case id == numbers.FlatScratch:
		return func(w *wave) uint32 { return uint32(w.slot) }
	case id == numbers.FlatScratch+1 && numbers.FlatScratch != hwNone:
		return func(w *wave) uint32 { return uint32(w.slot >> 32) }
	case id == numbers.ShaderCycles:
		return func(*wave) uint32 { return field(uint32(ticks(shaderTick)), 0, 20) }
	}
	c.refuse(fmt.Errorf("hardware register %d: %w", id, errUnsupported))
	return nil
}
