package main

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/kernelarg"
)

type runReport struct {
	Device  string      `json:"device"`
	Kernel  string      `json:"kernel"`
	Outputs []runOutput `json:"outputs"`
}

type runOutput struct {
	Argument int    `json:"argument"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Shape    []int  `json:"shape"`
	// File holds the result, or else Values does.
	File   string            `json:"file"`
	Values []json.RawMessage `json:"values"`
}

// printOutputs prints the results that were not saved.
func (t *tool) printOutputs(kernel hal.FunctionInfo, args []*kernelarg.Arg) error {
	report := runReport{Device: t.uri(), Kernel: kernel.Name, Outputs: []runOutput{}}
	for i, a := range args {
		name := kernel.Params[i].Name
		switch {
		case !a.IsOutput():
		case t.json:
			report.Outputs = append(report.Outputs, newRunOutput(a, name))
		case a.Target == "":
			if name != "" {
				name = " (" + printable(name) + ")"
			}
			fmt.Fprintf(t.stdout, "# argument %d%s: %s\n", i, name, a.Layout())
			if err := a.Print(t.stdout); err != nil {
				return err
			}
		}
	}
	if t.json {
		return t.printJSON(report)
	}
	return nil
}

func newRunOutput(a *kernelarg.Arg, name string) runOutput {
	out := runOutput{
		Argument: a.Index, Name: name, Type: a.Type.String(), Shape: append([]int{}, a.Shape...),
		File: a.Target, Values: []json.RawMessage{},
	}
	if a.Target != "" {
		return out
	}
	for _, number := range a.Numbers() {
		value := json.RawMessage(number)
		if !json.Valid(value) { // JSON has no NaN, infinity or complex number
			value = json.RawMessage(strconv.Quote(number))
		}
		out.Values = append(out.Values, value)
	}
	return out
}
