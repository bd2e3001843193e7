package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bench"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
)

// startupFlag makes bench the new process that the row "startup" times.
const startupFlag = "startup-process"

type benchFlags struct {
	rows    string
	time    time.Duration
	size    bytesize.Size
	trace   trace
	ledger  bool
	startup bool
}

type benchReport struct {
	Device  string         `json:"device"`
	Target  string         `json:"target"`
	Runtime string         `json:"runtime"`
	Virtual bool           `json:"virtual"`
	Results []bench.Result `json:"results"`
	Notes   []string       `json:"notes"`
}

func (t *tool) benchCommand() *cobra.Command {
	var f benchFlags
	var long strings.Builder
	long.WriteString("Measure host cost, latency and bandwidth. Each figure is the median of many batches.\n\nRows:\n")
	for _, row := range bench.Rows() {
		fmt.Fprintf(&long, "  %-14s%s\n", row.Name, row.About)
	}
	cmd := &cobra.Command{
		Use:     "bench [--run REGEXP]",
		Short:   "Measure host cost, latency and bandwidth",
		Long:    long.String(),
		Example: "  halctl bench --run 'dispatch|replay'\n  halctl -d 'vgpu://gfx942?exec=off' bench --json",
		Args:    takes(0, 0),
		RunE:    t.action(func(ctx context.Context, _ []string) error { return t.bench(ctx, &f) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.rows, "run", "", "measure only the rows whose names match `REGEXP`")
	flags.DurationVar(&f.time, "time", time.Second, "take no more batches of a row after this long")
	flags.Var(&f.size, "size", "the size of a copy or fill; 0 is 256MiB, or 1MiB on a virtual GPU")
	flags.BoolVar(&f.ledger, "ledger", false, "count the packets, fences, signals and so on of each row's last batch")
	flags.BoolVar(&f.startup, startupFlag, false, "")
	flags.Lookup(startupFlag).Hidden = true
	f.trace.register(cmd)
	return cmd
}

func (t *tool) bench(ctx context.Context, f *benchFlags) error {
	if f.startup {
		start, err := bench.Startup(ctx, t.uri())
		if err != nil {
			return err
		}
		return t.printJSON(start)
	}
	rows, err := f.check()
	if err != nil {
		return usageError{err}
	}
	var files outfile.Set
	if err := f.trace.plan(&files); err != nil {
		return err
	}
	report := benchReport{Device: t.uri()}
	var skipped []string
	err = t.withDevice(ctx, func(dev *device.Device) error {
		info := dev.Info()
		report.Target, report.Runtime, report.Virtual = info.GPUs[0].Target, info.Runtime, info.Virtual
		rows, skipped = supportedRows(dev, rows)
		options := bench.Options{Time: f.time, Bytes: int64(f.size), Ledger: f.ledger, Startup: t.timeStartup}
		return f.trace.record(ctx, dev, func() (err error) {
			report.Results, err = t.measure(ctx, dev, rows, options)
			return err
		})
	})
	if err != nil {
		return err
	}
	if err := files.Commit(ctx); err != nil {
		return err
	}
	report.Notes = append(report.notes(f.trace.file != ""), skipped...)
	if t.json {
		err = t.printJSON(report)
	} else if len(report.Notes) > 0 {
		fmt.Fprintf(t.stdout, "\n%s\n", strings.Join(report.Notes, "\n"))
	}
	return cmp.Or(err, f.trace.summarize(t.stderr), t.printLedgers(report.counts()...))
}

// counts returns those of the rows that have any.
func (r *benchReport) counts() (all []bench.Counts) {
	for _, result := range r.Results {
		if result.Ledger != nil {
			all = append(all, bench.Counts{Name: result.Name, Runs: []hal.Ledger{*result.Ledger}})
		}
	}
	return all
}

// check returns the rows that the flags select.
func (f *benchFlags) check() ([]bench.Row, error) {
	if f.size%4 != 0 {
		return nil, fmt.Errorf("--size %d is not a multiple of 4", f.size)
	}
	if f.time < 0 {
		return nil, errors.New("--time is negative")
	}
	return matching(f.rows, bench.Rows(), func(row bench.Row) string { return row.Name })
}

// matching returns those of all whose names match the value of --run. It is an error if none does.
func matching[T any](expression string, all []T, nameOf func(T) string) ([]T, error) {
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}
	var chosen []T
	var names []string
	for _, item := range all {
		if names = append(names, nameOf(item)); pattern.MatchString(nameOf(item)) {
			chosen = append(chosen, item)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("--run %q matches none of %s", expression, strings.Join(names, ", "))
	}
	return chosen, nil
}

// supportedRows returns the rows that dev can run, and a note for each other.
func supportedRows(dev *device.Device, rows []bench.Row) (supported []bench.Row, notes []string) {
	for _, row := range rows {
		if dev.Supports(row.Needs) {
			supported = append(supported, row)
		} else {
			notes = append(notes, fmt.Sprintf("The row %s was skipped: this device lacks the capability %v.", row.Name, row.Needs))
		}
	}
	return supported, notes
}

// measure prints each row as soon as it has it, unless JSON is wanted.
func (t *tool) measure(ctx context.Context, dev *device.Device, rows []bench.Row, options bench.Options) ([]bench.Result, error) {
	const line = "%-12s  %11s  %11s  %12s  %-9s  %s\n"
	if !t.json {
		fmt.Fprintf(t.stdout, "%v\n\n"+line, dev, "NAME", "MEDIAN", "LEAST", "BANDWIDTH", "UNTIL", "RESULTS")
	}
	results := []bench.Result{}
	for _, row := range rows {
		r, err := row.Measure(ctx, dev, options)
		if err != nil {
			return nil, err
		}
		results = append(results, r)
		if t.json {
			continue
		}
		bandwidth, until, verdict := "-", "submitted", "not verified"
		if r.BytesPerSecond > 0 {
			bandwidth = fmt.Sprintf("%.2f GB/s", r.BytesPerSecond/1e9)
		}
		if r.Drained {
			until = "finished"
		}
		if r.Verified {
			verdict = "verified"
		}
		fmt.Fprintf(t.stdout, line, r.Name, nanoseconds(r.NS), nanoseconds(r.MinNS), bandwidth, until, verdict)
	}
	return results, nil
}

func nanoseconds(ns float64) string {
	switch {
	case ns < 1e4:
		return fmt.Sprintf("%.1f ns", ns)
	case ns < 1e7:
		return fmt.Sprintf("%.1f us", ns/1e3)
	}
	return fmt.Sprintf("%.1f ms", ns/1e6)
}

func (r *benchReport) notes(traced bool) []string {
	notes := []string{}
	if slices.ContainsFunc(r.Results, func(r bench.Result) bool { return !r.Verified }) {
		notes = append(notes, "Results were NOT verified: this device completed the work without executing it. "+
			"Only completion was checked, so the rows that are not verified are host costs alone.")
	}
	if r.Virtual {
		notes = append(notes, "This GPU is virtual: latency and bandwidth are the simulator's, and say nothing of hardware.")
	}
	if traced {
		notes = append(notes, "Tracing slows submission: measure without --trace.")
	}
	return notes
}

func (t *tool) timeStartup(ctx context.Context) (start bench.Start, err error) {
	cmd := t.again(ctx, "bench", "--"+startupFlag)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return start, cmp.Or(ctx.Err(), fmt.Errorf("the new process failed: %w: %s", err, &complaint))
	}
	err = json.Unmarshal(out, &start)
	return start, err
}
