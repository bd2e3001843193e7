package main

import (
	"fmt"
	"io"

	"github.com/gohal/gohal/executable"
)

// jsonListing writes one object, with a line for each code object.
type jsonListing struct {
	w         io.Writer
	separator string
}

func (l *jsonListing) begin(path string, file *executable.Inspection) {
	l.put(`{"file":`, path)
	l.put(`,"format":`, file.Format())
	l.put(`,"targets":`, file.Targets())
	fmt.Fprint(l.w, `,"objects":[`)
}

func (l *jsonListing) object(o *executable.Object, problem error) {
	l.put(l.separator, struct {
		*executable.Object
		Problem string `json:"problem"`
	}{o, describeProblem(problem)})
	l.separator = ","
}

func (l *jsonListing) end(sum totals) {
	l.put(`],"totals":`, sum)
	fmt.Fprintln(l.w, "}")
}

func (l *jsonListing) put(before string, v any) {
	fmt.Fprint(l.w, before)
	_ = newEncoder(l.w).Encode(v) // These values always encode, and the output remembers a failed write.
}
