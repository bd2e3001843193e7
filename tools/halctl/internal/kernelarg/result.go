package kernelarg

import (
	"bufio"
	"fmt"
	"io"

	"github.com/gohal/gohal/tools/halctl/internal/compare"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// Save writes the data in the format that the name of its Target asks for.
func (a *Arg) Save(w io.Writer) error {
	if extension(a.Target) == ".npy" {
		return npy.Write(w, a.Array)
	}
	_, err := w.Write(a.Data)
	return err
}

// IsCompared reports whether the argument's result is held to a reference.
func (a *Arg) IsCompared() bool { return a.expected != nil }

// Compare holds the result to its reference.
func (a *Arg) Compare(tolerance compare.Tolerance) (compare.Result, error) {
	return a.reference.Compare(a.Array, a.before, tolerance)
}

// Print writes the numbers, with a line for each row along the last axis.
func (a *Arg) Print(w io.Writer) error {
	row := 1
	if len(a.Shape) > 0 {
		row = a.Shape[len(a.Shape)-1]
	}
	buffered := bufio.NewWriter(w)
	for i, number := range a.Texts() {
		end := " "
		if (i+1)%row == 0 {
			end = "\n"
		}
		if _, err := fmt.Fprint(buffered, number, end); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
