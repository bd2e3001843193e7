// Compare measures gohal beside the vendor's own API, called from C, on one
// device, and prints both sides with their ratios. Run it in a checkout:
//
//	go run ./tools/compare -d amdgpu
//	go run ./tools/compare -d 'vgpu://gfx942?runtime=rocr'
//	go run ./tools/compare -d cuda
//
// It needs a C compiler, and for AMD's GPUs HIP 6 on the loader's path. The two sides
// run in turn, each in a new process, and a figure is the median of those runs.
package main

import (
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
)

func main() {
	uri := flag.String("d", "amdgpu", "the device's `URI`")
	runs := flag.Int("runs", 7, "how many times each side runs")
	halctl := flag.String("halctl", "", "a built halctl `program`, for a machine without Go; then run in the checkout's root")
	flag.Parse()
	if *runs < 1 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *uri, *halctl, *runs)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, uri, halctl string, runs int) error {
	dir, err := os.MkdirTemp("", "gohal-compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ours, theirs, err := build(ctx, dir, uri, halctl)
	if err != nil {
		return err
	}
	for range runs {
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

// side is a program that prints results as halctl bench does.
type side struct {
	name    string
	command []string
	env     []string
	// rows holds the names in the order of their first report, and samples their times in nanoseconds.
	rows    []string
	samples map[string][]float64
}

func (s *side) measure(ctx context.Context, args ...string) error {
	text, err := output(ctx, s.env, append(slices.Clip(s.command), args...)...)
	if err != nil {
		return err
	}
	var report struct {
		Results []struct {
			Name string
			NS   float64
		}
	}
	if err := json.Unmarshal(text, &report); err != nil {
		return fmt.Errorf("the results of %s: %w", s.name, err)
	}
	if s.samples == nil {
		s.samples = make(map[string][]float64)
	}
	for _, r := range report.Results {
		if s.samples[r.Name] == nil {
			s.rows = append(s.rows, r.Name)
		}
		s.samples[r.Name] = append(s.samples[r.Name], r.NS)
	}
	return nil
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
