package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/tools/halctl/internal/onnx"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
	"github.com/gohal/gohal/tools/halctl/internal/watch"
)

const compileHelp = `Compile a model for the device with IREE's tools, and print the commands. MODEL is ONNX if its
name ends in .onnx, and otherwise MLIR, as text or bytecode. The tools must be on PATH:

  ` + installIREE + `

Flags after -- go to iree-compile, and replace those of the same name that halctl would give.
Files are written only after the compiler has succeeded. 'halctl run-module' runs the result.`

const (
	installIREE = "pip install 'iree-base-compiler[onnx]==3.14.0'"
	importer    = "iree-import-onnx"
	compiler    = "iree-compile"
	// leastOpset is what older models are upgraded to, since the compiler lacks many old operators.
	leastOpset = 17
	// weightsScope is the importer's default.
	weightsScope = "model"
)

// compilation is what the command line of compile asks for.
type compilation struct {
	model           string
	output, weights string
	opset           int
	timeout         time.Duration
	// flags are iree-compile's.
	flags []string
}

type compileReport struct {
	Device  string `json:"device"`
	File    string `json:"file"`
	Weights string `json:"weights"`
	// Scope is the one that the program looks for its Weights in.
	Scope    string     `json:"scope"`
	Commands [][]string `json:"commands"`
}

