package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/tools/halctl/internal/bench"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
	"github.com/gohal/gohal/tools/halctl/internal/redact"
	"github.com/gohal/gohal/tools/halctl/internal/watch"
)

type reportFlags struct {
	file, only string
	limit      time.Duration
}

func (t *tool) reportCommand() *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report [-o FILE]",
		Short: "Test the device, and write one file to attach to an issue",
		Long: "Run the doctor, the suite and the benchmark in processes of their own, and go on after a hang or a crash.\n" +
			"The file has no host name, user name, home folder or GPU serial number. The exit status is 1 if anything went wrong.",
		Example: "  halctl report\n  halctl -d cuda report -o cuda.md",
		Args:    takes(0, 0),
		RunE:    t.action(func(ctx context.Context, _ []string) error { return t.report(ctx, f) }),
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "output", "o", "", "write `FILE` (default halctl-report-DATE-TIME.md)")
	flags.StringVar(&f.only, "run", "", "take only the cases and the benchmark's rows whose names match `REGEXP`")
	flags.DurationVar(&f.limit, "timeout", cts.DefaultTimeout, "take a case or a row for hung after this long")
	return cmd
}

// series is a command that works through named items, and prints a line as each ends.
type series struct {
	command string
	flags   []string
	names   []string
	// ended matches such a line, with the groups name and, if it has one, status.
	ended *regexp.Regexp
}

var (
	caseLine = regexp.MustCompile(`\[ *\d+/\d+\] (?P<status>[A-Z]+)  (?P<name>.+?) \(`)
	rowLine  = regexp.MustCompile(`^(?P<name>\w+) .* verified$`)
)

// plan returns what the flags select, and the names of all there is.
func (f *reportFlags) plan() (plan []series, names []string, err error) {
	only, err := regexp.Compile(f.only)
	if err != nil {
		return nil, nil, fmt.Errorf("--run: %w", err)
	}
	var rows []string
	for _, row := range bench.Rows() {
		rows = append(rows, row.Name)
	}
	for _, s := range []series{
		// A failed case may leave its process unsound. The suite's own limit comes after ours, which shows the stacks.
		{"cts", []string{"--fail-fast", "--timeout", max(f.limit, 2*f.limit).String()}, cts.Cases(cts.Config{}), caseLine},
		{"bench", nil, rows, rowLine},
	} {
		names = append(names, s.names...)
		if s.names = slices.DeleteFunc(s.names, func(name string) bool { return !only.MatchString(name) }); len(s.names) > 0 {
			plan = append(plan, s)
		}
	}
	if len(plan) == 0 {
		return nil, nil, fmt.Errorf("--run %q matches no case and no row", f.only)
	}
	return plan, names, nil
}

