package piglit

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// maxGroupSize is the largest workgroup that clang compiles OpenCL for.
const maxGroupSize = 256

// testCase is one [test] section.
type testCase struct {
	name       string
	kernel     string
	dimensions int
	global     [3]uint64
	local      [3]uint64 // zero leaves the choice to us
	offset     [3]uint64
	in, out    []argument
	unfit      string // why no GPU of ours can run it, if so
}

// launch returns the case's launch, with buffers of its own.
func (c *testCase) launch() (Launch, error) {
	l := Launch{Kernel: c.kernel, Dimensions: c.dimensions, GlobalSize: [3]uint32{1, 1, 1}, LocalSize: [3]uint32{1, 1, 1}}
	room := uint64(maxGroupSize)
	for i := range c.dimensions {
		global, local := c.global[i], c.local[i]
		if local == 0 {
			local = largestDivisor(global, room)
			room /= local
		}
		if global == 0 || global%local != 0 {
			return l, fmt.Errorf("global size %v is no multiple of local size %v", c.global, c.local)
		}
		l.GlobalSize[i], l.LocalSize[i], l.Offset[i] = uint32(global), uint32(local), c.offset[i]
	}

	args := make(map[int]Arg)
	for _, a := range c.out {
		// What the kernel leaves unwritten must not pass by luck.
		poison := make([]byte, len(a.Data))
		for i, b := range a.Data {
			poison[i] = ^b
		}
		args[a.index] = Arg{Kind: Buffer, Data: poison}
	}
	for _, a := range c.in {
		args[a.index] = Arg{Kind: a.Kind, Data: slices.Clone(a.Data), Size: a.Size}
	}
	for i := range len(args) {
		arg, ok := args[i]
		if !ok {
			return l, fmt.Errorf("argument %d is missing", i)
		}
		l.Args = append(l.Args, arg)
	}
	return l, nil
}

func largestDivisor(n, limit uint64) uint64 {
	for n%limit != 0 {
		limit--
	}
	return limit
}

// run launches the case and checks its outputs.
func (c *testCase) run(ctx context.Context, program Program) error {
	launch, err := c.launch()
	if err != nil {
		return err
	}
	if err := program.Run(ctx, launch); err != nil {
		return fmt.Errorf("kernel %s: %w", c.kernel, err)
	}
	var errs []error
	for _, a := range c.out {
		if err := a.check(launch.Args[a.index].Data); err != nil {
			errs = append(errs, fmt.Errorf("kernel %s: %w", c.kernel, err))
		}
	}
	return errors.Join(errs...)
}
