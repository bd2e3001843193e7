package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/gohal/gohal/hal"
)

// machines are those that -ledger counts on, unless -d names one.
var machines = []string{
	"vgpu://gfx942?bar=large&runtime=rocr", "vgpu://gfx942?bar=small&runtime=rocr",
	"vgpu://gfx1100?bar=large&runtime=rocr", "vgpu://gfx1100?bar=small&runtime=rocr",
}

var errCostsMore = errors.New("gohal costs more")

// How far one of our counts may be above the other side's. For bytes it is as many cache lines.
const (
	slack     = 3
	byteSlack = slack * 128
)

// measure is a row of the table.
type measure struct {
	name string
	of   func(hal.Ledger) int64
	// limit returns the most that we may count, beside a run of the other side. If it is nil, the row only informs.
	limit func(theirs hal.Ledger) int64
	// onlyOurs says that the other side's count cannot be had.
	onlyOurs bool
}

func judged(name string, slack int64, of func(hal.Ledger) int64) measure {
	return measure{name: name, of: of, limit: func(theirs hal.Ledger) int64 { return of(theirs) + slack }}
}

// measures adds up the counts that can stand in for each other, so that the cheaper of two is never a fault.
var measures = []measure{
	judged("dispatch packets", slack, func(l hal.Ledger) int64 { return l.DispatchPackets }),
	judged("barrier packets", slack, func(l hal.Ledger) int64 { return l.BarrierPackets }),
	judged("other packets", slack, func(l hal.Ledger) int64 { return l.OtherPackets }),
	judged("DMA packets", slack, func(l hal.Ledger) int64 { return l.DMAPackets }),
	judged("fences", slack, func(l hal.Ledger) int64 { return l.AgentFences + l.SystemFences }),
	judged("  at system scope", slack, func(l hal.Ledger) int64 { return l.SystemFences }),
	judged("barrier bits", slack, func(l hal.Ledger) int64 { return l.BarrierBits }),
	{name: "arguments in VRAM", of: func(l hal.Ledger) int64 { return l.VRAMArguments }},
	judged("arguments over the bus", slack, func(l hal.Ledger) int64 { return l.CachedArguments + l.UncachedArguments }),
	judged("  uncached", slack, func(l hal.Ledger) int64 { return l.UncachedArguments }),
	judged("signals", slack, func(l hal.Ledger) int64 { return l.Signals }),
	judged("interrupts", slack, func(l hal.Ledger) int64 { return l.Interrupts }),
	// The ledger may see several doorbells as one, so theirs is no bound. HIP rings for every packet.
	{name: "doorbells seen", of: func(l hal.Ledger) int64 { return l.Doorbells }, limit: func(l hal.Ledger) int64 {
		return max(l.Doorbells, l.DispatchPackets+l.BarrierPackets+l.OtherPackets) + slack
	}},
	judged("ioctls", slack, func(l hal.Ledger) int64 { return l.Ioctls }),
	// Whether a wait lasts long enough to sleep is chance, on both sides. Each interrupt may end a sleep.
	{name: "ioctls on events", of: func(l hal.Ledger) int64 { return l.EventIoctls }, limit: func(l hal.Ledger) int64 {
		return max(l.EventIoctls, l.Interrupts) + slack
	}},
	judged("bytes read over the bus", byteSlack, func(l hal.Ledger) int64 {
		return l.KernelBytesRead + l.DMABytesRead + l.CachedArgumentBytes + l.UncachedArgumentBytes
	}),
	judged("bytes written over the bus", byteSlack, func(l hal.Ledger) int64 { return l.KernelBytesWritten + l.DMABytesWritten }),
	judged("compute queues", slack, func(l hal.Ledger) int64 { return l.ComputeQueues }),
	judged("DMA queues", slack, func(l hal.Ledger) int64 { return l.DMAQueues }),
	{name: "the driver's reads over the bus", onlyOurs: true, of: func(l hal.Ledger) int64 { return l.BusReads }},
}

// tally is both sides' runs of one job.
type tally struct {
	job          string
	ours, theirs []hal.Ledger
}

// cell returns the text of one count. If ours is too high, it also says by how much.
func (t tally) cell(m measure) (text, excess string) {
	ours := least(t.ours, m.of)
	if m.onlyOurs {
		return fmt.Sprint(ours, " / ?"), ""
	}
	text = fmt.Sprint(ours, " / ", least(t.theirs, m.of))
	if m.limit == nil || ours <= least(t.theirs, m.limit) {
		return text, ""
	}
	return text + " *", fmt.Sprintf("%s: %s: %d, of at most %d", t.job, strings.TrimSpace(m.name), ours, least(t.theirs, m.limit))
}

// least returns the least of a count in any run, since a run that is held up only adds signals and sleeps.
func least(runs []hal.Ledger, of func(hal.Ledger) int64) int64 {
	n := of(runs[0])
	for _, run := range runs[1:] {
		n = min(n, of(run))
	}
	return n
}

