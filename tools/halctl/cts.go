package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
)

// peerFlag makes cts the second process of the cases that share memory.
const peerFlag = "peer-process"

// errFailFast is why --fail-fast ends a run.
var errFailFast = errors.New("a case failed")

type ctsFlags struct {
	cases, junit         string
	list, peer, failFast bool
	timeout              time.Duration
	seed                 uint64
}

func (t *tool) ctsCommand() *cobra.Command {
	var f ctsFlags
	cmd := &cobra.Command{
		Use:   "cts [--run REGEXP] [--list] [--junit FILE]",
		Short: "Run the conformance suite",
		Long: "Run the conformance suite. A case is skipped only for what the device says it lacks.\n" +
			"The exit status is 1 if a case fails.",
		Example: "  halctl cts --junit report.xml\n  halctl -d vgpu://gfx942 cts --run '^export/'",
		Args:    takes(0, 0),
		RunE:    t.action(func(ctx context.Context, _ []string) error { return t.cts(ctx, f) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.cases, "run", "", "take only the cases whose names match `REGEXP`")
	flags.BoolVar(&f.list, "list", false, "print the cases' names, and run none")
	flags.StringVar(&f.junit, "junit", "", "also save the report to `FILE` as JUnit XML")
	flags.DurationVar(&f.timeout, "timeout", cts.DefaultTimeout, "the time limit of each case")
	flags.Uint64Var(&f.seed, "seed", 0, "vary the random cases")
	flags.BoolVar(&f.failFast, "fail-fast", false, "run no more cases after one has failed")
	flags.BoolVar(&f.peer, peerFlag, false, "")
	flags.Lookup(peerFlag).Hidden = true
	cmd.MarkFlagsMutuallyExclusive("list", "junit")
	return cmd
}

func (t *tool) cts(ctx context.Context, f ctsFlags) (err error) {
	config := cts.Config{URI: t.uri(), Timeout: f.timeout, Seed: f.seed}
	if f.peer {
		return cts.ServePeer(ctx, config, os.Stdin, t.stdout)
	}
	if config.Filter, err = regexp.Compile(f.cases); err != nil {
		return usageError{fmt.Errorf("--run: %w", err)}
	}
	switch names := cts.Cases(config); {
	case len(names) == 0:
		return usageError{fmt.Errorf("--run %q matches no case; 'halctl cts --list' names them", f.cases)}
	case f.timeout <= 0:
		return errNoTime
	case f.list && t.json:
		return t.printJSON(map[string][]string{"cases": names})
	case f.list:
		fmt.Fprintln(t.stdout, strings.Join(names, "\n"))
		return nil
	}
	config.Peer = func(ctx context.Context) *exec.Cmd { return t.again(ctx, "cts", "--"+peerFlag) }
	return t.check(ctx, config, f)
}

func (t *tool) check(ctx context.Context, config cts.Config, f ctsFlags) error {
	var report cts.Report
	var files outfile.Set
	if f.junit != "" {
		//nolint:gocritic // A method value would copy the report while it is still empty.
		if err := files.Add(f.junit, func(w io.Writer) error { return report.WriteJUnit(w) }); err != nil {
			return err
		}
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var failed []string
	config.Progress = func(result cts.Result, done, total int) {
		if t.printCase(result, done, total); result.Status == cts.Fail {
			if failed = append(failed, result.Name); f.failFast {
				stop(errFailFast)
			}
		}
	}
	report, err := cts.Check(running, config)
	if errors.Is(context.Cause(running), errFailFast) {
		err = nil
	}
	if err != nil {
		return t.explain(err)
	}
	if t.json {
		err = report.WriteJSON(t.stdout)
	} else {
		fmt.Fprintf(t.stdout, "\n%v\n", report)
	}
	if err := cmp.Or(files.Commit(ctx), err); err != nil || len(failed) == 0 {
		return err
	}
	return fmt.Errorf("%s failed:\n  %s", count(len(failed), "case"), strings.Join(failed, "\n  "))
}

// printCase shows progress, beside the JSON if that is wanted.
func (t *tool) printCase(result cts.Result, done, total int) {
	w := io.Writer(t.stdout)
	if t.json {
		w = t.stderr
	}
	detail := result.Duration.Round(time.Millisecond).String()
	if result.Status == cts.Skip {
		detail = "lacks " + result.Missing
	}
	fmt.Fprintf(w, "[%3d/%d] %s  %s (%s)\n", done, total, strings.ToUpper(string(result.Status)), result.Name, detail)
	for _, message := range result.Messages {
		for line := range strings.Lines(message) {
			fmt.Fprintln(w, "         ", strings.TrimRight(line, "\n"))
		}
	}
}
