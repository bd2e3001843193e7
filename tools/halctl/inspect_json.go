package main

import (
	"fmt"
	"io"

	"github.com/gohal/gohal/executable"
)

// jsonListing writes one object for each file, with a line for each code object.
type jsonListing struct {
	w         io.Writer
	launch    plannedLaunch
	separator string
}

func (l *jsonListing) begin(path string, file *codeFile) {
	l.put(`{"file":`, path)
	l.put(`,"format":`, file.format)
	l.put(`,"targets":`, file.targets)
	if file.program != nil {
		l.put(`,"program":`, file.program)
	}
	if file.programProblem != nil {
		l.put(`,"program_problem":`, file.programProblem.Error())
	}
	fmt.Fprint(l.w, `,"objects":[`)
	l.separator = ""
}

func (l *jsonListing) object(o *executable.Object, problem error) {
	type kernel struct {
		*executable.Kernel
		Occupancy kernelOccupancy `json:"occupancy"`
	}
	kernels := make([]kernel, len(o.Kernels))
	for i := range o.Kernels {
		kernels[i] = kernel{&o.Kernels[i], l.launch.occupancy(o, &o.Kernels[i])}
	}
	l.put(l.separator, struct {
		*executable.Object
		Kernels []kernel `json:"kernels"`
		Problem string   `json:"problem"`
	}{o, kernels, describeProblem(problem)})
	l.separator = ","
}

func (l *jsonListing) end(sum totals) {
	l.put(`],"totals":`, sum)
	fmt.Fprintln(l.w, "}")
}

func (l *jsonListing) weights(report *weightsReport) { l.put("", report) }

func (l *jsonListing) unreadable(path string, problem error) {
	l.put("", struct {
		File    string `json:"file"`
		Problem string `json:"problem"`
	}{path, problem.Error()})
}

func (l *jsonListing) beginFiles() { fmt.Fprint(l.w, `{"files":[`) }

func (l *jsonListing) betweenFiles() { fmt.Fprint(l.w, ",") }

func (l *jsonListing) endFiles(sum fileTotals) {
	l.put(`],"totals":`, sum)
	fmt.Fprintln(l.w, "}")
}

func (l *jsonListing) put(before string, v any) {
	fmt.Fprint(l.w, before)
	_ = newEncoder(l.w).Encode(v) // These values always encode, and the output remembers a failed write.
}
