// Package profile holds what a device did and when, and presents it as a table
// or as a trace. A device's StartProfile and StopProfile make one.
package profile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// Profile is the work of a device over some time.
type Profile struct {
	// Events is sorted by start. It holds 1,048,576 at most.
	Events []Event
	// Dropped counts the events past that limit.
	Dropped int
	// Waits says which events waited for those of other streams, or through semaphores.
	Waits []Wait
}

// Wait says that the event at index To waited for the one at index From.
type Wait struct{ From, To int }

// Event is one command or host operation.
type Event struct {
	// Name is the kernel's or the operation's. Group is the path of its debug
	// groups, joined by slashes. Kind is "dispatch", "fill", "update", "copy",
	// "copy-rect" or "host".
	Name, Group, Kind string
	// GPU is the index within the device, and Queue numbers the hardware queue.
	GPU, Queue int
	Start, End time.Time
	// Stream is the name of the stream or queue. Uploads and downloads have none.
	Stream string
	// Groups and Size are a dispatch's workgroup counts and workgroup size. Groups is
	// zero if the counts came from a buffer.
	Groups, Size [3]uint32
	// Bytes is how much a transfer, a map or an unmap covers.
	Bytes int64
}

// Row sums up the events that have one name and group.
type Row struct {
	Name, Group     string
	Count           int
	Total, Min, Max time.Duration
}

// Summary returns one row for each name and group, the longest total first.
func (p Profile) Summary() []Row {
	var rows []Row
	places := make(map[[2]string]int)
	for _, e := range p.Events {
		took, key := e.End.Sub(e.Start), [2]string{e.Name, e.Group}
		place, ok := places[key]
		if !ok {
			place, places[key] = len(rows), len(rows)
			rows = append(rows, Row{Name: e.Name, Group: e.Group, Min: took, Max: took})
		}
		row := &rows[place]
		row.Count, row.Total, row.Min, row.Max = row.Count+1, row.Total+took, min(row.Min, took), max(row.Max, took)
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(b.Total, a.Total) })
	return rows
}

// WriteSummary writes the summary as a table.
func (p Profile) WriteSummary(w io.Writer) error {
	if w == nil {
		return errNilWriter
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tGROUP\tCOUNT\tTOTAL\tMEAN\tMIN\tMAX")
	for _, r := range p.Summary() {
		fmt.Fprintf(table, "%s\t%s\t%d\t%v\t%v\t%v\t%v\n",
			r.Name, cmp.Or(r.Group, "-"), r.Count, r.Total, r.Total/time.Duration(r.Count), r.Min, r.Max)
	}
	if p.Dropped > 0 {
		fmt.Fprintf(table, "%d more events were dropped\n", p.Dropped)
	}
	return table.Flush()
}
