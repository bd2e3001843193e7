package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/blocking"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/kernelarg"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
)

const runHelp = `Run one kernel of FILE. For Triton's kernels FILE is the kernel's .json, or a folder of
them, which gives the workgroup size, the LDS and the trailing arguments.

The arguments go in the kernel's order:

  i32:5, f32:0.5            a scalar
  hex:0000803f              a struct or vector by value, byte by byte
  in:a.npy                  a buffer with that file's data: NumPy's format, or raw bytes
  in:bf16=@a.npy            the same, with the type that the file lacks, or rounded to it
  in:2x2xf32=1,2,3,4        a buffer with those numbers; one number fills it
  out:4x64xf32              a zeroed buffer, printed afterwards
  out:256xu32:c.npy         the same, saved: raw bytes unless the name ends in .npy
  inout:a.npy:b.npy         a buffer that is read from a.npy and saved to b.npy
  inout:a.npy               the same, printed
  expect:c.npy              an output with that file's type and shape, compared with it
  expect:bf16=@c.npy        the same, of bf16 whatever floats the file has
  inout:a.npy:expect:b.npy  a buffer that is read from a.npy and compared with b.npy
  lds:1024                  an OpenCL local pointer to that many bytes
  null                      a null pointer

The types are ` + element.Names + `.

Files are written only after the kernel has succeeded. A result that is not as expected is
exit status 1. 'halctl inspect FILE' lists the kernels.`

// launch is what the command line of run asks for.
type launch struct {
	file, kernel      string
	args              []*kernelarg.Arg
	groups, groupSize axesFlag
	lds               bytesize.Size
	cooperative       bool
	timeout           time.Duration
	tolerance         toleranceFlags
	trace             trace
	meter             meter
}

func (t *tool) runCommand() *cobra.Command {
	var l launch
	cmd := &cobra.Command{
		Use:   "run FILE KERNEL --groups X[,Y,Z] [--group-size X[,Y,Z]] [--lds BYTES] ARG...",
		Short: "Run one kernel",
		Long:  runHelp,
		Example: "  halctl run saxpy.hsaco saxpy --groups 4 --group-size 64 f32:2 in:x.npy inout:y.npy:result.npy\n" +
			"  halctl run rmsnorm.json rmsnorm --groups 8 in:bf16=@x.npy in:bf16=@gain.npy expect:bf16=@y.npy i32:576 f32:1e-5\n" +
			"  halctl -d vgpu://gfx942 run iota.hsaco iota --groups 1 --group-size 16 out:4x4xu32",
		Args:              takes(2, -1),
		ValidArgsFunction: completeRun,
		RunE: t.action(func(ctx context.Context, args []string) (err error) {
			l.file, l.kernel = args[0], args[1]
			if l.args, err = kernelarg.Parse(args[2:]); err != nil {
				return usageError{err}
			}
			return t.run(ctx, &l)
		}),
	}
	flags := cmd.Flags()
	flags.Var(&l.groups, "groups", "the number of workgroups along each axis (required)")
	flags.Var(&l.groupSize, "group-size", "the work-items of a workgroup, unless the kernel fixes them")
	flags.Var(&l.lds, "lds", "dynamic LDS for each workgroup, after the kernel's own")
	flags.BoolVar(&l.cooperative, "cooperative", false, "have all workgroups resident at once, so that they can wait for each other")
	flags.DurationVar(&l.timeout, "timeout", 0, "fail if the kernel runs longer than this, such as 10s (default no limit)")
	l.tolerance.register(cmd)
	l.trace.register(cmd)
	l.meter.register(cmd, "the launch and the wait for it")
	return cmd
}

