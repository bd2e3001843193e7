package hsa

import (
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/chip"
)

// manyGroups is more workgroups than any GPU runs at once.
const manyGroups = 1 << 24

// ScratchUse is all that decides how much scratch memory a dispatch takes.
type ScratchUse struct {
	// WaveBytes is the private memory of one wave.
	WaveBytes uint64
	// A workgroup has GroupItems work-items, in GroupWaves waves.
	GroupItems, GroupWaves uint64
	// The number of workgroups lies between these, which differ for an indirect dispatch.
	LeastGroups, MostGroups uint64
}

// ScratchUseOf returns the use of a dispatch whose waves have so many lanes.
func ScratchUseOf(d *aql.Dispatch, lanes uint32, indirect bool) ScratchUse {
	groups, items := uint64(1), uint64(1)
	for axis, size := range d.WorkgroupSize {
		size := uint64(max(size, 1))
		groups = min(groups*max(ceilDiv(uint64(d.GridSize[axis]), size), 1), manyGroups)
		items *= size
	}
	use := ScratchUse{
		WaveBytes:  uint64(d.PrivateSegmentSize) * uint64(lanes),
		GroupItems: items, GroupWaves: ceilDiv(items, uint64(lanes)), LeastGroups: groups, MostGroups: groups,
	}
	if indirect {
		use.LeastGroups, use.MostGroups = 1, manyGroups
	}
	return use
}

// ScratchLayout says how a GPU deals out a queue's scratch.
type ScratchLayout struct {
	chip.Scratch
	// Engines counts the shader engines of all XCCs, which get equal shares.
	ComputeUnits, SlotsPerCU, Engines, XCCs uint64
}

// Slots returns how many waves can have scratch at once.
func (l *ScratchLayout) Slots() uint64 {
	return ceilDiv(l.ComputeUnits, l.Engines) * l.Engines * l.SlotsPerCU
}

// SlotBytes returns what each wave of a dispatch takes.
func (l *ScratchLayout) SlotBytes(use ScratchUse) uint64 {
	return ceilDiv(use.WaveBytes, uint64(l.UnitBytes)) * uint64(l.UnitBytes)
}

// GroupsPerEngine returns how many of so many workgroups one engine may be dealt.
func (l *ScratchLayout) GroupsPerEngine(use ScratchUse, groups uint64) uint64 {
	share := ceilDiv(groups, l.Engines)
	if l.BatchesGroups {
		// An engine is dealt 256 work-items at a time, or 16 workgroups if they are fewer.
		return max(share, min(ceilDiv(256, use.GroupItems), 16))
	}
	return share
}

// Waves returns the slots that it takes for each engine to run so many workgroups at once.
func (l *ScratchLayout) Waves(use ScratchUse, groupsPerEngine uint64) uint64 {
	return min(groupsPerEngine*use.GroupWaves*l.Engines, l.Slots())
}

func ceilDiv(n, unit uint64) uint64 { return (n + unit - 1) / unit }
