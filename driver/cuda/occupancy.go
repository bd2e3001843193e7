package cuda

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

// From sm_70 on, a multiprocessor has four partitions, and each gives a warp its registers in units of 256.
const partitions, registerGranule = 4, 256

// multiprocessor holds what a GPU's compute unit shares among workgroups.
type multiprocessor struct{ waves, groups, registers int }

// Occupancy implements [hal.OccupancyCalculator]. CUDA gives the number, and not the reason for it.
func (f *function) Occupancy(groupItems, sharedBytes uint32) (hal.Occupancy, error) {
	p := f.primary
	var groups int32
	if err := p.call(&p.api.occupancy, ffi.Ref(&groups), ffi.Int(f.handle), ffi.Int(groupItems), ffi.Int(f.ownDynamicShared+sharedBytes)); err != nil {
		return hal.Occupancy{}, err
	}
	return p.unit.explain(&f.info, int(groupItems), int(groups)), nil
}

// explain finds the resource that has no room for one more than groups workgroups.
func (m multiprocessor) explain(kernel *hal.FunctionInfo, groupItems, groups int) hal.Occupancy {
	warp := int(kernel.WavefrontSize)
	groupWaves := (groupItems + warp - 1) / warp
	warpRegisters := (int(kernel.VectorRegisters)*warp + registerGranule - 1) / registerGranule * registerGranule
	o := hal.Occupancy{Groups: groups, ComputeUnits: 1, Waves: groups * groupWaves, MaxWaves: m.waves, Limit: hal.LimitSharedMemory}
	switch wanted := o.Waves + groupWaves; {
	case wanted > m.waves:
		o.Limit = hal.LimitWaves
	case groups >= m.groups:
		o.Limit = hal.LimitGroups
	case (wanted+partitions-1)/partitions*warpRegisters > m.registers/partitions:
		o.Limit = hal.LimitVectorRegisters
	}
	return o
}
