package command

import (
	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/internal/encode"
	"github.com/gohal/gohal/internal/seal"
)

// Grid is the shape of a dispatch: how many workgroups, and how large. Start
// from [Groups] or [GroupsFrom]. Mistakes are reported by the dispatch.
type Grid seal.Of[encode.Grid]

// Groups returns a grid with that many workgroups along one to three axes. A
// count of zero runs nothing.
func Groups(counts ...int) (g Grid) {
	grid := seal.Open(&g)
	grid.Axes(&grid.Groups, counts, 1)
	return g
}

// GroupsFrom returns a grid whose three workgroup counts are the first three
// uint32 in a buffer. They are read when the dispatch starts, so an earlier
// command can compute them. A count past the device's limits is a fault.
// It needs [hal.CapIndirectDispatch].
func GroupsFrom(counts *buffer.Buffer) (g Grid) {
	*seal.Open(&g) = encode.Grid{Dimensions: 3, IsIndirect: true, Indirect: seal.Open(counts)}
	return g
}

// Size sets the work-items of a workgroup along one to three axes. It may be
// left out for a kernel that requires one size.
func (g Grid) Size(items ...int) Grid {
	grid := seal.Open(&g)
	grid.Axes(&grid.Size, items, 1)
	grid.Sized = true
	return g
}

// Offset sets the global id of the first work-item, as OpenCL has it. It needs
// [hal.CapGridOffset].
func (g Grid) Offset(first ...int) Grid {
	grid := seal.Open(&g)
	grid.Axes(&grid.Offset, first, 0)
	return g
}

// Shared gives each workgroup more shared memory (dynamic LDS), which starts
// where the kernel's own ends.
func (g Grid) Shared(bytes int) Grid {
	grid := seal.Open(&g)
	grid.SharedBytes = grid.Number(bytes)
	return g
}