func (t *tool) compileCommand() *cobra.Command {
	var c compilation
	cmd := &cobra.Command{
		Use:   "compile MODEL -o FILE.vmfb [-- FLAG...]",
		Short: "Compile an ONNX or MLIR model for a device, with IREE's tools",
		Long:  compileHelp,
		Example: "  halctl compile model.onnx -o model.vmfb --weights model.irpa\n" +
			"  halctl -d vgpu://gfx942 compile model.mlir -o model.vmfb -- --iree-opt-level=O0",
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args = args[:dash]
			}
			return takes(1, 1)(cmd, args)
		},
		ValidArgsFunction: cobra.FixedCompletions([]cobra.Completion{"onnx", "mlir", "mlirbc"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: t.action(func(ctx context.Context, args []string) error {
			c.model, c.flags = args[0], args[1:]
			return t.compile(ctx, &c)
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&c.output, "output", "o", "", "the `FILE` for the program (required)")
	flags.StringVar(&c.weights, "weights", "", "save an ONNX model's weights apart, in this `FILE`.irpa")
	flags.IntVar(&c.opset, "opset", 0, fmt.Sprintf("convert an ONNX model to this `VERSION` of the operators (default %d, if it is older)", leastOpset))
	flags.DurationVar(&c.timeout, "timeout", 0, "fail if a tool runs longer than this, such as 10m (default no limit)")
	return cmd
}

func (t *tool) compile(ctx context.Context, c *compilation) error {
	if err := c.check(); err != nil {
		return usageError{err}
	}
	if err := c.examine(); err != nil {
		return err
	}
	// The tools write drafts, so that a failure leaves the old files alone.
	dir, err := os.MkdirTemp("", "halctl-compile")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	drafts := products{filepath.Join(dir, "model.mlir"), filepath.Join(dir, "model.irpa"), filepath.Join(dir, "model.vmfb")}
	var files outfile.Set
	report := compileReport{File: c.output, Weights: c.weights}
	if err = files.Add(c.output, outfile.Copy(drafts.module)); err == nil && c.weights != "" {
		report.Scope, err = weightsScope, files.Add(c.weights, outfile.Copy(drafts.weights))
	}
	if err != nil {
		return err
	}
	t.device = fromIREE(t.device)
	t.chooseBest(ctx)
	if err := t.withDevice(ctx, func(dev *device.Device) error { return t.addFlags(c, dev) }); err != nil {
		return err
	}
	report.Device, report.Commands = t.uri(), c.commands(products{c.output + ".mlir", c.weights, c.output})
	for i, command := range c.commands(drafts) {
		if !t.json {
			fmt.Fprintln(t.stdout, shellLine(report.Commands[i]))
		}
		if err := t.runTool(ctx, command, drafts.mlir, c.timeout); err != nil {
			return err
		}
	}
	if _, err := os.Stat(drafts.module); err != nil {
		return fmt.Errorf("%s succeeded, and wrote no program", compiler)
	}
	if err := files.Commit(ctx); err != nil {
		return err
	}
	if t.json {
		return t.printJSON(report)
	}
	if c.weights != "" {
		fmt.Fprintln(t.stderr, "To run it with its weights:", shellLine([]string{
			"halctl", "-d", t.uri(), "run-module", "--module=" + c.output, "--parameters=" + weightsScope + "=" + c.weights,
		}))
	}
	return nil
}

func (c *compilation) isONNX() bool { return strings.EqualFold(filepath.Ext(c.model), ".onnx") }

func (c *compilation) check() error {
	switch {
	case c.output == "":
		return errors.New("-o is needed: the file for the program, such as model.vmfb")
	case c.timeout < 0, c.opset < 0:
		return errors.New("--timeout and --opset cannot be negative")
	case !c.isONNX() && (c.weights != "" || c.opset != 0):
		return errors.New("--weights and --opset are for ONNX models, whose names end in .onnx")
	case c.gives("-o"):
		return errors.New("-o goes before the --")
	}
	return nil
}

// examine refuses what would fail after a long wait, or lose the model, and chooses the opset.
func (c *compilation) examine() error {
	model, err := os.Stat(c.model)
	if err != nil {
		return err
	}
	if model.IsDir() {
		return fmt.Errorf("%s is a folder; name the model's file", c.model)
	}
	for _, output := range []string{c.output, c.weights} {
		if old, err := os.Stat(output); err == nil && os.SameFile(old, model) {
			return usageError{fmt.Errorf("%s is the model itself, and would be overwritten", output)}
		}
	}
	for _, command := range c.commands(products{}) {
		if _, err := exec.LookPath(command[0]); err != nil {
			return fmt.Errorf("%w\nIt comes with IREE's compiler: %s", err, installIREE)
		}
	}
	if !c.isONNX() {
		return nil
	}
	file, err := os.Open(c.model)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	own, err := onnx.Opset(file)
	if err != nil {
		return fmt.Errorf("%s: %w", c.model, err)
	}
	if c.opset == 0 && own > 0 {
		c.opset = max(own, leastOpset)
	}
	if c.opset == own { // Converting loads all the weights, and fails past 2 GiB.
		c.opset = 0
	}
	return nil
}

// addFlags puts the device's flags before the user's, but for those that the user gives too.
func (t *tool) addFlags(c *compilation, dev *device.Device) error {
	const targetDevice = "--iree-hal-target-device"
	flags, err := program.CompileFlags(dev)
	if err != nil {
		return err
	}
	if gpus := len(dev.Info().GPUs); gpus > 1 && !c.gives(targetDevice) {
		t.warn(fmt.Sprintf("the program is compiled for the first of %d GPUs; a model that places its work on more needs %s for each, after --", gpus, targetDevice))
	}
	// From O2 up, CPU code for dynamic shapes can pass the compiler's limit on its stack.
	level := "--iree-opt-level=O3"
	if dev.Info().ID == "local" {
		level = "--iree-opt-level=O1"
	}
	c.flags = append(slices.DeleteFunc(append(flags, level), c.gives), c.flags...)
	return nil
}

// gives reports whether the user has given iree-compile a flag of that name, with any value.
func (c *compilation) gives(flag string) bool {
	name := func(flag string) string {
		flag, _, _ = strings.Cut(flag, "=")
		return strings.Replace(flag, "--", "-", 1) // One dash will do too.
	}
	return slices.ContainsFunc(c.flags, func(given string) bool { return name(given) == name(flag) })
}

// products are the paths of the files that the tools write.
type products struct{ mlir, weights, module string }

func (c *compilation) commands(to products) (commands [][]string) {
	source := operand(c.model)
	if c.isONNX() {
		command := []string{importer, source}
		if c.opset != 0 {
			command = append(command, "--opset-version", strconv.Itoa(c.opset))
		}
		if c.weights != "" {
			command = append(command, "--externalize-params", "--save-params-to", operand(to.weights))
		}
		source = operand(to.mlir)
		commands = append(commands, append(command, "-o", source))
	}
	return append(commands, slices.Concat([]string{compiler, source}, c.flags, []string{"-o", operand(to.module)}))
}

// operand keeps a path from being taken for a flag, or for a file of flags.
func operand(path string) string {
	if strings.HasPrefix(path, "-") || strings.HasPrefix(path, "@") {
		return "./" + path
	}
	return path
}

// runTool runs a command, whose words go to standard error. A source that is the
// draft imported goes through standard input: the program records its source's
// name, and a random one would make every build differ.
func (t *tool) runTool(ctx context.Context, command []string, imported string, timeout time.Duration) error {
	cmd := exec.Command(command[0], command[1:]...) //nolint:noctx // watch stops it, and what it starts.
	if cmd.Args[1] == imported {
		source, err := os.Open(imported)
		if err != nil {
			return err
		}
		defer func() { _ = source.Close() }() // It was only read.
		cmd.Args[1], cmd.Stdin = "-", source
	}
	switch end := watch.Run(ctx, cmd, t.stderr, cmp.Or(timeout, math.MaxInt64), func(string) bool { return false }); end.Outcome {
	case watch.Passed:
		return nil
	case watch.Interrupted:
		return ctx.Err()
	case watch.Hung:
		return fmt.Errorf("%s did not finish within the --timeout of %v", command[0], timeout)
	default:
		return errors.New(strings.TrimSuffix(command[0]+" failed: "+end.Detail, ": "))
	}
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellLine returns a command as a POSIX shell reads it.
func shellLine(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
