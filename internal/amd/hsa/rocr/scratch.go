package rocr

import (
	"slices"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/ffi"
)

// ROCr allocates scratch on a thread of its own, and fails the queue if it cannot. This file
// foretells what it will ask for: see GpuAgent::AcquireQueueMainScratch.

// scratchLayout leaves it to [gpu.complete] to confirm the slots, which ROCr does not tell.
func (q *query) scratchLayout(g *gpu) hsa.ScratchLayout {
	const usualSlots, usualUnit = 32, 1024
	count := func(what attribute) uint64 {
		n, _ := get[uint32](q.api.agentInfo, ffi.Int(g.agent), ffi.Int(what)) // Old releases refuse.
		return uint64(max(n, 1))
	}
	layout := hsa.ScratchLayout{
		Scratch:      chip.Scratch{UnitBytes: usualUnit},
		ComputeUnits: count(agentComputeUnits), SlotsPerCU: usualSlots, Engines: count(agentShaderEngines), XCCs: count(agentXCCs),
	}
	if id, err := target.Parse(g.Target); err == nil {
		layout.Scratch = id.Processor.Chip().Scratch
	}
	return layout
}

// expectReserve is called before a queue is made. That is when ROCr sets scratch aside for the case
// that memory is full, if it has none yet and there is plenty.
func (s *session) expectReserve(g *gpu) {
	g.ledger.Lock()
	defer g.ledger.Unlock()
	// The releases that cannot tell the free memory have no reserve.
	free, err := get[int64](s.api.agentInfo, ffi.Int(g.agent), ffi.Int(agentAvailable))
	if size := int64(s.scratchRules.Kept); err == nil && free/8 > size {
		g.reserve = size
	}
}

// Scratch implements [hsa.Queue].
func (q *queue) Scratch() *hsa.ScratchAccount { return q.account }

// ScratchSizes implements [hsa.ScratchSource]. Best is what ROCr tries first. It tries fewer waves
// only while no other queue has scratch on loan.
func (q *queue) ScratchSizes(use hsa.ScratchUse) (least, best int64) {
	layout, rules := &q.gpu.scratch, q.session.scratchRules
	slot, pool := layout.SlotBytes(use), hsa.ScratchPerXCC*layout.XCCs
	kept := min(rules.Kept, pool/8) // All queues together may keep an eighth of the pool.
	if q.reclaimable() {
		kept = pool / 8
	}
	first := func(groups uint64) uint64 {
		if !rules.Lends || layout.Slots()*slot <= kept {
			return layout.Slots()
		}
		// Where engines differ in size, the larger get another workgroup for each round of the GPU.
		var extra uint64
		if layout.ComputeUnits%layout.Engines != 0 {
			extra = groups / layout.ComputeUnits
		}
		return layout.Waves(use, layout.GroupsPerEngine(use, groups)+extra)
	}
	fewest := first(use.LeastGroups)
	if rules.LimitsWaves && !slices.ContainsFunc(q.gpu.queues, func(other *queue) bool { return other != q && other.hasLoan() }) {
		// ROCr goes down to a workgroup for each compute unit, or to a part of one that the engines divide.
		perUnit := use.GroupWaves
		if engines := max(layout.Engines/layout.XCCs, 1); perUnit%engines == 0 {
			perUnit = engines
		}
		fewest = min(fewest, perUnit*layout.ComputeUnits)
	}
	least, best = int64(fewest*slot), int64(max(min(first(use.MostGroups)*slot, pool), fewest*slot))
	if q.Relayed() {
		return 0, best // The descriptor is not the GPU's, and does not show the scratch that the queue has.
	}
	return least, best
}

func (q *queue) hasLoan() bool {
	return q.descriptor.Properties.Load()&aql.PropertyScratchOnce != 0 && !q.account.Idle()
}

// ScratchRoom implements [hsa.ScratchSource]. ROCr frees its cache of scratch for more scratch by
// itself, but not its other caches.
func (q *queue) ScratchRoom(size int64) (int64, error) {
	s, g := q.session, q.gpu
	if s.withoutCaches(g) < size {
		if err := s.trim(g); err != nil {
			return 0, err
		}
	}
	free := s.withCaches(g)
	if size <= g.reserve {
		free += g.reserve // This is the reserve if that is unused, and otherwise corrects ROCr's count.
	}
	return min(max(free, s.withoutCaches(g)), hsa.ScratchPerXCC*int64(g.scratch.XCCs)), nil
}
