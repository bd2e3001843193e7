package command

import (
	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/seal"
)

// Grid is the shape of a dispatch: how many workgroups, and how large. Start
// from [Groups], [Cover] or [GroupsFrom]. Mistakes are reported by the dispatch.
type Grid seal.Of[encode.Grid]

// Groups returns a grid with that many workgroups along one to three axes. A
// count of zero runs nothing.
func Groups(counts ...int) Grid { return seal.New[Grid](encode.NewGrid(counts)) }

// Cover returns a grid of one axis with the fewest workgroups of groupSize that
// hold at least that many work-items. The kernel must ignore those past the end.
func Cover(items, groupSize int) Grid {
	if items < 0 || groupSize <= 0 {
		return Groups(items).Size(groupSize) // The dispatch says which is wrong.
	}
	return Groups(items/groupSize + min(items%groupSize, 1)).Size(groupSize)
}

// GroupsFrom returns a grid whose three workgroup counts are the first three
// uint32 in a buffer. They are read when the dispatch starts, so an earlier
// command can compute them. A count past the device's limits is a fault.
// It needs [hal.CapIndirectDispatch].
func GroupsFrom(counts *buffer.Buffer) Grid {
	return seal.New[Grid](encode.NewIndirectGrid(seal.Open(counts)))
}

// Size sets the work-items of a workgroup along one to three axes. It may be
// left out for a kernel that requires one size.
func (g Grid) Size(items ...int) Grid { return seal.New[Grid](seal.State(g).WithSize(items)) }

// Offset sets the global id of the first work-item, as OpenCL has it. It needs
// [hal.CapGridOffset], and costs an allocation.
func (g Grid) Offset(first ...int) Grid { return seal.New[Grid](seal.State(g).WithOffset(first)) }

// Cooperative has all workgroups resident at once, so that they may wait for each other, as
// HIP's and CUDA's grid.sync() does. More than [executable.Function.MaxCooperativeGroups] are
// refused, and so are counts in a buffer. It needs [hal.CapCooperative], and costs an allocation.
func (g Grid) Cooperative() Grid { return seal.New[Grid](seal.State(g).AsCooperative()) }

// Shared gives each workgroup more shared memory (dynamic LDS), which starts
// where the kernel's own ends. A kernel from [executable.Triton] has its amount
// already, and refuses any other.
func (g Grid) Shared(bytes int) Grid { return seal.New[Grid](seal.State(g).WithShared(bytes)) }
