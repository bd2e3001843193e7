package isa

import (
	"encoding/binary"
	"fmt"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/alu"
)

// Limits that all chips share.
const (
	maxWorkgroupSize = 1024
	maxUserRegisters = 32
)

// Bits of kernel_code_properties. Each of the first seven asks for a value in the
// user SGPRs, the scalar registers that the packet processor fills.
const (
	wantsScratchDescriptor = iota
	wantsPacket
	wantsQueue
	wantsKernarg
	wantsDispatchID
	wantsFlatScratch
	wantsPrivateSize
	wantsWave32 = 10
)

// Bits of COMPUTE_PGM_RSRC2.
const (
	usesScratch    = 0
	dynamicVGPRs   = 6 // on the chips that have s_alloc_vgpr
	wantsGroupID   = 7 // for x; the next two bits are for y and z
	wantsGroupInfo = 10
)

// program is a decoded kernel descriptor.
type program struct {
	entry        uint64 // the kernel's symbol, from which a site's offset counts
	start        uint64 // where waves start
	groupFixed   uint32 // bytes of LDS that the kernel itself declares
	privateFixed uint32 // the same for a work-item's scratch
	properties   uint64 // kernel_code_properties
	allocation   uint32 // COMPUTE_PGM_RSRC1
	resources    uint32 // COMPUTE_PGM_RSRC2
	mode         alu.Mode
	ldsGranule   uint32 // the unit in which LDS is allocated, in bytes

	lanes                      int
	vectorRegs, accumRegs      int
	preloadOffset, preloadSize uint32 // of the arguments that are preloaded, in dwords
}

const descriptorSize = 64

func parseDescriptor(c *chip.Chip, addr uint64, raw *[descriptorSize]byte) program {
	// A kernel that wants arguments preloaded starts with this many bytes of code for
	// older firmware. Firmware that does preload them skips that code.
	const preloadPrologue = 256
	word := func(offset int) uint32 { return binary.LittleEndian.Uint32(raw[offset:]) }
	rsrc3, rsrc1, tail := word(44), word(48), word(56)
	p := program{
		entry: addr + binary.LittleEndian.Uint64(raw[16:]), groupFixed: word(0), privateFixed: word(4),
		properties: uint64(field(tail, 0, 16)), allocation: rsrc1, resources: word(52), lanes: maxLanes,
		mode: initialMode(c.ISA, rsrc1), ldsGranule: c.ComputeUnit().LDSGranule,
	}
	if c.WaveSize == 32 && has(p.properties, wantsWave32) {
		p.lanes = 32
	}
	registers := (int(field(rsrc1, 0, 6)) + 1) * c.ISA.VGPRGranule * maxLanes / p.lanes
	p.vectorRegs = min(registers, 256)
	if c.ISA.AccVGPRs {
		p.vectorRegs = min(4*int(field(rsrc3, 0, 6)+1), registers)
		p.accumRegs = min(registers-p.vectorRegs, 256)
	}
	if c.ISA.KernargPreload {
		p.preloadSize, p.preloadOffset = field(tail, 16, 7), field(tail, 23, 9)
	}
	if p.start = p.entry; p.preloadSize != 0 {
		p.start += preloadPrologue
	}
	return p
}

// initialMode returns the MODE register that COMPUTE_PGM_RSRC1 asks for.
func initialMode(isa *chip.ISA, rsrc1 uint32) alu.Mode {
	flag := func(at uint, m alu.Mode) alu.Mode { return alu.Mode(field(rsrc1, at, 1)) * m }
	return alu.Mode(field(rsrc1, 12, 8)) | flag(21, alu.ModeClampNaN) | flag(23, alu.ModeIEEE) |
		flag(26, alu.ModeSaturateHalf) | fixedMode(isa)
}

// fixedMode returns the bits of a wave's mode that are always set, because the chip's register lacks them.
func fixedMode(isa *chip.ISA) alu.Mode {
	return choose(isa.FixedNaNModes, alu.ModeClampNaN|alu.ModeIEEE, 0)
}

func (p *program) userRegisters() int { return int(field(p.resources, 1, 5)) }

// scratchNeeded is the size of a work-item's private segment.
func (p *program) scratchNeeded(l *Launch) uint32 {
	return choose(has(uint64(p.resources), usesScratch), max(p.privateFixed, l.PrivateSegmentSize), 0)
}

func (p *program) wavesPerGroup(l *Launch) uint32 {
	return (uint32(l.Workgroup[0])*uint32(l.Workgroup[1])*uint32(l.Workgroup[2])-1)/uint32(p.lanes) + 1
}

// validate refuses what hardware would refuse, or would run with corrupt results.
func (p *program) validate(l *Launch, maxLDS uint32) error {
	size := uint64(l.Workgroup[0]) * uint64(l.Workgroup[1]) * uint64(l.Workgroup[2])
	scratch := uint64(p.scratchNeeded(l)) * uint64(p.lanes)
	switch {
	case size == 0 || size > maxWorkgroupSize:
		return fmt.Errorf("a workgroup of %v work-items, where 1 to %d fit", l.Workgroup, maxWorkgroupSize)
	case l.GroupSegmentSize > maxLDS:
		return fmt.Errorf("%d bytes of LDS, where %d fit", l.GroupSegmentSize, maxLDS)
	case l.GroupSegmentSize < p.groupFixed:
		return fmt.Errorf("%d bytes of LDS for a kernel that needs %d", l.GroupSegmentSize, p.groupFixed)
	case p.entry%256 != 0:
		return fmt.Errorf("the entry point %#x is not aligned to 256 bytes", p.entry)
	case p.preloadSize > uint32(p.userRegisters()):
		return fmt.Errorf("%d preloaded arguments in %d user registers", p.preloadSize, p.userRegisters())
	case scratch > uint64(l.Scratch.WaveSize):
		return fmt.Errorf("%d bytes of scratch per wavefront for a kernel that needs %d", l.Scratch.WaveSize, scratch)
	case scratch != 0 && l.Scratch.Waves < p.wavesPerGroup(l):
		return fmt.Errorf("scratch for %d wavefronts, where a workgroup has %d", l.Scratch.Waves, p.wavesPerGroup(l))
	}
	return nil
}
