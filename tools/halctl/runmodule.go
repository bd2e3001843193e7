package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/tools/halctl/internal/bench"
	"github.com/gohal/gohal/tools/halctl/internal/blocking"
	"github.com/gohal/gohal/tools/halctl/internal/modulearg"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
	"github.com/gohal/gohal/weights"
)

const runModuleHelp = `Run a function of a program that IREE has compiled. The flags and flag files are those of
iree-run-module, and -d also takes its local-task, local-sync and hip.

Each --input and --expected_output is one of:

  5, 0.5                   a scalar
  2x2xf32=1 2 3 4          a tensor; commas and brackets may separate too
  2x2xf32=1                the same, filled with one number; with none, with zeros
  2x2xf32=@a.bin           the same, with the first bytes of a file; =+a.bin takes the next
  @a.npy                   the first array of a NumPy file; +a.npy is the next, *a.npy all the rest
  &2x2xf32                 storage that the function writes a result into
  (ignored)                a result that is not compared

The types are ` + modulearg.TypeNames + `.

Files are written only after the call has succeeded. A result that is not as expected is
exit status 1. 'halctl inspect FILE' lists the functions, and the weights that they need.`

// maxPipedModule bounds a module from standard input, which is held in memory.
const maxPipedModule = 1 << 30

// moduleRun is one run of run-module.
type moduleRun struct {
	*tool
	*moduleFlags
	called         program.Function
	places         []modulearg.Output
	results, wants []modulearg.Value
	timing         *bench.Calls
}

