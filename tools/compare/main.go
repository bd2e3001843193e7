// Compare measures gohal beside the vendor's own API, called from C, on one
// device, and prints both sides with their ratios. Run it in a checkout:
//
//	go run ./tools/compare -d amdgpu
//	go run ./tools/compare -d 'vgpu://gfx942?runtime=rocr'
//	go run ./tools/compare -d cuda
//
// That needs a C compiler, and for AMD's GPUs HIP 6 on the loader's path.
//
// With -calls it times the call of a compiled program beside iree-benchmark-module,
// on the same file: a small matrix product, and with -minilm that model on 13 tokens.
//
//	go run ./tools/compare -calls -d local -minilm model.onnx
//	go run ./tools/compare -calls -d amdgpu -minilm model.onnx
//
// Both sides inherit the environment, so LD_PRELOAD can give them a stand-in for a GPU.
// IREE's compiler and runtime must be on PATH. A machine with neither, and no Go,
// takes what was built elsewhere:
//
//	compare -calls -d cuda -halctl ./halctl -iree ./iree-benchmark-module \
//		-product product.vmfb -minilm minilm.vmfb -weights minilm.irpa
//
// The two sides run in turn, each in a new process, and a figure is the median of those runs.
//
// With -ledger it counts what standard jobs, or with -calls those calls, would cost a GPU: on a
// virtual gfx942 and gfx1100 with each size of BAR, or on the one virtual GPU that -d names.
//
//	go run ./tools/compare -ledger
//	go run ./tools/compare -ledger -calls -runs 1 -minilm model.onnx
//
// A count is the least of the runs. It fails if one of gohal's is more than 3 above the other side's.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// options are the flags.
type options struct {
	uri, halctl   string
	runs          int
	calls, ledger bool
	length        int
	// These are for calls.
	iree, product, minilm, weights string
	time                           time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.uri, "d", "", "the device's `URI` (default amdgpu, or with -ledger four virtual GPUs)")
	flag.IntVar(&o.runs, "runs", 7, "how many times each side runs")
	flag.StringVar(&o.halctl, "halctl", "", "a built halctl `program`, for a machine without Go; then run in the checkout's root, except with -calls")
	flag.BoolVar(&o.calls, "calls", false, "time calls of compiled programs beside IREE's runtime")
	flag.BoolVar(&o.ledger, "ledger", false, "count packets, fences, signals and so on, in place of timing")
	flag.IntVar(&o.length, "length", 100, "with -ledger, how many launches a job has")
	flag.StringVar(&o.iree, "iree", "", "with -calls, the `program` iree-benchmark-module (default the one on PATH)")
	flag.StringVar(&o.product, "product", "", "with -calls, the `file` compiled from tools/compare/product.mlir (default compile it)")
	flag.StringVar(&o.minilm, "minilm", "", "with -calls, the .onnx or .vmfb `file` of all-MiniLM-L6-v2")
	flag.StringVar(&o.weights, "weights", "", "with -calls, the .irpa `file` that goes with MiniLM's .vmfb")
	flag.DurationVar(&o.time, "time", time.Second, "with -calls, how long a run measures")
	flag.Parse()
	if o.runs < 1 || o.length < 1 || o.time <= 0 || flag.NArg() > 0 || !o.calls && o.iree+o.product+o.minilm+o.weights != "" {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, o options) error {
	dir, err := os.MkdirTemp("", "gohal-compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if o.ledger {
		return compareLedgers(ctx, out, dir, o)
	}
	b, err := newBuilder(ctx, dir, cmp.Or(o.uri, "amdgpu"), o.halctl)
	if err != nil {
		return err
	}
	if o.calls {
		return compareCalls(ctx, out, b, o)
	}
	ours, theirs, err := b.sides(ctx)
	if err != nil {
		return err
	}
	for range o.runs {
		if err := theirs.measure(ctx); err != nil {
			return err
		}
		// Our side measures just the rows that the other has.
		if err := ours.measure(ctx, "--run", "^("+strings.Join(theirs.rows, "|")+")"); err != nil {
			return err
		}
	}
	return writeTable(out, ours, theirs)
}

// side is a program that prints its times as JSON.
type side struct {
	name    string
	command []string
	env     []string
	// rows holds the names in the order of their first report, and samples their times in nanoseconds.
	rows    []string
	samples map[string][]float64
}

// measure runs a side that prints results as halctl bench does.
func (s *side) measure(ctx context.Context, args ...string) error {
	report, err := ask[struct {
		Results []struct {
			Name string
			NS   float64
		}
	}](ctx, s, args)
	for _, r := range report.Results {
		s.add(r.Name, r.NS)
	}
	return err
}

// ask runs a side with more arguments, and decodes what it prints.
func ask[Report any](ctx context.Context, s *side, args []string) (report Report, err error) {
	text, err := output(ctx, s.env, slices.Concat(s.command, args)...)
	if err != nil {
		return report, err
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return report, fmt.Errorf("the results of %s: %w", s.name, err)
	}
	return report, nil
}

func (s *side) add(row string, ns float64) {
	if s.samples == nil {
		s.samples = make(map[string][]float64)
	}
	if s.samples[row] == nil {
		s.rows = append(s.rows, row)
	}
	s.samples[row] = append(s.samples[row], ns)
}

// summary returns a row's median, and that with its range as text.
func (s *side) summary(row string) (float64, string) {
	samples := slices.Sorted(slices.Values(s.samples[row]))
	median := samples[len(samples)/2]
	return median, fmt.Sprintf("%.0f\t(%.0f to %.0f)", median, samples[0], samples[len(samples)-1])
}

func writeTable(out io.Writer, ours, theirs *side) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "row\t%s ns\t\t%s ns\t\t%[1]s / %[2]s\t\n", theirs.name, ours.name)
	for _, row := range ours.rows {
		own, ownText := ours.summary(row)
		if theirs.samples[row] == nil {
			fmt.Fprintf(table, "%s\t\t\t%s\t\t\n", row, ownText)
			continue
		}
		other, otherText := theirs.summary(row)
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t\n", row, otherText, ownText, other/own)
	}
	return table.Flush()
}

// output runs a command with more environment, and puts what it said into the error if it fails.
func output(ctx context.Context, env []string, command ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), env...)
	text, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w\n%s", err, exit.Stderr)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(command, " "), err)
	}
	return text, nil
}
