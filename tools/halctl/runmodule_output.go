package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/tools/halctl/internal/bench"
	"github.com/gohal/gohal/tools/halctl/internal/compare"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/modulearg"
)

type moduleReport struct {
	Device   string         `json:"device"`
	Function string         `json:"function"`
	Results  []moduleResult `json:"results"`
	Ledger   *hal.Ledger    `json:"ledger,omitempty"`
	*bench.Calls
}

type moduleResult struct {
	Kind  program.Kind    `json:"kind"`
	Type  hal.ElementType `json:"type"`
	Shape []int           `json:"shape"`
	File  string          `json:"file"`
	// Values is empty unless the result is printed.
	Values     []json.RawMessage `json:"values"`
	Comparison *compare.Result   `json:"comparison,omitempty"`
	// Problem says how the result is not as expected.
	Problem string `json:"problem"`

	printed bool
}

// report prints the results and the times. A result that is not as expected is an error.
func (r *moduleRun) report() error {
	report := moduleReport{Device: r.uri(), Function: r.called.Name, Results: []moduleResult{}, Ledger: r.meter.cost, Calls: r.timing}
	var mismatches []error
	for i := range r.results {
		result := r.describe(i)
		if report.Results = append(report.Results, result); result.Problem != "" {
			mismatches = append(mismatches, fmt.Errorf("result %d: %s", i, result.Problem))
		}
	}
	if r.json {
		return cmp.Or(r.printJSON(report), errors.Join(mismatches...))
	}
	fmt.Fprintf(r.stdout, "EXEC @%s\n", printable(report.Function))
	for i, result := range report.Results {
		if err := r.printResult(i, result); err != nil {
			return err
		}
	}
	if r.expected != nil && mismatches == nil {
		fmt.Fprintln(r.stdout, "[SUCCESS] all function outputs matched their expected values.")
	}
	if t := r.timing; t != nil {
		fmt.Fprintf(r.stdout, "%s: median %s, mean %s, least %s\n", count(t.Count, "call"), nanoseconds(t.Median), nanoseconds(t.Mean), nanoseconds(t.Least))
	}
	return errors.Join(mismatches...)
}

func (r *moduleRun) describe(i int) moduleResult {
	value := r.results[i]
	place := modulearg.Output{Print: r.expected == nil && !r.benchmark}
	if r.outputs != nil {
		place = r.places[i]
	}
	result := moduleResult{
		Kind: program.KindTensor, Type: value.Type, Shape: append([]int{}, value.Shape...),
		File: place.File, Values: []json.RawMessage{}, printed: place.Print,
	}
	if value.Scalar {
		result.Kind = program.KindScalar
	}
	if r.json && place.Print {
		for _, text := range value.Texts() {
			result.Values = append(result.Values, element.JSON(text))
		}
	}
	if r.expected == nil || r.wants[i].IsNull() {
		return result
	}
	comparison, err := r.thresholds.thresholds().Compare(value, r.wants[i])
	if err != nil {
		result.Problem = err.Error()
		return result
	}
	if result.Comparison = &comparison; comparison.Differing > 0 {
		result.Problem = fmt.Sprintf("%d of %d elements differ", comparison.Differing, comparison.Elements)
	}
	return result
}

func (r *moduleRun) printResult(i int, result moduleResult) error {
	if result.printed {
		if r.outputs == nil {
			fmt.Fprintf(r.stdout, "result[%d]: ", i)
		}
		if err := r.results[i].Print(r.stdout, r.maxPrinted); err != nil {
			return err
		}
	}
	switch {
	case result.Problem == "":
	case result.Comparison != nil:
		fmt.Fprintf(r.stdout, "[FAILED] result[%d]: %v", i, result.Comparison)
	default:
		fmt.Fprintf(r.stdout, "[FAILED] result[%d]: %s\n", i, result.Problem)
	}
	return nil
}
