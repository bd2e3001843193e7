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
	"github.com/gohal/gohal/weights"
)

// normalKernel is the kind of a kernel that a program launches.
const normalKernel = "normal"

type inspectFlags struct {
	target, kernel string
	launch         plannedLaunch
}

// listing prints files piece by piece, so that no more than one code object is in memory.
type listing interface {
	// A file is begin, its objects and end; or weights; or unreadable.
	begin(path string, file *codeFile)
	object(o *executable.Object, problem error)
	end(totals)
	weights(*weightsReport)
	unreadable(path string, problem error)

	// These are called only if there are several files.
	beginFiles()
	betweenFiles()
	endFiles(fileTotals)
}

// totals counts what was listed of a file.
type totals struct {
	Objects int `json:"objects"`
	Kernels int `json:"kernels"`
	Damaged int `json:"damaged"`
	Refused int `json:"refused"`
}

// fileTotals counts what was listed of several.
type fileTotals struct {
	Files   int `json:"files"`
	Failed  int `json:"failed"`
	Refused int `json:"refused"`
}

const inspectHelp = `List the targets, kernels, arguments, resource use and occupancy of compiled code, and which
kernels a device would refuse; or the tensors of a model's weights. For an IREE program it also
lists the functions, and the devices and weights that they need. It needs no device itself.

FILE is an AMDGPU code object, an offload bundle, a host library with HIP code, an IREE executable
or module, a Triton kernel's .json or a folder of them; or safetensors, their index, an .irpa or a
model's folder.`

func (t *tool) inspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect FILE...",
		Short: "List the kernels of compiled code, the functions of a program, or the tensors of weights",
		Long:  inspectHelp,
		Example: "  halctl inspect saxpy.hsaco\n  halctl inspect librocsparse.so --target gfx90a --kernel csrmv\n" +
			"  halctl inspect kernels/ model.safetensors",
		Args: takes(1, -1),
		RunE: t.action(func(ctx context.Context, paths []string) error { return t.inspect(ctx, paths, f) }),
	}
	cmd.Flags().StringVar(&f.target, "target", "", "list only the code for this `TARGET`, such as gfx942")
	cmd.Flags().StringVar(&f.kernel, "kernel", "", "list only the kernels whose names match `REGEXP`")
	cmd.Flags().Var(&f.launch.groupSize, "group-size", "give the occupancy for this workgroup size (default the one suggested for each kernel)")
	cmd.Flags().Var(&f.launch.lds, "lds", "give the occupancy with this much dynamic LDS for each workgroup")
	completeFlag(cmd, "target", completeTarget)
	completeFlag(cmd, "kernel", completeKernel)
	return cmd
}

// inspector lists what its flags select.
type inspector struct {
	inspectFlags
	kernels *regexp.Regexp
	out     listing
	// stopped returns why nothing more can be printed, or nil.
	stopped func() error
}

func (t *tool) inspect(ctx context.Context, paths []string, f inspectFlags) error {
	kernels, err := regexp.Compile(f.kernel)
	if err != nil {
		return usageError{fmt.Errorf("--kernel: %w", err)}
	}
	w := bufio.NewWriterSize(t.stdout, 64<<10)
	in := inspector{f, kernels, textListing{w, f.launch}, func() error { return cmp.Or(ctx.Err(), t.stdout.err) }}
	if t.json {
		in.out = &jsonListing{w: w, launch: f.launch}
	}
	if len(paths) == 1 {
		err = in.one(paths[0])
	} else {
		err = in.several(paths)
	}
	return cmp.Or(w.Flush(), err)
}

func (in *inspector) one(path string) (err error) {
	code, tensors, err := openCodeOrWeights(path)
	switch {
	case err != nil:
		return err
	case tensors != nil && (in.selects() || in.launch.groupSize != nil || in.launch.lds != 0):
		return errors.Join(usageError{fmt.Errorf("%s holds weights, and the flags are about kernels", path)}, tensors.Close())
	case tensors != nil:
		return in.listWeights(path, tensors)
	case code.inspection == nil && in.selects():
		return fmt.Errorf("%s has no code for an AMD GPU, which --target and --kernel choose from", path)
	case in.target != "" && !slices.ContainsFunc(code.targets, in.wants):
		return errors.Join(fmt.Errorf("%s has no code for %s, only for %s", path, in.target, printable(strings.Join(code.targets, ", "))), code.close())
	}
	sum, err := in.listCode(path, code)
	if err == nil && sum.Objects == 0 && code.inspection != nil {
		return fmt.Errorf("no kernel matches %q", in.kernel)
	}
	return err
}

// several goes on after a bad file. The flags need to match in only one.
func (in *inspector) several(paths []string) error {
	all, objects := fileTotals{Files: len(paths)}, 0
	var problems []error
	in.out.beginFiles()
	for i, path := range paths {
		if i > 0 {
			in.out.betweenFiles()
		}
		var sum totals
		code, tensors, err := openCodeOrWeights(path)
		switch {
		case err != nil:
			in.out.unreadable(path, err)
		case tensors != nil:
			err = in.listWeights(path, tensors)
		default:
			sum, err = in.listCode(path, code)
		}
		if stop := in.stopped(); stop != nil {
			return stop
		}
		if err != nil {
			problems = append(problems, err)
		}
		objects, all.Refused = objects+sum.Objects, all.Refused+sum.Refused
	}
	all.Failed = len(problems)
	in.out.endFiles(all)
	if objects == 0 && in.selects() {
		problems = append(problems, errors.New("no file has code that --target and --kernel match"))
	}
	return errors.Join(problems...)
}

// listWeights lists a file, and closes it.
func (in *inspector) listWeights(path string, file *weights.File) error {
	in.out.weights(newWeightsReport(path, file))
	return file.Close()
}

// listCode lists a file, and closes it. The error is that of its first damaged object.
func (in *inspector) listCode(path string, file *codeFile) (sum totals, err error) {
	defer func() { err = errors.Join(err, file.close()) }()
	in.out.begin(path, file)
	for o, problem := range file.objects {
		if stop := in.stopped(); stop != nil {
			return sum, stop
		}
		if in.kernel != "" {
			o.Kernels = slices.DeleteFunc(o.Kernels, func(k executable.Kernel) bool { return !in.kernels.MatchString(k.Name) })
		}
		switch {
		case !in.wants(o.Target), problem == nil && in.kernel != "" && len(o.Kernels) == 0:
			continue
		case problem != nil:
			sum.Damaged++
			err = cmp.Or(err, problem)
		}
		sum.add(&o)
		in.out.object(&o, problem)
	}
	in.out.end(sum)
	return sum, err
}

func (sum *totals) add(o *executable.Object) {
	sum.Objects++
	sum.Kernels += len(o.Kernels)
	for i := range o.Kernels {
		if o.Kernels[i].Refusal != "" {
			sum.Refused++
		}
	}
}

func (f inspectFlags) selects() bool { return f.target != "" || f.kernel != "" }

// wants reports whether --target names a target, with its features or without.
func (f inspectFlags) wants(target string) bool {
	processor, _, _ := strings.Cut(target, ":")
	return f.target == "" || strings.EqualFold(f.target, target) || strings.EqualFold(f.target, processor)
}
