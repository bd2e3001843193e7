package sched

import (
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/encode"
)

// appendSuspects adds the commands of unfinished lists that may have caused a fault.
func (q *HardwareQueue) appendSuspects(ranges []hal.CommandRange) []hal.CommandRange {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed { // Its batches may have released their lists.
		return ranges
	}
	seen := make(map[*encode.Recording]bool)
	for _, b := range q.unfinished() {
		for _, r := range b.retained {
			if list, ok := r.Object().(*encode.Recording); ok && !seen[list] {
				seen[list] = true
				ranges = append(ranges, q.suspectsIn(list)...)
			}
		}
	}
	return ranges
}

// suspectsIn joins neighbouring commands into ranges. If the driver cannot tell, all are suspects. mu is held.
func (q *HardwareQueue) suspectsIn(list *encode.Recording) (ranges []hal.CommandRange) {
	locator, canTell := hal.Extension[hal.LocatingQueue](q.driver)
	before := 0 // counts the commands of earlier segments
	for _, segment := range list.Segments {
		var suspects []int
		if canTell {
			suspects = locator.Suspects(segment.ByGPU[q.config.GPU])
		}
		for i, label := range segment.Labels {
			if _, suspect := slices.BinarySearch(suspects, i); canTell && !suspect {
				continue
			}
			command := hal.ListCommand{Index: before + i, Name: label.Name, Group: label.Group}
			if n := len(ranges); n > 0 && ranges[n-1].Last.Index == command.Index-1 {
				ranges[n-1].Last = command
			} else {
				ranges = append(ranges, hal.CommandRange{First: command, Last: command})
			}
		}
		before += len(segment.Labels)
	}
	return ranges
}
