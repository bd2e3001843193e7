package discovery

import (
	"maps"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// ROCr keeps ten bits of a firmware's version, so those are what users know it by.
const firmwareBits = 0x3ff

// ReclaimsScratch reports whether the firmware lets a runtime take scratch from a running queue.
func (g *GPU) ReclaimsScratch() bool {
	least := g.Chip.ScratchReclaimFirmware
	return least != 0 && g.node.properties["fw_version"]&firmwareBits >= uint64(least)
}

// Hardware returns what the topology says of one of m.GPUs, in ROCr's terms. Pools and ISAs are for
// a runtime to add. It is no part of a survey, since an MI300X has hundreds of files for its caches.
func (m *Machine) Hardware(gpu int) hal.Hardware {
	g := &m.GPUs[gpu]
	n, geometry := g.node.properties, &g.Geometry
	h := hal.Hardware{
		Vendor: "AMD", ChipID: int(n["device_id"]), Revision: int(g.Capability & kfd.CapRevisionMask >> kfd.CapRevisionShift),
		Firmware: int(n["fw_version"] & firmwareBits), DMAFirmware: int(n["sdma_fw_version"] & firmwareBits),
		ClockMHz: int(n["max_engine_clk_fcompute"]), XCDs: int(geometry.XCCs),
		ShaderEngines: int(geometry.Arrays / geometry.ArraysPerEngine), ArraysPerEngine: int(geometry.ArraysPerEngine),
		SIMDsPerCU: int(geometry.SIMDsPerCU), WavesPerCU: int(geometry.SIMDsPerCU * g.WavesPerSIMD),
		WatchPoints:        1 << (g.Capability & kfd.CapWatchPointsMask >> kfd.CapWatchPointsShift),
		CoherentHostAccess: g.Capability&kfd.CapCoherentHostAccess != 0,
		NUMANode:           g.NUMANode,
	}
	for _, bank := range g.node.banks {
		h.MemoryClockMHz, h.MemoryBusBits = int(bank["mem_clk_max"]), int(bank["width"])
	}
	// A description is never a reason to refuse a GPU, so caches that cannot be read are left out.
	caches, _ := g.node.readList(m.sys.Topology(), "caches")
	h.Caches, h.CacheLineBytes = dataCaches(caches)
	for i := range m.GPUs {
		if link := g.node.linkTo(m.GPUs[i].node); i != gpu && link != nil {
			h.Links = append(h.Links, hal.Link{
				To: i, Kind: linkKind(link["type"]), Distance: int(link["weight"]), Bandwidth: int64(link["max_bandwidth"]) * 1e6,
			})
		}
	}
	return h
}

// dataCaches sums up a node's caches, of which the topology lists every instance.
func dataCaches(instances []properties) (caches []hal.Cache, lineBytes int) {
	lineBytes = 64 // Linux reports none before 6.10.
	sizes := make(map[int]int64)
	for _, cache := range instances {
		if cache["type"]&(kfd.CacheOfGPU|kfd.CacheInstruction) != kfd.CacheOfGPU {
			continue
		}
		level := int(cache["level"])
		if level > 1 || sizes[level] == 0 {
			sizes[level] += int64(cache["size"]) << 10
		}
		if size := cache["cache_line_size"]; level == 2 && size != 0 {
			lineBytes = int(size)
		}
	}
	for _, level := range slices.Sorted(maps.Keys(sizes)) {
		caches = append(caches, hal.Cache{Level: level, Size: sizes[level]})
	}
	return caches, lineBytes
}

func linkKind(kind uint64) hal.LinkKind {
	switch kind {
	case kfd.LinkPCIe:
		return hal.LinkPCIe
	case kfd.LinkXGMI:
		return hal.LinkXGMI
	}
	return hal.LinkOther
}