func (t *tool) runModuleCommand() *cobra.Command {
	var f moduleFlags
	cmd := &cobra.Command{
		Use:   "run-module --module=FILE.vmfb [--function=NAME] [--input=VALUE]...",
		Short: "Run a function of a compiled model, or time it",
		Long:  runModuleHelp,
		Example: "  halctl -d local run-module --module=abs.vmfb --input='2x2xf32=1 -2 3 -4'\n" +
			"  halctl run-module --module=model.vmfb --parameters=model=model.irpa --input=@ids.npy --output=@out.npy\n" +
			"  halctl run-module --module=model.vmfb --flagfile=flags.txt --benchmark",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = t.action(func(ctx context.Context, _ []string) error {
		err := f.check(cmd)
		if t.device = fromIREE(t.device); err == nil && t.device == "" && f.fileDevices != nil {
			t.device, err = joinDevices(f.fileDevices)
		}
		if err != nil {
			return usageError{err}
		}
		if names := ignoredFlags(cmd); names != nil {
			t.warn("these flags are for IREE's own runtime, and are ignored: " + strings.Join(names, ", "))
		}
		return (&moduleRun{tool: t, moduleFlags: &f}).run(ctx)
	})
	f.register(cmd)
	return cmd
}

func (r *moduleRun) run(ctx context.Context) (err error) {
	var files outfile.Set
	r.places, err = modulearg.PlanOutputs(r.outputs, &files, func(i int) modulearg.Value { return r.results[i] })
	if err != nil {
		return explainSpec("--output:", err)
	}
	if err := r.trace.plan(&files); err != nil {
		return err
	}
	source, options, err := r.sources(ctx)
	if err != nil {
		return err
	}
	for _, spec := range r.parameters {
		scope, path, scoped := strings.Cut(spec, "=")
		if !scoped {
			scope, path = "", spec
		}
		file, err := weights.Open(path)
		if err != nil {
			return fmt.Errorf("--parameters: %w", err)
		}
		defer func() { _ = file.Close() }() // It was only read.
		options = append(options, program.WithWeights(scope, file))
	}
	r.chooseBest(ctx)
	err = r.withDevice(ctx, func(dev *device.Device) error {
		var p *program.Program
		err := r.limited(ctx, "the load", func(ctx context.Context) (err error) {
			p, err = program.Load(ctx, dev, source, append(options, program.WithTraceOutput(r.stderr))...)
			return err
		})
		if err != nil {
			return err
		}
		return cmp.Or(r.call(ctx, dev, p), p.Close())
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if err := files.Commit(ctx); err != nil {
		return err
	}
	return cmp.Or(r.report(), r.trace.summarize(r.stderr), r.meter.summarize(r.tool))
}

// sources returns the main module, and the options that link the others.
func (r *moduleRun) sources(ctx context.Context) (main executable.Source, linked []program.Option, err error) {
	for i, path := range r.modules {
		if i > 0 {
			linked = append(linked, program.WithModule(main))
		}
		if main = executable.File(path); path != "-" {
			continue
		}
		var image []byte
		err := blocking.Do(ctx, func() (err error) {
			image, err = hostmem.ReadAll(io.LimitReader(os.Stdin, maxPipedModule+1))
			return err
		})
		if err != nil {
			return main, nil, fmt.Errorf("--module: %w", err)
		}
		if len(image) > maxPipedModule {
			return main, nil, fmt.Errorf("--module: standard input holds over %d GiB; give a file instead", maxPipedModule>>30)
		}
		main = executable.Bytes(image)
	}
	return main, linked, nil
}

// call makes the first call, whose results it keeps, and then those of the benchmark.
// Closing the device closes the arguments.
func (r *moduleRun) call(ctx context.Context, dev *device.Device, p *program.Program) (err error) {
	if r.called, err = r.choose(p); err != nil {
		return usageError{err}
	}
	inputs, err := r.prepare(ctx, dev.Info().GPUs[0].Memory)
	if err != nil {
		return err
	}
	args := make([]program.Value, len(inputs))
	for i, input := range inputs {
		if args[i], err = input.Upload(ctx, dev, r.called.Params[i]); err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
	}
	var results program.Results
	call := func(ctx context.Context) (err error) {
		results, err = p.Call(ctx, r.called.Name, args...)
		return err
	}
	once := func() error { return r.limited(ctx, r.called.Name, call) }
	again := func() error {
		if err := once(); err != nil {
			return err
		}
		return results.Close()
	}
	return r.trace.record(ctx, dev, func() (err error) {
		switch err := r.meter.count(dev, once); {
		case errors.Is(err, hal.ErrInvalidArgument):
			return usageError{err}
		case err != nil:
			return err
		}
		if r.results, err = modulearg.Download(ctx, dev, results); err != nil {
			return err
		}
		if err := results.Close(); err != nil || !r.benchmark {
			return err
		}
		timing, err := bench.TimeCalls(r.time, again)
		if r.timing = &timing; err != nil || !r.meter.wanted {
			return err
		}
		return r.meter.count(dev, again)
	})
}

// choose returns the function that the flag names, or else the main module's only one.
func (r *moduleRun) choose(p *program.Program) (program.Function, error) {
	if r.function != "" {
		return p.Function(r.function)
	}
	// A linked module's functions have its name and a dot before their own.
	all := p.Functions()
	choices := slices.DeleteFunc(slices.Clone(all), func(f program.Function) bool {
		twin, isAsync := strings.CutSuffix(f.Name, "$async")
		return len(r.modules) > 1 && strings.Contains(f.Name, ".") ||
			isAsync && slices.ContainsFunc(all, func(f program.Function) bool { return f.Name == twin })
	})
	switch len(choices) {
	case 0:
		return program.Function{}, errors.New("the main module has no function")
	case 1:
		return choices[0], nil
	}
	var list strings.Builder
	for _, f := range choices {
		fmt.Fprint(&list, "\n  ", printable(f.String()))
	}
	return program.Function{}, fmt.Errorf("--function is needed, as there are several:%s", &list)
}

// prepare reads the inputs and the expected results, and holds the flags to the function.
func (r *moduleRun) prepare(ctx context.Context, memory int64) ([]modulearg.Value, error) {
	f := r.called
	inputs, err := r.readValues(ctx, "--input", r.inputs, f.Params, memory)
	if err != nil {
		return nil, err
	}
	if r.wants, err = r.readValues(ctx, "--expected_output", r.expected, f.Results, memory); err != nil {
		return nil, err
	}
	miscount := func(flag string, given, wanted int) error {
		return fmt.Errorf("%s gives %s, and the function has %d: %s", flag, count(given, "value"), wanted, printable(f.String()))
	}
	switch {
	case len(inputs) != len(f.Params):
		return nil, usageError{miscount("--input", len(inputs), len(f.Params))}
	case r.outputs != nil && len(r.outputs) != len(f.Results):
		return nil, usageError{miscount("--output", len(r.outputs), len(f.Results))}
	case r.expected != nil && len(r.wants) != len(f.Results):
		return nil, miscount("--expected_output", len(r.wants), len(f.Results))
	}
	return inputs, nil
}

func (r *moduleRun) readValues(ctx context.Context, flag string, specs []string, params []program.Param, limit int64) ([]modulearg.Value, error) {
	var values []modulearg.Value
	var warnings []string
	err := blocking.Do(ctx, func() (err error) {
		values, warnings, err = modulearg.Read(specs, params, limit)
		return err
	})
	if err != nil {
		return nil, explainSpec(flag, err)
	}
	for _, warning := range warnings {
		r.warn(warning)
	}
	return values, nil
}

// explainSpec names the flag of an error, and makes a mistake in its text a wrong call.
func explainSpec(flag string, err error) error {
	err = fmt.Errorf("%s %w", flag, err)
	if _, inText := errors.AsType[modulearg.SpecError](err); inText {
		return usageError{err}
	}
	return err
}

// limited does work within the --timeout.
func (r *moduleRun) limited(ctx context.Context, what string, work func(context.Context) error) error {
	if r.timeout == 0 {
		return work(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	err := work(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not finish within the --timeout of %v", what, r.timeout)
	}
	return err
}