// compareLedgers prints a table for each machine, and fails if any has a mark.
func compareLedgers(ctx context.Context, out io.Writer, dir string, o options) error {
	uris := machines
	if o.uri != "" {
		uris = []string{o.uri}
	}
	var marks []string
	for _, uri := range uris {
		b, err := newBuilder(ctx, dir, uri, o.halctl)
		if err != nil {
			return err
		}
		if b.driver != "vgpu" {
			return fmt.Errorf("only a virtual GPU keeps a ledger of both sides; give a URI such as %s", machines[0])
		}
		count, peer := b.countJobs, "HIP"
		if o.calls {
			count, peer = b.countCalls, "IREE"
		}
		tallies, err := count(ctx, o)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: gohal / %s\n", uri, peer)
		above, err := writeLedgers(out, tallies)
		if err != nil {
			return err
		}
		for _, mark := range above {
			marks = append(marks, uri+": "+mark)
		}
	}
	if marks != nil {
		return fmt.Errorf("%w in the counts marked *:\n%s", errCostsMore, strings.Join(marks, "\n"))
	}
	return nil
}

// writeLedgers prints a column for each tally, and describes the counts that are too high.
func writeLedgers(out io.Writer, tallies []tally) (above []string, err error) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, t := range tallies {
		fmt.Fprint(table, "\t", t.job)
	}
	for _, m := range measures {
		fmt.Fprint(table, "\n", m.name)
		for _, t := range tallies {
			text, excess := t.cell(m)
			fmt.Fprint(table, "\t", text)
			if excess != "" {
				above = append(above, excess)
			}
		}
	}
	fmt.Fprint(table, "\n\n")
	return above, table.Flush()
}

// jobNames are those of halctl ledger and of peers/hipjobs.c.
var jobNames = []string{"chain", "replay", "rebind", "host_call", "small", "large", "pinned", "ping_pong"}

// countJobs runs each job of each side in a process of its own, which then holds only that job's queues.
func (b builder) countJobs(ctx context.Context, o options) ([]tally, error) {
	theirs, err := b.hip(ctx, "hipjobs")
	if err != nil {
		return nil, err
	}
	length, runs := strconv.Itoa(o.length), strconv.Itoa(o.runs)
	ours := &side{name: "gohal", command: []string{b.halctl, "ledger", "--json", "-d", b.uri, "--length", length, "--runs", runs}}
	var tallies []tally
	for _, job := range jobNames {
		own, err := ask[struct {
			Bytes int
			Jobs  []struct{ Runs []hal.Ledger }
		}](ctx, ours, []string{"--run", "^" + job + "$"})
		if err != nil {
			return nil, err
		}
		other, err := ask[struct{ Readings []hal.Ledger }](ctx, theirs, []string{job, length, strconv.Itoa(own.Bytes), runs})
		if err != nil {
			return nil, err
		}
		if len(own.Jobs) != 1 || len(own.Jobs[0].Runs) != o.runs || len(other.Readings) != o.runs+1 {
			return nil, fmt.Errorf("%s: the two sides did not both count %d runs", job, o.runs)
		}
		t := tally{job: job, ours: own.Jobs[0].Runs}
		for i, reading := range other.Readings[1:] {
			t.theirs = append(t.theirs, reading.Sub(other.Readings[i]))
		}
		tallies = append(tallies, t)
	}
	return tallies, nil
}

// countCalls counts calls of each program, after others that warm up.
func (b builder) countCalls(ctx context.Context, o options) ([]tally, error) {
	theirs, err := b.iree(ctx, o)
	if err != nil {
		return nil, err
	}
	if err := b.compile(ctx, "stopwatch", "-shared", "-fPIC"); err != nil {
		return nil, err
	}
	theirs.env = append(theirs.env, "LD_PRELOAD="+b.built("libvgpu.so")+":"+b.built("stopwatch")) // The last setting wins.
	ours := &side{name: "gohal", command: []string{b.halctl, "run-module", "--json", "-d", b.uri, "--ledger", "--benchmark", "--time=0"}}
	calls, err := b.calls(ctx, o)
	if err != nil {
		return nil, err
	}
	var tallies []tally
	for _, c := range calls {
		t := tally{job: c.name}
		if t.theirs, err = theirs.countIREE(ctx, c, o.runs); err != nil {
			return nil, err
		}
		for range o.runs {
			own, err := ask[struct{ Ledger hal.Ledger }](ctx, ours, c.flags)
			if err != nil {
				return nil, err
			}
			t.ours = append(t.ours, own.Ledger)
		}
		tallies = append(tallies, t)
	}
	return tallies, nil
}

// countIREE returns the counts of so many calls, from the readings that peers/stopwatch.c takes around each.
func (s *side) countIREE(ctx context.Context, c call, runs int) ([]hal.Ledger, error) {
	const warm = 2
	repeat := []string{"--benchmark_min_time=1x", fmt.Sprint("--benchmark_repetitions=", warm+runs)}
	text, err := output(ctx, s.env, slices.Concat(s.command, c.flags, repeat)...)
	if err != nil {
		return nil, err
	}
	var readings, counts []hal.Ledger
	for line := range bytes.Lines(text) {
		if object, ok := bytes.CutPrefix(line, []byte("ledger ")); ok {
			var reading hal.Ledger
			if err := json.Unmarshal(object, &reading); err != nil {
				return nil, fmt.Errorf("the ledger of %s: %w", s.name, err)
			}
			readings = append(readings, reading)
		}
	}
	each := len(readings) / (warm + runs)
	if each < 2 || len(readings) != each*(warm+runs) {
		return nil, fmt.Errorf("%s read its clock %d times for %d calls, and not before and after each", s.name, len(readings), warm+runs)
	}
	for around := range slices.Chunk(readings[each*warm:], each) {
		counts = append(counts, around[each-1].Sub(around[0]))
	}
	return counts, nil
}
