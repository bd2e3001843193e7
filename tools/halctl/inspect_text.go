package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
)

type textListing struct {
	w      io.Writer
	launch plannedLaunch
}

func (l textListing) begin(path string, file *codeFile) {
	code := "with no code for an AMD GPU"
	if file.inspection != nil {
		code = "for " + printable(strings.Join(file.targets, ", "))
	}
	fmt.Fprintf(l.w, "%s: %s %s\n", printable(path), file.format, code)
	if file.program != nil {
		printProgram(l.w, file.program)
	}
	if file.programProblem != nil {
		fmt.Fprintf(l.w, "  the program cannot be run: %s\n", printable(file.programProblem.Error()))
	}
}

func (l textListing) end(sum totals) {
	fmt.Fprintf(l.w, "\n%s, %s", count(sum.Objects, "code object"), count(sum.Kernels, "kernel"))
	if sum.Refused > 0 {
		fmt.Fprintf(l.w, ", %d refused", sum.Refused)
	}
	if sum.Damaged > 0 {
		fmt.Fprintf(l.w, ", %d unreadable", sum.Damaged)
	}
	fmt.Fprintln(l.w)
}

func (l textListing) weights(report *weightsReport) { report.print(l.w) }

func (l textListing) unreadable(path string, problem error) {
	fmt.Fprintf(l.w, "%s\n  unreadable: %s\n", printable(path), printable(problem.Error()))
}

func (textListing) beginFiles() {}

func (l textListing) betweenFiles() { fmt.Fprintln(l.w) }

func (l textListing) endFiles(sum fileTotals) {
	fmt.Fprintf(l.w, "\n%s, %d with a problem, %s refused\n", count(sum.Files, "file"), sum.Failed, count(sum.Refused, "kernel"))
}

func (l textListing) object(o *executable.Object, problem error) {
	if o.Target == "" { // a part whose code objects could not be listed
		fmt.Fprintf(l.w, "\n%s\n  unreadable: %s\n", printable(o.Name), printable(problem.Error()))
		return
	}
	fmt.Fprintf(l.w, "\n%s: %v", printable(o.Target), bytesize.Size(o.Size))
	if o.Name != "" {
		fmt.Fprintf(l.w, ", %s of part %d", printable(o.Name), o.Group)
	}
	if problem != nil {
		fmt.Fprintf(l.w, "\n  unreadable: %s\n", printable(problem.Error()))
		return
	}
	fmt.Fprintf(l.w, ", code object version %d\n", o.Version)
	if o.Stripped {
		fmt.Fprintln(l.w, "  stripped: ROCr will find no kernel in it")
	}
	for _, name := range o.Undefined {
		fmt.Fprintf(l.w, "  undefined %s: the code cannot be loaded until it is linked\n", printable(name))
	}
	for i := range o.Kernels {
		l.kernel(o, &o.Kernels[i])
	}
	for _, x := range o.Exports {
		fmt.Fprintf(l.w, "  export %d %s: %s, %s, workgroup %s, %d B more LDS\n",
			x.Ordinal, printable(x.Name), count(x.Bindings, "binding"), count(int(x.Constants), "constant"), axes(x.GroupSize), x.SharedBytes)
	}
	for _, g := range o.Globals {
		fmt.Fprintf(l.w, "  global %s: %d B\n", printable(g.Name), g.Size)
	}
}

func (l textListing) kernel(o *executable.Object, k *executable.Kernel) {
	kind, group, stack := "kernel", fmt.Sprint("up to ", k.MaxGroupItems), ""
	if k.Kind != normalKernel {
		kind = k.Kind + " kernel"
	}
	if k.GroupSize != [3]uint32{} {
		group = axes(k.GroupSize)
	}
	if k.DynamicStack {
		stack = " and a dynamic stack"
	}
	fmt.Fprintf(l.w, "  %s %s\n    workgroup %s, wavefront %d, LDS %d B, scratch %d B%s\n    registers: %d scalar, %d vector, %d accumulator, %d spilled\n",
		kind, printable(k.Name), group, k.WavefrontSize, k.SharedBytes, k.PrivateBytes, stack,
		k.SGPRs, k.VGPRs, k.AGPRs, uint64(k.SGPRSpills)+uint64(k.VGPRSpills))
	if k.Refusal != "" {
		fmt.Fprintf(l.w, "    refused: %s\n", printable(k.Refusal))
	}
	fmt.Fprintf(l.w, "    %v\n", l.launch.occupancy(o, k))
	fmt.Fprintf(l.w, "    %s and %d hidden, in %d B\n", count(len(k.Arguments), "argument"), len(k.Hidden), k.ArgumentBytes)
	for i, a := range k.Arguments {
		what := cmp.Or(argumentKinds[a.Kind], a.Kind)
		for _, word := range [...]string{a.Type, a.Name, a.Access} {
			if word != "" {
				what += " " + word
			}
		}
		fmt.Fprintf(l.w, "    %3d  %3d B at %-3d  %s\n", i, a.Size, a.Offset, printable(what))
	}
}

// argumentKinds has the words of "halctl run" for LLVM's.
var argumentKinds = map[string]string{"by_value": "value", "global_buffer": "buffer", "dynamic_shared_pointer": "lds"}

func axes[T uint32 | uint64](size [3]T) string {
	return fmt.Sprintf("%d,%d,%d", size[0], size[1], size[2])
}

// printable quotes text from a file if it has characters that a terminal would obey.
func printable(s string) string {
	if strings.ContainsFunc(s, unicode.IsControl) {
		return strconv.Quote(s)
	}
	return s
}
