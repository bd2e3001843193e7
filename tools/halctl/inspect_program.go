package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
)

func printProgram(w io.Writer, p *program.Description) {
	fmt.Fprintf(w, "\nmodule %s", printable(p.Module))
	if len(p.Dependencies) > 0 {
		fmt.Fprint(w, ", which needs ", printable(strings.Join(p.Dependencies, ", ")))
	}
	fmt.Fprintln(w)
	for _, f := range p.Functions {
		fmt.Fprintf(w, "  function %s\n", printable(f.String()))
	}
	for _, d := range p.Devices {
		var targets []string
		for _, target := range d.Targets {
			details := strings.TrimSuffix(target.Format+", "+target.Chip, ", ")
			targets = append(targets, strings.TrimSuffix(target.Kind+" ("+details+")", " ()"))
		}
		fmt.Fprintf(w, "  device %s: %s\n", printable(d.Name), printable(strings.Join(targets, " or ")))
	}
	var total int64
	for _, weight := range p.Weights {
		fmt.Fprintf(w, "  weight %q in scope %q: %v\n", weight.Key, weight.Scope, bytesize.Size(weight.Size))
		total += weight.Size
	}
	if len(p.Weights) > 0 {
		fmt.Fprintf(w, "  %s, %v\n", count(len(p.Weights), "weight"), bytesize.Size(total))
	}
}
