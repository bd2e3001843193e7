package main

import (
	"cmp"
	"fmt"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
)

// plannedLaunch is the launch for which inspect works out each kernel's occupancy.
type plannedLaunch struct {
	groupSize axesFlag
	lds       bytesize.Size
}

// kernelOccupancy is the occupancy of one kernel, or why it has none.
type kernelOccupancy struct {
	hal.Occupancy
	// GroupItems is the size of those workgroups: the one asked for, or else the suggested one.
	GroupItems          int    `json:"group_items"`
	SuggestedGroupItems int    `json:"suggested_group_items"`
	Problem             string `json:"problem"`
}

func (p plannedLaunch) occupancy(o *executable.Object, k *executable.Kernel) (result kernelOccupancy) {
	items, lds := 0, int(p.lds)
	// IREE launches a kernel as its export says.
	for _, x := range o.Exports {
		if x.Name == k.Name {
			items, lds = int(x.GroupSize[0]*x.GroupSize[1]*x.GroupSize[2]), lds+int(x.SharedBytes)
		}
	}
	if p.groupSize != nil {
		items = 1
		for _, n := range p.groupSize {
			items = min(items*n, 1<<31-1)
		}
	}
	var err error
	if result.SuggestedGroupItems, err = k.SuggestGroupItems(lds); err == nil {
		result.GroupItems = cmp.Or(items, result.SuggestedGroupItems)
		result.Occupancy, err = k.Occupancy(result.GroupItems, lds)
	}
	result.Problem = describeProblem(err)
	return result
}

func (o kernelOccupancy) String() string {
	if o.Problem != "" {
		return printable(o.Problem)
	}
	text := fmt.Sprintf("occupancy: %s of %d on %s, %d of %d waves, limited by %s", count(o.Groups, "workgroup"), o.GroupItems,
		count(o.ComputeUnits, "compute unit"), o.Waves, o.MaxWaves, o.Limit)
	if o.SuggestedGroupItems != o.GroupItems {
		text += fmt.Sprintf("; the suggested size is %d", o.SuggestedGroupItems)
	}
	return text
}
