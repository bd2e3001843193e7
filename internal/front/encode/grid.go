package encode

import (
	"fmt"
	"math"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Grid is the shape of a dispatch, as the caller gave it. Like [Arg], it is laid
// out to stay in registers.
type Grid struct {
	Counts struct{ X, Y, Z, SharedBytes uint32 }
	// Size is zero unless Form has sized.
	Size struct {
		X, Y, Z uint16
		Form    gridForm
	}
	// Extras is nil for most grids. It is never changed.
	Extras *GridExtras
}

// GridExtras holds the parts that few grids have, to keep [Grid] small.
type GridExtras struct {
	Offset        [3]uint32
	IsCooperative bool
	IsIndirect    bool
	Indirect      *core.Buffer
}

// gridForm has a bit for each axis that was given, and flags. A grid's methods
// return no error, so two flags record mistakes for the dispatch to report.
type gridForm uint16

const (
	axisBits gridForm = 0b111
	sized    gridForm = 1 << (iota + 2)
	malformed
	oversized
)

// axes spreads one to three values over the axes. An axis with no value gets fill.
func axes(values []int, fill int) (x, y, z uint32, form gridForm) {
	wideX, wideY, wideZ := fill, fill, fill
	switch len(values) {
	case 1:
		wideX, form = values[0], 0b001
	case 2:
		wideX, wideY, form = values[0], values[1], 0b011
	case 3:
		wideX, wideY, wideZ, form = values[0], values[1], values[2], 0b111
	default:
		form = malformed
	}
	if uint64(wideX|wideY|wideZ) > math.MaxUint32 {
		form = malformed
	}
	return uint32(wideX), uint32(wideY), uint32(wideZ), form
}

// NewGrid returns a grid with so many workgroups.
func NewGrid(counts []int) (g Grid) {
	g.Counts.X, g.Counts.Y, g.Counts.Z, g.Size.Form = axes(counts, 1)
	return g
}

// NewIndirectGrid returns a grid whose counts are in a buffer.
func NewIndirectGrid(counts *core.Buffer) (g Grid) {
	g.Size.Form, g.Extras = axisBits, &GridExtras{IsIndirect: true, Indirect: counts}
	return g
}

// WithSize returns g with a workgroup size.
func (g Grid) WithSize(items []int) Grid {
	x, y, z, form := axes(items, 1)
	if x|y|z > math.MaxUint16 {
		form |= oversized
	}
	g.Size.X, g.Size.Y, g.Size.Z = uint16(x), uint16(y), uint16(z)
	g.Size.Form |= form | sized
	return g
}

// withOwnExtras returns g with a copy of its extras, which may be changed.
func (g Grid) withOwnExtras() Grid {
	extras := new(GridExtras)
	if g.Extras != nil {
		*extras = *g.Extras
	}
	g.Extras = extras
	return g
}

// WithOffset returns g with a global offset.
func (g Grid) WithOffset(first []int) Grid {
	x, y, z, form := axes(first, 0)
	g = g.withOwnExtras()
	g.Extras.Offset = [3]uint32{x, y, z}
	g.Size.Form |= form
	return g
}

// AsCooperative returns g with workgroups that are all resident at once.
func (g Grid) AsCooperative() Grid {
	g = g.withOwnExtras()
	g.Extras.IsCooperative = true
	return g
}

// WithShared returns g with more shared memory.
func (g Grid) WithShared(bytes int) Grid {
	g.Counts.SharedBytes = uint32(bytes)
	if uint64(bytes) > math.MaxUint32 {
		g.Size.Form |= malformed
	}
	return g
}

const indirectBytes = 12

// launch builds the launch of g, but for its extras, and reports whether the kernel and the device allow it.
func (b *Builder) launch(f *core.Function, g *Grid) (allowed bool) {
	l, plan, form := &b.Command.Launch, &f.Plan, g.Size.Form
	x, y, z, dimensions := uint32(g.Size.X), uint32(g.Size.Y), uint32(g.Size.Z), dimensionsOf[form&axisBits]
	if form&sized == 0 {
		x, y, z, dimensions = f.Info.GroupSize[0], f.Info.GroupSize[1], f.Info.GroupSize[2], max(dimensions, plan.Dimensions)
	}
	l.Groups[0], l.Groups[1], l.Groups[2] = g.Counts.X, g.Counts.Y, g.Counts.Z
	l.Size[0], l.Size[1], l.Size[2] = x, y, z
	l.Offset, l.Dimensions, l.Cooperative, l.SharedBytes, l.Indirect.Length = [3]uint32{}, dimensions, false, g.Counts.SharedBytes, 0
	switch {
	case form&(malformed|oversized) != 0, form&axisBits == 0, !axisFits(&plan.Axes[0], g.Counts.X, x):
		return false
	case dimensions == 1 && plan.Dimensions <= 1: // The other axes have one workgroup of one work-item.
		return x <= plan.MaxGroupItems
	}
	return axisFits(&plan.Axes[1], g.Counts.Y, y) && axisFits(&plan.Axes[2], g.Counts.Z, z) &&
		uint64(x)*uint64(y)*uint64(z) <= uint64(plan.MaxGroupItems)
}

// dimensionsOf gives the last axis of a set.
var dimensionsOf = [axisBits + 1]uint8{0, 1, 2, 2, 3, 3, 3, 3}

func axisFits(a *core.Axis, groups, size uint32) bool {
	return a.MinSize <= size && size <= a.MaxSize && groups <= a.MaxGroups && uint64(groups)*uint64(size) <= a.MaxItems
}

// launchError says why the launch, from a grid of that form, was refused.
func (b *Builder) launchError(f *core.Function, form gridForm) error {
	l, limits, required := &b.Command.Launch, &b.Device.Info.Limits, f.Info.GroupSize
	x, y, z := l.Size[0], l.Size[1], l.Size[2]
	switch most := f.Plan.MaxGroupItems; {
	case form&malformed != 0 || form&axisBits == 0:
		return fmt.Errorf("%w: a grid takes one to three numbers for each of count, size and offset, each from 0 to %d",
			hal.ErrInvalidArgument, uint32(math.MaxUint32))
	case form&oversized != 0:
		return fmt.Errorf("%w: the workgroup size is past the device's %v along the axes", hal.ErrOutOfRange, limits.GroupSize)
	case form&sized == 0 && required[0] == 0:
		return fmt.Errorf("%w: the kernel declares no workgroup size, so the grid needs one", hal.ErrInvalidArgument)
	case required[0] != 0 && l.Size != required:
		return fmt.Errorf("%w: the workgroup size is %v, and the kernel requires %v", hal.ErrInvalidArgument, l.Size, required)
	case x == 0 || y == 0 || z == 0:
		return fmt.Errorf("%w: the workgroup size %v is empty", hal.ErrInvalidArgument, l.Size)
	case x > limits.GroupSize[0] || y > limits.GroupSize[1] || z > limits.GroupSize[2] || uint64(x)*uint64(y)*uint64(z) > uint64(most):
		return fmt.Errorf("%w: the workgroup size is %v; this kernel allows %d work-items, and the device %v along the axes",
			hal.ErrOutOfRange, l.Size, most, limits.GroupSize)
	}
	return fmt.Errorf("%w: %v workgroups of %v; the device allows %v workgroups and %v work-items",
		hal.ErrOutOfRange, l.Groups, l.Size, limits.Groups, limits.GridItems)
}

func (b *Builder) launchExtras(g *GridExtras) error {
	if g == nil {
		return nil
	}
	b.Command.Launch.Offset, b.Command.Launch.Cooperative = g.Offset, g.IsCooperative
	if g.Offset != [3]uint32{} {
		if err := b.Device.Info.Require(hal.CapGridOffset); err != nil {
			return err
		}
	}
	if g.IsIndirect {
		return failed("workgroup counts", b.indirect(g.Indirect))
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
