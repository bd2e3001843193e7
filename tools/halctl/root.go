package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/hal"
)

// The exit statuses.
const (
	exitOK = iota
	exitFailure
	exitUsage
)

// tool holds what all commands share.
type tool struct {
	stdout *output
	stderr io.Writer
	// device and json are the global flags.
	device string
	json   bool
	// started is set once the command line has been accepted.
	started bool
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

var errNoTime = usageError{errors.New("--timeout must be more than zero")}

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	t := &tool{stdout: &output{w: stdout, interrupted: ctx.Err}, stderr: stderr}
	root := t.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra would replace nil by the process's own
	cmd, err := root.ExecuteContextC(ctx)
	if err = cmp.Or(err, t.stdout.err); err == nil {
		return exitOK
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	// The last line is always the error itself, for scripts and logs.
	if fault, ok := errors.AsType[*hal.FaultError](err); ok && fault.Site != nil {
		fmt.Fprintln(stderr, fault.Report())
	}
	fmt.Fprintln(stderr, "halctl:", strings.TrimSpace(err.Error()))
	if _, wrongCall := errors.AsType[usageError](err); wrongCall || !t.started && t.stdout.err == nil {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func (t *tool) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "halctl",
		Short: "List, examine, test and measure devices, and run kernels and models on them",
		Example: `  halctl devices
  halctl -d vgpu://gfx942 cts
  halctl run saxpy.hsaco saxpy --groups 4 --group-size 64 f32:2 in:x.npy inout:y.npy:out.npy`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(t.stdout)
	root.SetErr(t.stderr)
	flags := root.PersistentFlags()
	flags.StringVarP(&t.device, "device", "d", "",
		"the device's `URI`, such as amdgpu://1, vgpu://gfx942 or local (default $"+deviceVariable+", or "+defaultDevice+")")
	completeFlag(root, "device", completeURI)
	flags.BoolVar(&t.json, "json", false, "print JSON")

	wantsVersion := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if *wantsVersion {
			return t.printVersion()
		}
		fmt.Fprint(t.stderr, cmd.UsageString(), "\n")
		return errors.New("a command is needed")
	}
	root.AddCommand(t.devicesCommand(), t.queryCommand(), t.doctorCommand(), t.inspectCommand(), t.runCommand(),
		t.compileCommand(), t.runModuleCommand(), t.ctsCommand(), t.benchCommand(), t.ledgerCommand(), t.reportCommand())
	addCobrasCommands(root)
	return root
}

// addCobrasCommands adds help and completion, and makes a wrong call of either an error.
func addCobrasCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	// Cobra's own help succeeds for a command that does not exist.
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, args []string) error {
			_, _, err := root.Find(args)
			return err
		}
	}
	root.InitDefaultCompletionCmd()
	// Without a known shell, cobra would print its help where a script is expected.
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Short = "Print a script that completes commands, flags, URIs, queries and kernels in a shell"
		completion.Args = cobra.ArbitraryArgs
		completion.RunE = func(*cobra.Command, []string) error {
			return errors.New("name a shell: bash, zsh, fish or powershell")
		}
	}
}

// action adapts a command's work to cobra. Every error before it is one of usage.
func (t *tool) action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("device") && strings.TrimSpace(t.device) == "" {
			return errors.New("the URI after -d is empty")
		}
		t.started = true
		return work(cmd.Context(), args)
	}
}

// takes checks that a command has from least to most arguments. A negative most is no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments; the form is: halctl %s", cmd.Use)
		case most < 0 || len(args) <= most:
			return nil
		case checkURI(args[most]) == nil:
			return fmt.Errorf("unexpected argument %q; to choose a device, write -d %[1]s", args[most])
		}
		return fmt.Errorf("unexpected argument %q; the form is: halctl %s", args[most], cmd.Use)
	}
}

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (v version) String() string { return v.Version + " " + v.Go + " " + v.Platform }

func currentVersion() version {
	v := version{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(info.Main.Version, v.Version)
	}
	return v
}

func (t *tool) printVersion() error {
	if t.json {
		return t.printJSON(currentVersion())
	}
	fmt.Fprintln(t.stdout, "halctl", currentVersion())
	return nil
}
