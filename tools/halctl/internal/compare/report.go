package compare

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// String gives the verdict in a line, and then a table of the worst elements.
func (r Result) String() string {
	within := fmt.Sprintf("atol %.7g, rtol %.7g", r.Absolute, r.Relative)
	if r.Tolerance == (Tolerance{}) {
		within = "no tolerance"
	}
	if r.Differing == 0 {
		return fmt.Sprintf("%d of %[1]d elements match (%s); the largest error is %.3g\n", r.Elements, within, r.LargestError)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d of %d elements differ (%s)", r.Differing, r.Elements, within)
	if r.Unchanged > 0 {
		fmt.Fprintf(&text, ", and %d of those may never have been written", r.Unchanged)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nINDEX\tGOT\tWANT\tERROR\n")
	for _, d := range r.Worst {
		fmt.Fprintf(table, "%s\t%s\t%s\t%.3g\n", strings.ReplaceAll(fmt.Sprint(d.Index), " ", ","), d.Got, d.Want, d.Error)
	}
	_ = table.Flush() // A builder takes every write.
	return text.String()
}

// MarshalJSON writes the numbers that JSON lacks as strings.
func (r Result) MarshalJSON() ([]byte, error) {
	type difference struct {
		Index []int           `json:"index"`
		Got   json.RawMessage `json:"got"`
		Want  json.RawMessage `json:"want"`
		Error json.RawMessage `json:"error"`
	}
	number := func(v float64) json.RawMessage { return element.JSON(strconv.FormatFloat(v, 'g', -1, 64)) }
	worst := make([]difference, len(r.Worst))
	for i, d := range r.Worst {
		worst[i] = difference{d.Index, element.JSON(d.Got), element.JSON(d.Want), number(d.Error)}
	}
	return json.Marshal(struct {
		Tolerance
		Elements     int             `json:"elements"`
		Differing    int             `json:"differing"`
		Unchanged    int             `json:"unchanged"`
		LargestError json.RawMessage `json:"largest_error"`
		Worst        []difference    `json:"worst"`
	}{r.Tolerance, r.Elements, r.Differing, r.Unchanged, number(r.LargestError), worst})
}
