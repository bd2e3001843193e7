package encode

import (
	"fmt"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/core"
)

// Grid is the shape of a dispatch, as the caller gave it.
type Grid struct {
	Groups, Size, Offset [3]uint32
	SharedBytes          uint32
	Dimensions           uint8
	// Sized is set if Size was given, and IsIndirect if Indirect was.
	Sized, IsIndirect bool
	// Bad is set if a number did not fit. It is reported at the dispatch.
	Bad      bool
	Indirect *core.Buffer
}

// Axes stores values, one for each axis, and fill for the rest.
func (g *Grid) Axes(into *[3]uint32, values []int, fill uint32) {
	*into = [3]uint32{fill, fill, fill}
	if len(values) == 0 || len(values) > len(into) {
		g.Bad = true
		return
	}
	for i, v := range values {
		into[i] = g.Number(v)
	}
	g.Dimensions = max(g.Dimensions, uint8(len(values)))
}

// Number narrows v.
func (g *Grid) Number(v int) uint32 {
	if uint64(v) > math.MaxUint32 {
		g.Bad = true
	}
	return uint32(v)
}

const indirectBytes = 12

// launch checks g against the kernel and the device, and builds its launch.
func (b *Builder) launch(f *hal.FunctionInfo, g *Grid) error {
	if g.Bad || g.Dimensions == 0 {
		return fmt.Errorf("%w: a grid takes one to three numbers for each of count, size and offset, each from 0 to %d",
			hal.ErrInvalidArgument, uint32(math.MaxUint32))
	}
	l, info := &b.Command.Launch, &b.Device.Info
	l.Groups = g.Groups
	l.Size = g.Size
	l.Offset = g.Offset
	l.Dimensions, l.Indirect.Length = g.Dimensions, 0
	if err := groupSize(l, f, g.Sized, &info.Limits); err != nil {
		return err
	}
	for axis, groups := range &l.Groups {
		if groups > info.Limits.Groups[axis] || uint64(groups)*uint64(l.Size[axis]) > info.Limits.GridItems[axis] {
			return fmt.Errorf("%w: %v workgroups of %v; the device allows %v workgroups and %v work-items",
				hal.ErrOutOfRange, l.Groups, l.Size, info.Limits.Groups, info.Limits.GridItems)
		}
	}
	if g.Offset[0]|g.Offset[1]|g.Offset[2] != 0 {
		if err := info.Require(hal.CapGridOffset); err != nil {
			return err
		}
	}
	if g.IsIndirect {
		return failed("workgroup counts", b.indirect(g.Indirect))
	}
	return nil
}

func groupSize(l *hal.Launch, f *hal.FunctionInfo, sized bool, limits *hal.Limits) error {
	switch fixed := f.GroupSize[0] != 0; {
	case !sized && !fixed:
		return fmt.Errorf("%w: the kernel declares no workgroup size, so the grid needs one", hal.ErrInvalidArgument)
	case !sized:
		l.Size = f.GroupSize
		if l.Size[2] > 1 {
			l.Dimensions = 3
		} else if l.Size[1] > 1 {
			l.Dimensions = max(l.Dimensions, 2)
		}
	case fixed && l.Size != f.GroupSize:
		return fmt.Errorf("%w: the workgroup size is %v, and the kernel requires %v", hal.ErrInvalidArgument, l.Size, f.GroupSize)
	}
	most := limits.GroupItems
	if f.MaxGroupItems != 0 {
		most = min(most, f.MaxGroupItems)
	}
	x, y, z := l.Size[0], l.Size[1], l.Size[2]
	if x == 0 || y == 0 || z == 0 {
		return fmt.Errorf("%w: the workgroup size %v is empty", hal.ErrInvalidArgument, l.Size)
	}
	if x > limits.GroupSize[0] || y > limits.GroupSize[1] || z > limits.GroupSize[2] || uint64(x)*uint64(y)*uint64(z) > uint64(most) {
		return fmt.Errorf("%w: the workgroup size is %v; this kernel allows %d work-items, and the device %v along the axes",
			hal.ErrOutOfRange, l.Size, most, limits.GroupSize)
	}
	return nil
}

func (b *Builder) indirect(counts *core.Buffer) error {
	if err := b.Device.Info.Require(hal.CapIndirectDispatch); err != nil {
		return err
	}
	span, err := b.Prefix(counts, indirectBytes, Exact)
	if err != nil {
		return err
	}
	b.useAs(&b.Command.Launch.Indirect, span, Exact)
	return b.align(4)
}