func (t *tool) report(ctx context.Context, f reportFlags) error {
	if err := checkURI(t.uri()); err != nil {
		return t.explain(err)
	}
	if f.limit <= 0 {
		return errNoTime
	}
	plan, names, err := f.plan()
	if err != nil {
		return usageError{err}
	}
	r := &reporter{tool: t, limit: f.limit}
	r.file = reportFile{
		Name: cmp.Or(f.file, time.Now().Format("halctl-report-20060102-150405.md")), Problems: []problem{},
		redactor: redact.New(redact.Current(), slices.Concat(names, driver.Names())),
	}
	if err := r.files.Add(r.file.Name, r.file.write); err != nil {
		return err
	}
	describeMachine(r.file.section("machine"), t.uri())
	r.runAll(ctx, plan)
	r.file.running = ""
	// What there is gets written after Ctrl-C too.
	if err := r.files.Commit(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	fmt.Fprintf(t.stderr, "\n%s\nWrote %s. Read it, and attach it to an issue.\n", r.file.summary(), r.file.Name)
	if t.json {
		err = t.printJSON(r.file)
	}
	if err = cmp.Or(ctx.Err(), err); err == nil && len(r.file.Problems) > 0 {
		err = fmt.Errorf("the report has %s", count(len(r.file.Problems), "problem"))
	}
	return err
}

// reporter fills a report. It never touches the device itself.
type reporter struct {
	*tool
	limit time.Duration
	file  reportFile
	files outfile.Set
}

func (r *reporter) runAll(ctx context.Context, plan []series) {
	r.single(ctx, "devices", "devices", "--verbose")
	usable := r.doctor(ctx, "doctor")
	// A device that fails the doctor's kernel still tells much in the suite, if it opens.
	usable = usable || r.single(ctx, "open", "query", "hal.device.id::*")
	for _, s := range plan {
		tally := &tally{Part: s.command, NotRun: len(s.names)}
		r.file.Totals = append(r.file.Totals, tally)
		usable = usable && r.series(ctx, s, tally)
	}
}

// run runs halctl with args.
func (r *reporter) run(ctx context.Context, out io.Writer, progress func(string) bool, args ...string) watch.End {
	return watch.Run(ctx, r.again(context.WithoutCancel(ctx), args...), out, r.limit, progress)
}

// begin saves the file with the name of what runs next, in case that stops the whole machine.
func (r *reporter) begin(what string) {
	r.file.running = what
	_ = r.files.Checkpoint() // The last write reports a file that cannot be written.
}

// single runs one command as a part of the report, and reports whether it passed.
func (r *reporter) single(ctx context.Context, part string, args ...string) bool {
	if ctx.Err() != nil {
		return false
	}
	out := r.file.section(part)
	r.begin(part)
	end := r.run(ctx, out, func(string) bool { return false }, args...)
	r.record(out, part, "", end)
	return end.Outcome == watch.Passed
}

// doctor has less time than its process, so that it can name the step that hangs.
func (r *reporter) doctor(ctx context.Context, part string) bool {
	return r.single(ctx, part, "doctor", "--timeout", (r.limit / 2).String())
}

func (r *reporter) record(out io.Writer, part, name string, end watch.End) {
	p := problem{part, name, end.Outcome, r.file.redactor.String(end.Detail)}
	fmt.Fprintln(r.stderr, p)
	if end.Outcome != watch.Passed {
		fmt.Fprintf(out, "--- %v\n", p)
		r.file.Problems = append(r.file.Problems, p)
	}
}

// series runs s, and after each item that goes wrong runs the rest in a new process.
// It reports false if it gave up.
func (r *reporter) series(ctx context.Context, s series, tally *tally) bool {
	// After this many bad items in a row the doctor is asked, since on a dead GPU each may take the whole limit.
	const patience = 3
	out, streak := r.file.section(s.command), 0
	for len(s.names) > 0 && ctx.Err() == nil {
		if streak == patience {
			if streak = 0; !r.doctor(ctx, "doctor, before "+s.names[0]) {
				return false
			}
		}
		passed := tally.Passed
		culprit, end := r.attempt(ctx, &s, out, tally)
		if tally.Passed > passed {
			streak = 0
		}
		r.record(out, s.command, culprit, end)
		streak++
	}
	return ctx.Err() == nil
}

// attempt runs one process, and takes the items that it got through from s. It
// returns the one that went wrong, if any did.
func (r *reporter) attempt(ctx context.Context, s *series, out io.Writer, tally *tally) (culprit string, end watch.End) {
	take := func(counter *int) (name string) {
		name, s.names = s.names[0], s.names[1:]
		*counter++
		tally.NotRun--
		return name
	}
	quoted := make([]string, len(s.names))
	for i, name := range s.names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	r.begin(s.command + " " + s.names[0])
	end = r.run(ctx, out, func(line string) bool {
		match := s.ended.FindStringSubmatchIndex(line)
		group := func(name string) string { return string(s.ended.ExpandString(nil, "$"+name, line, match)) }
		if match == nil || len(s.names) == 0 || group("name") != s.names[0] {
			return false
		}
		switch cts.Status(strings.ToLower(group("status"))) {
		case cts.Fail:
			culprit = take(&tally.Failed)
			return true
		case cts.Skip:
			take(&tally.Skipped)
		default:
			take(&tally.Passed)
		}
		if fmt.Fprintln(r.stderr, line); len(s.names) > 0 {
			r.begin(s.command + " " + s.names[0])
		}
		return true
	}, slices.Concat([]string{s.command, "--run", "^(" + strings.Join(quoted, "|") + ")$"}, s.flags)...)
	switch {
	case culprit != "" || len(s.names) == 0:
		return culprit, end
	case end.Outcome == watch.Interrupted:
		return s.names[0], end
	case end.Outcome == watch.Passed:
		end = watch.End{Outcome: watch.Crashed, Detail: "exit status 0, before it had ended"}
	}
	return take(&tally.Failed), end
}
