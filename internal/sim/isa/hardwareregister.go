package isa

import (
	"fmt"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/alu"
	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// hardwareState holds the hardware registers that a wave can write, apart from MODE.
type hardwareState struct {
	scratch [2]uint32 // FLAT_SCRATCH, where that is not a pair of scalar registers
	// These only keep what is written, since no exception is raised and every instruction completes at once.
	exceptions, trapControl, schedulingMode uint32
}

// flatScratch returns FLAT_SCRATCH, which on older chips the kernel has to set itself.
func (w *wave) flatScratch() uint64 {
	switch isa := w.processor.chip.ISA; {
	case isa.ArchitectedFlatScratch:
		return w.slot
	case isa.FlatScratchInSGPRs:
		return w.pair(decode.FlatScratch)
	}
	return uint64(w.hardware.scratch[0]) | uint64(w.hardware.scratch[1])<<32
}

func (w *wave) setFlatScratch(addr uint64) {
	w.hardware.scratch = [2]uint32{uint32(addr), uint32(addr >> 32)}
	if w.processor.chip.ISA.FlatScratchInSGPRs {
		w.setPair(decode.FlatScratch, addr)
	}
}

// modeSkipVectors is gfx9's VSKIP bit. A wave looks at it when it starts a block.
const modeSkipVectors alu.Mode = 1 << 28

// hardwareRegister compiles the instructions that read or write a field of a hardware register.
func (c *compiler) hardwareRegister(name string, in *decode.Inst) step {
	imm := uint32(in.Imm)
	id, low, width := field(imm, 0, 6), uint(field(imm, 6, 5)), uint(field(imm, 11, 5)+1)
	switch name {
	case "s_getreg_b32":
		read, dst := c.hardwareReader(id), scalarDestination(in.Dst)
		return func(w *wave) { w.S[dst] = field(read(w), low, width) }
	case "s_setreg_b32":
		return c.setHardwareField(id, low, width, c.scalarSource(in.Src[0], alu.Int32, in.Literal))
	case "s_round_mode":
		return c.setModeField(0, 4, constant(uint64(imm)))
	case "s_denorm_mode":
		return c.setModeField(4, 4, constant(uint64(imm)))
	case "s_setvskip":
		flags, index := c.scalarSource(in.Src[0], alu.Int32, in.Literal), c.scalarSource(in.Src[1], alu.Int32, in.Literal)
		c.endsBlock = true
		return func(w *wave) {
			w.mode = w.mode&^modeSkipVectors | choose(has(flags.read(w), int(index.read(w)%32)), modeSkipVectors, 0)
		}
	}
	return nil
}

func (c *compiler) setModeField(low, width uint, source scalarSource) step {
	changed := alu.Mode(lowLanes(int(width))<<low) &^ fixedMode(c.isa)
	if !c.isa.VSkip { // nor has it the other bits with which gfx9 steers a wave
		changed &^= alu.ModeIndexRegisters | modeSkipVectors
	}
	c.endsBlock = c.endsBlock || changed&modeSkipVectors != 0
	return func(w *wave) { w.mode = w.mode&^changed | alu.Mode(source.read(w)<<low)&changed }
}

func (c *compiler) setHardwareField(id uint32, low, width uint, source scalarSource) step {
	register := c.isa.HardwareRegisters[id]
	if register == chip.RegisterMode {
		return c.setModeField(low, width, source)
	}
	cell := hardwareCell(register)
	isScratch := register == chip.RegisterScratchLow || register == chip.RegisterScratchHigh
	if cell == nil || isScratch && c.isa.ArchitectedFlatScratch {
		c.refuse(fmt.Errorf("writing hardware register %d: %w", id, errUnsupported))
	}
	changed := uint32(lowLanes(int(width)) << low)
	return func(w *wave) { *cell(w) = *cell(w)&^changed | uint32(source.read(w)<<low)&changed }
}

// hardwareCell says where a register of hardwareState is kept. It returns nil for any other.
func hardwareCell(register chip.HardwareRegister) func(*wave) *uint32 {
	switch register {
	case chip.RegisterScratchLow, chip.RegisterScratchHigh:
		return func(w *wave) *uint32 { return &w.hardware.scratch[register-chip.RegisterScratchLow] }
	case chip.RegisterExceptions:
		return func(w *wave) *uint32 { return &w.hardware.exceptions }
	case chip.RegisterTrapControl:
		return func(w *wave) *uint32 { return &w.hardware.trapControl }
	case chip.RegisterSchedulingMode:
		return func(w *wave) *uint32 { return &w.hardware.schedulingMode }
	default:
		return nil
	}
}

// hardwareReaders computes the other registers. Every workgroup runs as if it were alone on
// the first compute unit. The fields lie where Linux's trap handlers look for them.
var hardwareReaders = map[chip.HardwareRegister]func(*wave) uint32{
	chip.RegisterMode:   func(w *wave) uint32 { return uint32(w.mode &^ fixedMode(w.processor.chip.ISA)) },
	chip.RegisterStatus: func(w *wave) uint32 { return w.status() | uint32(bit(w.SCC)) },
	chip.RegisterWaveStatus: func(w *wave) uint32 {
		const wave64, dynamic = 29, 30
		return w.status() | uint32(bit(w.lanes == maxLanes))<<wave64 | field(w.program.resources, dynamicVGPRs, 1)<<dynamic
	},
	chip.RegisterPrivateState: func(w *wave) uint32 {
		const barrierComplete, scc = 2, 9
		return field(w.barrier.complete, uint(w.index), 1)<<barrierComplete | uint32(bit(w.SCC))<<scc
	},
	chip.RegisterLDSAllocation: func(w *wave) uint32 {
		const size = 12
		return uint32(len(w.lds)) / w.processor.chip.ISA.LDSAllocationUnit << size
	},
	chip.RegisterMemoryBases: func(w *wave) uint32 {
		return uint32(w.launch.ScratchAperture>>48 | w.launch.LDSAperture>>48<<16)
	},
	chip.RegisterWaveID:      func(w *wave) uint32 { return w.index },
	chip.RegisterQueueID:     func(*wave) uint32 { return 0 },
	chip.RegisterXCCID:       func(*wave) uint32 { return 0 },
	chip.RegisterCounters:    func(*wave) uint32 { return 0 },
	chip.RegisterShortCycles: func(w *wave) uint32 { return field(uint32(w.ticks(shaderTick)), 0, 20) },
	chip.RegisterCyclesLow:   func(w *wave) uint32 { return uint32(w.ticks(shaderTick)) },
	chip.RegisterCyclesHigh:  func(w *wave) uint32 { return uint32(w.ticks(shaderTick) >> 32) },
}

// status returns the bits of the STATUS register that all chips share.
func (w *wave) status() uint32 {
	const execZero, vccZero, inWorkgroup, valid = 9, 10, 11, 16
	return uint32(bit(w.exec() == 0)<<execZero | bit(w.mask(decode.VCC) == 0)<<vccZero |
		bit(len(w.waves) > 1)<<inWorkgroup | 1<<valid)
}

func (c *compiler) hardwareReader(id uint32) func(*wave) uint32 {
	register := c.isa.HardwareRegisters[id]
	if cell := hardwareCell(register); cell != nil {
		return func(w *wave) uint32 { return *cell(w) }
	}
	read, ok := hardwareReaders[register]
	if !ok {
		c.refuse(fmt.Errorf("hardware register %d: %w", id, errUnsupported))
	}
	return read
}