func (t *tool) run(ctx context.Context, l *launch) error {
	switch {
	case l.groups == nil:
		return usageError{errors.New("--groups is needed: the number of workgroups, such as 16 or 4,4")}
	case l.timeout < 0:
		return usageError{errors.New("--timeout is negative")}
	}
	var files outfile.Set
	for _, a := range l.args {
		if a.Target != "" {
			if err := files.Add(a.Target, a.Save); err != nil {
				return a.Explain(err)
			}
		}
	}
	if err := l.trace.plan(&files); err != nil {
		return err
	}
	var kernel hal.FunctionInfo
	// Closing the device closes all that is made on it.
	err := t.withDevice(ctx, func(dev *device.Device) error {
		function, err := l.load(ctx, dev)
		if err != nil {
			return err
		}
		kernel = function.Info()
		if warning := l.contradiction(ctx, dev, kernel); warning != "" {
			t.warn(warning)
		}
		if err := t.prepare(ctx, l, kernel, dev.Info().GPUs[0].Memory); err != nil {
			return err
		}
		return l.trace.record(ctx, dev, func() error { return l.dispatch(ctx, dev, function) })
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if err := files.Commit(ctx); err != nil {
		return err
	}
	return cmp.Or(t.printOutputs(kernel, l), l.trace.summarize(t.stderr), l.meter.summarize(t))
}

func (l *launch) load(ctx context.Context, dev *device.Device) (*executable.Function, error) {
	source, isTriton := sourceAt(l.file)
	exe, err := dev.Load(ctx, source)
	if err != nil && isTriton {
		err = fmt.Errorf("%s: %w", l.file, err)
	}
	if err != nil {
		return nil, err
	}
	function, err := exe.FunctionContext(ctx, l.kernel)
	if errors.Is(err, hal.ErrNotFound) {
		err = fmt.Errorf("%w\n'halctl inspect %s' lists the kernels", err, l.file)
	}
	return function, err
}

// prepare reads the inputs, and holds the command line to the kernel.
func (t *tool) prepare(ctx context.Context, l *launch, kernel hal.FunctionInfo, memory int64) error {
	for _, a := range l.args {
		var warnings []string
		err := blocking.Do(ctx, func() (err error) {
			warnings, err = a.Load(memory)
			return err
		})
		if err != nil {
			return a.Explain(err)
		}
		for _, warning := range warnings {
			t.warn(warning)
		}
	}
	if err := cmp.Or(kernelarg.Check(l.args, kernel), l.tolerance.check(l.args)); err != nil {
		return usageError{err}
	}
	if l.groupSize == nil && kernel.GroupSize == [3]uint32{} {
		return usageError{fmt.Errorf("--group-size is needed: %s fixes no size of workgroup", kernel.Name)}
	}
	return nil
}

func (t *tool) warn(warning string) { fmt.Fprintln(t.stderr, "halctl: warning:", warning) }

// valueOf passes a number as an integer or a float, so that a device can check that. Anything else is bytes.
func valueOf(a *kernelarg.Arg) command.Arg {
	le := binary.LittleEndian
	switch typed := a.Form == kernelarg.Scalar; {
	case typed && a.Type == hal.Float32:
		return command.Value(math.Float32frombits(le.Uint32(a.Data)))
	case typed && a.Type == hal.Float64:
		return command.Value(math.Float64frombits(le.Uint64(a.Data)))
	case typed && (a.Type == hal.Int32 || a.Type == hal.Uint32):
		return command.Value(le.Uint32(a.Data))
	case typed && (a.Type == hal.Int64 || a.Type == hal.Uint64):
		return command.Value(le.Uint64(a.Data))
	}
	return command.Bytes(a.Data)
}

// dispatch runs the kernel, and leaves the results in the arguments.
func (l *launch) dispatch(ctx context.Context, dev *device.Device, function *executable.Function) error {
	stream, err := dev.NewStream(device.WithName("run"))
	if err != nil {
		return err
	}
	values, buffers := make([]command.Arg, len(l.args)), make([]*buffer.Buffer, len(l.args))
	for i, a := range l.args {
		switch a.Form {
		case kernelarg.Scalar, kernelarg.Hex:
			values[i] = valueOf(a)
		case kernelarg.LDS:
			values[i] = command.Shared(int(a.Size))
		case kernelarg.Null:
			values[i] = command.Null()
		default:
			if buffers[i], err = upload(ctx, dev, stream, a); err != nil {
				return a.Explain(err)
			}
			values[i] = command.Buffer(buffers[i])
		}
	}
	if err := stream.Sync(ctx); err != nil {
		return err
	}
	if err := l.meter.count(dev, func() error { return l.launchAndWait(ctx, stream, function, values) }); err != nil {
		return err
	}
	for i, a := range l.args {
		if a.IsOutput() {
			if a.Data, err = device.Download[byte](ctx, dev, buffers[i]); err != nil {
				return a.Explain(err)
			}
		}
	}
	return nil
}

func upload(ctx context.Context, dev *device.Device, stream *device.Stream, a *kernelarg.Arg) (*buffer.Buffer, error) {
	b, err := dev.Allocate(ctx, a.Size, buffer.Params{Name: a.Text})
	if err != nil {
		return nil, err
	}
	if a.Form == kernelarg.Out {
		return b, stream.Fill(ctx, b, command.Pattern{})
	}
	return b, device.Write(ctx, stream, b, a.Data)
}

func (l *launch) launchAndWait(ctx context.Context, stream *device.Stream, function *executable.Function, values []command.Arg) error {
	grid := command.Groups(l.groups...).Shared(int(l.lds))
	if l.groupSize != nil {
		grid = grid.Size(l.groupSize...)
	}
	if l.cooperative {
		grid = grid.Cooperative()
	}
	switch err := stream.Dispatch(ctx, function, grid, values...); {
	case errors.Is(err, hal.ErrInvalidArgument), errors.Is(err, hal.ErrOutOfRange):
		return usageError{err}
	case err != nil:
		return err
	}
	if l.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.timeout)
		defer cancel()
	}
	err := stream.Sync(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not finish within the --timeout of %v", l.kernel, l.timeout)
	}
	return err
}

// axesFlag is a positive number for each of one to three axes.
type axesFlag []int

func (f *axesFlag) Set(text string) error {
	parts := strings.Split(strings.ReplaceAll(strings.ToLower(text), "x", ","), ",")
	*f = nil
	for _, part := range parts {
		n, err := strconv.ParseUint(strings.TrimSpace(part), 10, 32)
		if err != nil || n == 0 || len(parts) > 3 {
			return errors.New("it takes one to three numbers from 1 to 4294967295, such as 16 or 4,4")
		}
		*f = append(*f, int(n))
	}
	return nil
}

func (f *axesFlag) String() string { return strings.Trim(fmt.Sprint(*f), "[]") }

func (*axesFlag) Type() string { return "X[,Y,Z]" }
