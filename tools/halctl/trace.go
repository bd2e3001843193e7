package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/profile"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
)

// trace is the flag --trace. Without a file its methods add nothing to the work.
type trace struct {
	file    string
	profile profile.Profile
}

func (tr *trace) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&tr.file, "trace", "", "save the device's timeline to `FILE` for Perfetto, and print a summary")
}

// plan makes the trace one of the command's outputs.
func (tr *trace) plan(files *outfile.Set) error {
	if tr.file == "" {
		return nil
	}
	return files.Add(tr.file, func(w io.Writer) error { return tr.profile.WriteTrace(w) })
}

// record profiles the device during work.
func (tr *trace) record(ctx context.Context, dev *device.Device, work func() error) (err error) {
	if tr.file == "" {
		return work()
	}
	if err := dev.StartProfile(); err != nil {
		return fmt.Errorf("--trace: %w", err)
	}
	if err := work(); err != nil {
		return err
	}
	tr.profile, err = dev.StopProfile(ctx)
	return err
}

func (tr *trace) summarize(w io.Writer) error {
	if tr.file == "" {
		return nil
	}
	fmt.Fprintf(w, "\nThe trace is in %s.\n", tr.file)
	details := detailsOf(tr.profile)
	table := newTable(w)
	fmt.Fprintln(table, "NAME\tGROUP\tCOUNT\tTOTAL\tMEAN\tMIN\tMAX\tSTREAM\tWORKGROUPS\tSIZE\tBYTES\tWAITS")
	for _, r := range tr.profile.Summary() {
		d := details[rowKey{r.Name, r.Group}]
		fmt.Fprintf(table, "%s\t%s\t%d\t%v\t%v\t%v\t%v\t%s\t%s\t%s\t%s\t%s\n",
			r.Name, cmp.Or(r.Group, none), r.Count, r.Total, r.Total/time.Duration(r.Count), r.Min, r.Max,
			d.stream, d.groups, d.size, formatSum(d.bytes), formatSum(d.waits))
	}
	if tr.profile.Dropped > 0 {
		fmt.Fprintf(table, "%d more events were dropped\n", tr.profile.Dropped)
	}
	return table.Flush()
}

// none fills a cell of the summary that has no value, and various one whose events differ.
const none, various = "-", "various"

type rowKey struct{ name, group string }

// rowDetails is what a row of the summary shows beside its times.
type rowDetails struct {
	stream, groups, size string
	bytes, waits         int64
}

func detailsOf(p profile.Profile) map[rowKey]rowDetails {
	waits := make([]int64, len(p.Events))
	for _, wait := range p.Waits {
		waits[wait.To]++
	}
	rows := make(map[rowKey]rowDetails)
	for i, e := range p.Events {
		key := rowKey{e.Name, e.Group}
		d := rows[key]
		rows[key] = rowDetails{
			stream: merge(d.stream, cmp.Or(e.Stream, none)), groups: merge(d.groups, formatAxes(e.Groups)), size: merge(d.size, formatAxes(e.Size)),
			bytes: d.bytes + e.Bytes, waits: d.waits + waits[i],
		}
	}
	return rows
}

// merge adds an event's value to a cell, which is empty at first.
func merge(cell, value string) string {
	if cell == "" || cell == value {
		return value
	}
	return various
}

func formatAxes(axes [3]uint32) string {
	if axes == [3]uint32{} {
		return none
	}
	return fmt.Sprintf("%dx%dx%d", axes[0], axes[1], axes[2])
}

func formatSum(sum int64) string {
	if sum == 0 {
		return none
	}
	return strconv.FormatInt(sum, 10)
}
