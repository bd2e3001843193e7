package encode

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// lists returns every list of one to three of the values.
func lists(values ...int) (all [][]int) {
	for _, x := range values {
		all = append(all, []int{x})
		for _, y := range values {
			all = append(all, []int{x, y})
			for _, z := range values {
				all = append(all, []int{x, y, z})
			}
		}
	}
	return all
}

func spread(values []int) [3]uint32 {
	axes := [3]uint32{1, 1, 1}
	for i, v := range values {
		axes[i] = uint32(v)
	}
	return axes
}

// allows applies the rules of [hal.Limits] and [hal.FunctionInfo] one by one.
func allows(limits *hal.Limits, f *hal.FunctionInfo, groups, size [3]uint32) bool {
	items := size[0] * size[1] * size[2]
	ok := items != 0 && items <= limits.GroupItems && (f.MaxGroupItems == 0 || items <= f.MaxGroupItems) && (f.GroupSize[0] == 0 || size == f.GroupSize)
	for i := range size {
		ok = ok && size[i] <= limits.GroupSize[i] && groups[i] <= limits.Groups[i] && uint64(groups[i]*size[i]) <= limits.GridItems[i]
	}
	return ok
}

func TestAPlanAllowsJustTheGridsWithinTheLimits(t *testing.T) {
	d, e := new(core.Device), new(core.Executable)
	d.Info.Limits = hal.Limits{GroupItems: 8, GroupSize: [3]uint32{4, 8, 2}, Groups: [3]uint32{3, 5, 2}, GridItems: [3]uint64{8, 10, 3}}
	require.NoError(t, d.Register(&e.Resource, e, core.Internal))
	b := &Builder{Device: d}
	for _, info := range []hal.FunctionInfo{
		{}, {MaxGroupItems: 2}, {GroupSize: [3]uint32{2, 1, 1}}, {GroupSize: [3]uint32{2, 2, 1}},
		{GroupSize: [3]uint32{1, 1, 2}}, {GroupSize: [3]uint32{8, 1, 1}}, {GroupSize: [3]uint32{2, 0, 1}},
	} {
		f := core.NewFunction(e, nil, info, nil)
		for _, counts := range lists(1, 2, 3, 5) {
			for _, items := range append(lists(0, 1, 2, 4, 8), nil) {
				grid, size := NewGrid(counts), info.GroupSize
				if items != nil {
					grid, size = grid.WithSize(items), spread(items)
				}
				b.Reset()
				err := b.Dispatch(f, &grid, nil)
				if want := allows(&d.Info.Limits, &info, spread(counts), size); want != (err == nil) {
					t.Fatalf("%v workgroups of %v for %+v: %v", counts, items, info, err)
				}
				if l := &b.Command.Launch; err == nil {
					require.Equal(t, [][3]uint32{spread(counts), size}, [][3]uint32{l.Groups, l.Size})
				}
			}
		}
	}
}
