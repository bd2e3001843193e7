package codeobject

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
)

// The fields of COMPUTE_PGM_RSRC1 that say what a wave is given.
const (
	resourceVGPRs     = 0x3f
	resourceSGPRShift = 6
	resourceSGPRs     = 0xf << resourceSGPRShift
	resourceWGPMode   = 1 << 29
)

// Scalar registers are counted in blocks of 8, and allocated in units of 16.
const sgprBlock, sgprGranule = 8, 16

// Occupancy says how many of the kernel's workgroups a compute unit of c holds at once, if each
// has groupItems work-items, at least one, and dynamicLDS bytes besides the kernel's own.
//
// It counts the registers of the descriptor, which the hardware allocates. A compiler
// may ask there for more than the code uses, in order to keep the number of waves down.
func (k *Kernel) Occupancy(c chip.Chip, groupItems, dynamicLDS uint32) hal.Occupancy {
	unit, units := c.ComputeUnit(), uint32(1)
	if unit.Pairs && k.Resources&resourceWGPMode != 0 {
		units = 2
	}
	simds, groupWaves := units*unit.SIMDs, (groupItems+k.WavefrontSize-1)/k.WavefrontSize
	slots := simds * unit.WavesPerSIMD

	groups, limit := slots/groupWaves, hal.LimitWaves
	bound := func(most uint32, by hal.OccupancyLimit) {
		if most < groups {
			groups, limit = most, by
		}
	}
	if groupWaves > 1 {
		bound(units*unit.Barriers, hal.LimitGroups)
	}
	// Where waves may have either width, a block has the same bytes: half as many registers of twice the size.
	vgprs := (k.Resources&resourceVGPRs + 1) * unit.VGPRBlock
	bound(unit.VGPRs/roundUp(vgprs, unit.VGPRGranule)*simds/groupWaves, hal.LimitVectorRegisters)
	if unit.SGPRs != 0 {
		sgprs := (k.Resources&resourceSGPRs>>resourceSGPRShift + 1) * sgprBlock
		bound(unit.SGPRs/roundUp(sgprs, sgprGranule)*simds/groupWaves, hal.LimitScalarRegisters)
	}
	if lds := uint64(k.GroupSegmentSize) + uint64(dynamicLDS); lds > uint64(c.LDSBytes) {
		bound(0, hal.LimitSharedMemory)
	} else if lds > 0 {
		bound(units*c.LDSBytes/roundUp(uint32(lds), unit.LDSGranule), hal.LimitSharedMemory)
	}
	return hal.Occupancy{
		Groups: int(groups), ComputeUnits: int(units), Waves: int(groups * groupWaves), MaxWaves: int(slots), Limit: limit,
	}
}

func roundUp(n, unit uint32) uint32 { return (n + unit - 1) / unit * unit }
