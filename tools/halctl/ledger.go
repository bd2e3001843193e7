package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bench"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
)

// maxJobLength bounds the memory that a job's list takes.
const maxJobLength = 1 << 20

type ledgerFlags struct {
	jobs         string
	length, runs int
	size         bytesize.Size
}

type ledgerReport struct {
	Device string         `json:"device"`
	Length int            `json:"length"`
	Bytes  int64          `json:"bytes"`
	Jobs   []bench.Counts `json:"jobs"`
}

func (t *tool) ledgerCommand() *cobra.Command {
	f := ledgerFlags{size: 64 << 20}
	var long strings.Builder
	long.WriteString("Count what standard jobs cost the GPU, after a warm-up: packets, fences, signals, bytes over\n" +
		"the bus and more. A count that differs between runs is given as a range. All but bus_reads\n" +
		"need a virtual GPU.\n\nJobs:\n")
	for _, job := range bench.Jobs() {
		fmt.Fprintf(&long, "  %-11s%s\n", job.Name, job.About)
	}
	cmd := &cobra.Command{
		Use:     "ledger [--run REGEXP]",
		Short:   "Count what standard jobs cost the GPU",
		Long:    long.String(),
		Example: "  halctl -d 'vgpu://gfx942?bar=large' ledger --run 'chain|replay' --length 1000",
		Args:    takes(0, 0),
		RunE:    t.action(func(ctx context.Context, _ []string) error { return t.ledger(ctx, &f) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.jobs, "run", "", "count only the jobs whose names match `REGEXP`")
	flags.IntVar(&f.length, "length", 100, "a job has `N` launches")
	flags.IntVar(&f.runs, "runs", 3, "count each job `N` times")
	flags.Var(&f.size, "size", "the size of a large transfer")
	return cmd
}

// check returns the jobs that the flags select.
func (f *ledgerFlags) check() ([]bench.Job, error) {
	switch {
	case f.size == 0 || f.size%4 != 0:
		return nil, fmt.Errorf("--size %d is not a positive multiple of 4", f.size)
	case f.length < 1 || f.length > maxJobLength:
		return nil, fmt.Errorf("--length %d is not from 1 to %d", f.length, maxJobLength)
	case f.runs < 1:
		return nil, errors.New("--runs must be 1 or more")
	}
	return matching(f.jobs, bench.Jobs(), func(job bench.Job) string { return job.Name })
}

func (t *tool) ledger(ctx context.Context, f *ledgerFlags) error {
	jobs, err := f.check()
	if err != nil {
		return usageError{err}
	}
	report := ledgerReport{Device: t.uri(), Length: f.length, Bytes: int64(f.size)}
	for _, job := range jobs {
		// Each job gets a new device, so that it holds only the queues that it needs.
		err := t.withDevice(ctx, func(dev *device.Device) error {
			counts, err := job.Count(ctx, dev, bench.JobSize{Launches: f.length, Bytes: report.Bytes, Runs: f.runs})
			report.Jobs = append(report.Jobs, counts)
			return err
		})
		if err != nil {
			return err
		}
	}
	if t.json {
		return t.printJSON(report)
	}
	return printCounts(t.stdout, report.Jobs...)
}

// printCounts prints a table with a column for each of jobs.
func printCounts(w io.Writer, jobs ...bench.Counts) error {
	table := newTable(w)
	fmt.Fprint(table, "COUNT")
	columns := make([]map[string][]int64, len(jobs))
	for i, job := range jobs {
		fmt.Fprint(table, "\t", strings.ToUpper(job.Name))
		columns[i] = map[string][]int64{}
		for _, run := range job.Runs {
			for name, n := range run.All() {
				columns[i][name] = append(columns[i][name], n)
			}
		}
	}
	first := jobs[0].Runs[0]
	for name := range first.All() {
		fmt.Fprint(table, "\n", name)
		for _, column := range columns {
			fmt.Fprint(table, "\t", formatRange(slices.Min(column[name]), slices.Max(column[name])))
		}
	}
	fmt.Fprintln(table)
	if !first.Simulated {
		fmt.Fprintln(table, "The other counts need a virtual GPU, such as -d vgpu://gfx942.")
	}
	return table.Flush()
}

func formatRange(least, most int64) string {
	if least == most {
		return strconv.FormatInt(least, 10)
	}
	return fmt.Sprintf("%d to %d", least, most)
}

// meter is the flag --ledger. Without the flag its methods add nothing to the work.
type meter struct {
	wanted bool
	cost   *hal.Ledger // nil until work has been counted
}

func (m *meter) register(cmd *cobra.Command, what string) {
	cmd.Flags().BoolVar(&m.wanted, "ledger", false, "count the packets, fences, signals and so on of "+what)
}

// count counts work, in place of any that it counted before.
func (m *meter) count(dev *device.Device, work func() error) error {
	if !m.wanted {
		return work()
	}
	cost, err := bench.Cost(dev, work)
	m.cost = &cost
	return err
}

func (m *meter) summarize(t *tool) error {
	if m.cost == nil {
		return nil
	}
	return t.printLedgers(bench.Counts{Name: "total", Runs: []hal.Ledger{*m.cost}})
}

// printLedgers prints what --ledger has counted beside a command's own output, unless it is in the JSON.
func (t *tool) printLedgers(all ...bench.Counts) error {
	if len(all) == 0 || t.json {
		return nil
	}
	fmt.Fprintln(t.stderr)
	return printCounts(t.stderr, all...)
}
