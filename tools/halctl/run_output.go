package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/compare"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/kernelarg"
)

type runReport struct {
	Device  string      `json:"device"`
	Kernel  string      `json:"kernel"`
	Outputs []runOutput `json:"outputs"`
	Ledger  *hal.Ledger `json:"ledger,omitempty"`
}

type runOutput struct {
	Argument int    `json:"argument"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Shape    []int  `json:"shape"`
	// The result went to a File, or to a Comparison, or else Values holds it.
	File       string            `json:"file"`
	Values     []json.RawMessage `json:"values"`
	Comparison *compare.Result   `json:"comparison,omitempty"`
}

// printOutputs prints the results that were not saved. One that is not as expected is an error.
func (t *tool) printOutputs(kernel hal.FunctionInfo, l *launch) error {
	report := runReport{Device: t.uri(), Kernel: kernel.Name, Outputs: []runOutput{}, Ledger: l.meter.cost}
	var mismatches []error
	for i, a := range l.args {
		if !a.IsOutput() {
			continue
		}
		out := runOutput{
			Argument: i, Name: kernel.Params[i].Name, Type: a.Type.String(), Shape: append([]int{}, a.Shape...),
			File: a.Target, Values: []json.RawMessage{},
		}
		if a.IsCompared() {
			result, err := a.Compare(l.tolerance.of(a.Type))
			if err != nil {
				return a.Explain(err)
			}
			if out.Comparison = &result; result.Differing > 0 {
				mismatches = append(mismatches, a.Explain(fmt.Errorf("%d of %d elements differ", result.Differing, result.Elements)))
			}
		}
		if t.json {
			report.Outputs = append(report.Outputs, out.withValues(a))
		} else if err := t.printOutput(out, a); err != nil {
			return err
		}
	}
	if t.json {
		return cmp.Or(t.printJSON(report), errors.Join(mismatches...))
	}
	return errors.Join(mismatches...)
}

func (t *tool) printOutput(out runOutput, a *kernelarg.Arg) error {
	if out.File != "" {
		return nil
	}
	name := ""
	if out.Name != "" {
		name = " (" + printable(out.Name) + ")"
	}
	fmt.Fprintf(t.stdout, "# argument %d%s: %s\n", out.Argument, name, a.Layout())
	if out.Comparison != nil {
		_, err := fmt.Fprint(t.stdout, out.Comparison)
		return err
	}
	return a.Print(t.stdout)
}

func (out runOutput) withValues(a *kernelarg.Arg) runOutput {
	if out.File == "" && out.Comparison == nil {
		for _, text := range a.Texts() {
			out.Values = append(out.Values, element.JSON(text))
		}
	}
	return out
}
