package device

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
)

// gpuCategory is the category of the queries about one of the device's GPUs.
func gpuCategory(gpu int) string { return fmt.Sprintf("hal.gpu.%d::", gpu) }

// gpuProperties returns the queries about one GPU, without their category.
func gpuProperties(info *hal.DeviceInfo, gpu int) map[string]int64 {
	g := &info.GPUs[gpu]
	properties := map[string]int64{
		"ordinal": int64(g.Ordinal), "node": int64(g.Node), "compute_units": int64(g.ComputeUnits),
		"wavefront_size": int64(g.WavefrontSize), "memory.total": g.Memory, "memory.unified": flag(g.Unified),
	}
	if len(info.Hardware) == 0 {
		return properties
	}
	h := &info.Hardware[gpu]
	for key, value := range map[string]int{
		"chip_id": h.ChipID, "revision": h.Revision, "firmware": h.Firmware, "dma_firmware": h.DMAFirmware,
		"clock_mhz": h.ClockMHz, "xcds": h.XCDs, "shader_engines": h.ShaderEngines, "arrays_per_engine": h.ArraysPerEngine,
		"simds_per_cu": h.SIMDsPerCU, "waves_per_cu": h.WavesPerCU, "watch_points": h.WatchPoints,
		"cache.line_size": h.CacheLineBytes, "memory.clock_mhz": h.MemoryClockMHz, "memory.bus_bits": h.MemoryBusBits,
		"numa_node": h.NUMANode,
	} {
		properties[key] = int64(value)
	}
	properties["memory.coherent_host_access"] = flag(h.CoherentHostAccess)
	for _, isa := range h.ISAs {
		properties["isa."+strings.ToLower(isa)] = 1
	}
	for _, cache := range h.Caches {
		properties[fmt.Sprintf("cache.l%d.size", cache.Level)] = cache.Size
	}
	for _, pool := range h.Pools {
		prefix := fmt.Sprintf("pool.%s.", pool.Kind)
		properties[prefix+"size"] += pool.Size // A GPU may have several banks.
		properties[prefix+"granule"], properties[prefix+"recommended_granule"] = pool.Granule, pool.RecommendedGranule
		properties[prefix+"alignment"] = pool.Alignment
	}
	for _, link := range h.Links {
		prefix := fmt.Sprintf("link.%d.", link.To)
		properties[prefix+"distance"], properties[prefix+"bandwidth"] = int64(link.Distance), link.Bandwidth
		properties[prefix+"xgmi"] = flag(link.Kind == hal.LinkXGMI)
	}
	return properties
}

func cloneHardware(all []hal.Hardware) []hal.Hardware {
	all = slices.Clone(all)
	for i := range all {
		h := &all[i]
		// An empty list is not nil, which JSON would show as null.
		h.ISAs, h.Caches = append([]string{}, h.ISAs...), append([]hal.Cache{}, h.Caches...)
		h.Pools, h.Links = append([]hal.Pool{}, h.Pools...), append([]hal.Link{}, h.Links...)
	}
	return all
}
