package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/weights"
)

type weightsReport struct {
	File     string            `json:"file"`
	Format   string            `json:"format"`
	Metadata map[string]string `json:"metadata"`
	Tensors  []tensorReport    `json:"tensors"`
	Totals   struct {
		Tensors  int   `json:"tensors"`
		Elements int64 `json:"elements"`
		Size     int64 `json:"size"`
	} `json:"totals"`
}

type tensorReport struct {
	Name  string          `json:"name"`
	Type  hal.ElementType `json:"type"`
	Shape []int           `json:"shape"`
	Size  int64           `json:"size"`
	// Splat is set if the file holds only a pattern that the tensor repeats.
	Splat bool `json:"splat"`
}

func newWeightsReport(path string, file *weights.File) *weightsReport {
	r := &weightsReport{File: path, Format: file.Format(), Metadata: file.Metadata(), Tensors: []tensorReport{}}
	for _, info := range file.Tensors() {
		r.Tensors = append(r.Tensors, tensorReport{info.Name, info.Type, append([]int{}, info.Shape...), info.Size, info.Splat != nil})
		r.Totals.Tensors++
		r.Totals.Elements += int64(element.Array{Shape: info.Shape}.Len())
		r.Totals.Size += info.Size
	}
	return r
}

func (r *weightsReport) print(w io.Writer) {
	fmt.Fprintf(w, "%s: %s\n", printable(r.File), r.Format)
	for _, key := range slices.Sorted(maps.Keys(r.Metadata)) {
		fmt.Fprintf(w, "  %s: %s\n", printable(key), printable(fmt.Sprintf("%.200s", r.Metadata[key])))
	}
	table := newTable(w)
	fmt.Fprint(table, "\nNAME\tTYPE\tSHAPE\tSIZE\n")
	for _, t := range r.Tensors {
		note := ""
		if t.Splat {
			note = " (splat)"
		}
		fmt.Fprintf(table, "%s\t%v\t%v\t%v%s\n", printable(t.Name), t.Type, t.Shape, bytesize.Size(t.Size), note)
	}
	_ = table.Flush() // The output remembers a failed write.
	fmt.Fprintf(w, "\n%s, %s, %v\n", count(r.Totals.Tensors, "tensor"), count(int(r.Totals.Elements), "element"), bytesize.Size(r.Totals.Size))
}
