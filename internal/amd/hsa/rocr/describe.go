package rocr

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/base/ffi"
)

// Describe implements [hsa.Runtime]. It asks ROCr and not the topology, which WSL does not have.
// What an old release refuses to say stays zero.
func (s *session) Describe(index int) hsa.Description {
	g, q := s.gpus[index], &query{api: s.api}
	number := func(what attribute) int { return int(q.number(g.agent, what)) }
	h := hal.Hardware{
		Vendor: q.text(g.agent, agentVendor), ChipID: number(agentChipID), Revision: number(agentRevision),
		Firmware: number(agentFirmware), DMAFirmware: number(agentDMAFirmware), ISAs: q.isas(g.agent),
		ClockMHz: number(agentClock), XCDs: max(number(agentXCCs), 1), // Releases without the attribute know no chip with more.
		ShaderEngines: number(agentShaderEngines), ArraysPerEngine: number(agentArraysPerEngine),
		SIMDsPerCU: number(agentSIMDsPerCU), WavesPerCU: number(agentWavesPerCU), WatchPoints: number(agentWatchPoints),
		CacheLineBytes: number(agentCacheLine), MemoryClockMHz: number(agentMemoryClock), MemoryBusBits: number(agentMemoryWidth),
		Pools: q.pools(g.agent), CoherentHostAccess: number(agentCoherentHostAccess) != 0, NUMANode: g.NUMANode,
	}
	for i, size := range ask[[4]uint32](q, s.api.agentInfo, ffi.Int(g.agent), ffi.Int(agentCacheSizes)) {
		if size != 0 {
			h.Caches = append(h.Caches, hal.Cache{Level: i + 1, Size: int64(size)})
		}
	}
	for i, other := range s.gpus {
		if other.Peers&(1<<index) != 0 {
			h.Links = append(h.Links, joinHops(i, q.hops(g.agent, other.coarse)))
		}
	}
	return hsa.Description{Hardware: h, Attributes: s.attributes(g.agent)}
}

// attributes returns the rest of what rocminfo prints, which describes ROCr more than the GPU.
func (s *session) attributes(a agent) map[string]int64 {
	all := make(map[string]int64)
	for name, what := range map[string]attribute{
		"feature": agentFeature, "machine_model": agentMachineModel, "profile": agentProfile, "float_rounding_mode": agentRounding,
		"fast_f16": agentFastF16, "fbarrier_max_size": agentFBarriers, "grid_max_size": agentGridSize, "iommu_support": agentIOMMU,
		"queues_max": agentQueues, "queue_min_size": agentQueueLeast, "queue_max_size": agentQueueMost, "queue_type": agentQueueType,
	} {
		if value, err := get[uint32](s.api.agentInfo, ffi.Int(a), ffi.Int(what)); err == nil {
			all[name] = int64(value)
		}
	}
	if grid, err := get[[3]uint32](s.api.agentInfo, ffi.Int(a), ffi.Int(agentGridDimensions)); err == nil {
		all["grid_max_dim.x"], all["grid_max_dim.y"], all["grid_max_dim.z"] = int64(grid[0]), int64(grid[1]), int64(grid[2])
	}
	return all
}

func (q *query) pools(a agent) []hal.Pool {
	var pools []hal.Pool
	for _, p := range askList[pool](q, q.api.pools, ffi.Int(a)) {
		// No attribute is wider than this, and a narrower one fills the low bytes.
		number := func(what attribute) int64 { return ask[int64](q, q.api.poolInfo, ffi.Int(p), ffi.Int(what)) }
		kind := hal.PoolCoarse
		switch segment, flags := number(poolSegment), number(poolFlags); {
		case segment == segmentGroup:
			kind = hal.PoolGroup
		case segment != segmentGlobal:
			continue
		case flags&poolExtendedFine != 0:
			kind = hal.PoolExtendedFine
		case flags&poolFine != 0:
			kind = hal.PoolFine
		}
		pools = append(pools, hal.Pool{
			Kind: kind, Size: number(poolSize), Granule: number(poolGranule),
			RecommendedGranule: number(poolRecommendedGranule), Alignment: number(poolAlignment),
		})
	}
	return pools
}

// joinHops describes the way to a GPU by its slowest hop, and the distance of all.
func joinHops(to int, hops []link) hal.Link {
	whole := hal.Link{To: to, Kind: hal.LinkOther}
	for i, hop := range hops {
		whole.Distance += int(hop.Distance)
		if bandwidth := int64(hop.Bandwidth) * 1e6; i == 0 || bandwidth < whole.Bandwidth {
			whole.Bandwidth, whole.Kind = bandwidth, hop.kind()
		}
	}
	return whole
}

func (l link) kind() hal.LinkKind {
	switch l.Type {
	case linkPCIe:
		return hal.LinkPCIe
	case linkXGMI:
		return hal.LinkXGMI
	}
	return hal.LinkOther
}
