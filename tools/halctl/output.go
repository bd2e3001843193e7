package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
)

// output remembers a failed write, so that a full disk fails the command
// although no print is checked. After Ctrl-C every write fails.
type output struct {
	w           io.Writer
	interrupted func() error
	err         error
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.err = cmp.Or(o.err, o.interrupted()); o.err == nil {
		n, o.err = o.w.Write(p)
	}
	return n, o.err
}

func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // URIs have ampersands
	return encoder
}

func (t *tool) printJSON(v any) error {
	encoder := newEncoder(t.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// count gives a number with its noun.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// describeProblem returns the text of an error, and nothing for nil.
func describeProblem(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
