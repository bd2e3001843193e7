package cts

import (
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
)

// Each GPU's own answers agree with the device's.
func deviceHardware(c *env) {
	for i, gpu := range c.info.GPUs {
		category := fmt.Sprintf("hal.gpu.%d::", i)
		equal("a GPU's memory", must(c.dev.Query(category+"memory.total")), gpu.Memory)
		free := must(c.dev.GPUFreeMemory(i))
		expect(free >= 0 && free <= gpu.Memory, "GPU %d has %d of %d bytes free", i, free, gpu.Memory)
		if len(c.info.Hardware) == 0 {
			continue
		}
		hardware := c.info.Hardware[i]
		each(hardware.ISAs, func(isa string) {
			expect(c.dev.Accepts(isa), "the device lists the ISA %s and does not accept it", isa)
		})
		for j, other := range c.info.GPUs {
			linked := slices.ContainsFunc(hardware.Links, func(l hal.Link) bool { return l.To == other.Ordinal })
			equal(fmt.Sprintf("whether GPU %d has a link to GPU %d", i, j), linked, i != j && other.Peers>>i&1 != 0)
		}
	}
	refused(errorOf(c.dev.GPUFreeMemory(len(c.info.GPUs))), hal.ErrOutOfRange)
}

func deviceOccupancy(c *env) {
	f := c.kernel("affine")
	info, most := f.Info(), int(c.info.Limits.SharedBytes-f.Info().SharedBytes)
	expect(info.VectorRegisters > 0, "the kernel has no registers")
	wave := int(info.WavefrontSize)
	suggested := must(f.SuggestGroupItems(0))
	best := must(f.Occupancy(suggested, 0))
	for _, items := range []int{1, wave, wave + 1, 4 * wave, suggested} {
		o := must(f.Occupancy(items, 0))
		expect(o.Groups > 0 && o.ComputeUnits > 0 && o.Waves <= o.MaxWaves && o.Limit != "", "workgroups of %d have the occupancy %+v", items, o)
		equal("the waves of the workgroups", o.Waves, o.Groups*((items+wave-1)/wave))
		expect(o.Groups*items <= best.Groups*suggested, "workgroups of %d do better than the suggested %d: %+v and %+v", items, suggested, o, best)
	}
	// A compute unit cannot have many times the shared memory that one workgroup may.
	greedy := must(f.Occupancy(wave, most))
	expect(greedy.Groups >= 1 && greedy.Groups <= 2*greedy.ComputeUnits, "with all the shared memory the occupancy is %+v", greedy)
	equal("the limit", greedy.Limit, hal.LimitSharedMemory)

	for _, launch := range [][2]int{{0, 0}, {int(c.info.Limits.GroupItems) + 1, 0}, {wave, -1}, {wave, most + 1}} {
		refused(errorOf(f.Occupancy(launch[0], launch[1])), hal.ErrOutOfRange)
	}
}
