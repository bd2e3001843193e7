package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gohal/gohal/executable"
)

// normalKernel is the kind of a kernel that a program launches.
const normalKernel = "normal"

type inspectFlags struct {
	target, kernel string
	launch         plannedLaunch
}

// listing prints a file piece by piece, so that no more than one code object is in memory.
type listing interface {
	begin(path string, file *executable.Inspection)
	object(o *executable.Object, problem error)
	end(totals)
}

// totals counts what was listed.
type totals struct {
	Objects int `json:"objects"`
	Kernels int `json:"kernels"`
	Damaged int `json:"damaged"`
}

func (t *tool) inspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "List a file's targets, kernels, arguments, resource use and occupancy",
		Long: "List a file's targets, kernels, arguments, resource use and occupancy. It needs no device.\n\n" +
			"FILE is an AMDGPU code object, an offload bundle, a host library with HIP code, or an IREE executable or module.",
		Example: "  halctl inspect saxpy.hsaco\n  halctl inspect librocsparse.so --target gfx90a --kernel csrmv",
		Args:    takes(1, 1),
		RunE:    t.action(func(ctx context.Context, args []string) error { return t.inspect(ctx, args[0], f) }),
	}
	cmd.Flags().StringVar(&f.target, "target", "", "list only the code for this `TARGET`, such as gfx942")
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "list only the kernels whose names match `REGEXP`")
	cmd.Flags().Var(&f.launch.groupSize, "group-size", "give the occupancy for this workgroup size (default the one suggested for each kernel)")
	cmd.Flags().Var(&f.launch.lds, "lds", "give the occupancy with this much dynamic LDS for each workgroup")
	completeFlag(cmd, "target", completeTarget)
	completeFlag(cmd, "kernel", completeKernel)
	return cmd
}

func (t *tool) inspect(ctx context.Context, path string, f inspectFlags) (err error) {
	kernels, err := regexp.Compile(f.kernel)
	if err != nil {
		return usageError{fmt.Errorf("--kernel: %w", err)}
	}
	file, err := executable.Inspect(executable.File(path))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if !slices.ContainsFunc(file.Targets(), f.wants) {
		return fmt.Errorf("%s has no code for %s, only for %s", path, f.target, strings.Join(file.Targets(), ", "))
	}

	w := bufio.NewWriterSize(t.stdout, 64<<10)
	var out listing = textListing{w, f.launch}
	if t.json {
		out = &jsonListing{w: w, launch: f.launch}
	}
	out.begin(path, file)
	var sum totals
	var firstProblem error
	for o, problem := range file.Objects() {
		if err := cmp.Or(ctx.Err(), t.stdout.err); err != nil {
			return err
		}
		if f.kernel != "" {
			o.Kernels = slices.DeleteFunc(o.Kernels, func(k executable.Kernel) bool { return !kernels.MatchString(k.Name) })
		}
		switch {
		case !f.wants(o.Target), problem == nil && f.kernel != "" && len(o.Kernels) == 0:
			continue
		case problem != nil:
			sum.Damaged++
			firstProblem = cmp.Or(firstProblem, problem)
		}
		sum.Objects++
		sum.Kernels += len(o.Kernels)
		out.object(&o, problem)
	}
	out.end(sum)
	if sum.Objects == 0 {
		return cmp.Or(w.Flush(), fmt.Errorf("no kernel matches %q", f.kernel))
	}
	return cmp.Or(w.Flush(), firstProblem)
}

// wants reports whether --target names a target, with its features or without.
func (f inspectFlags) wants(target string) bool {
	processor, _, _ := strings.Cut(target, ":")
	return f.target == "" || strings.EqualFold(f.target, target) || strings.EqualFold(f.target, processor)
}
