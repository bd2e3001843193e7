package kernelarg

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// Save writes the data in the format that the name of its Target asks for.
func (a *Arg) Save(w io.Writer) error {
	if extension(a.Target) == ".npy" {
		return npy.Write(w, npy.Array{Type: a.Type.Stored, Shape: a.Shape, Data: a.Data})
	}
	_, err := w.Write(a.Data)
	return err
}

// Layout returns the shape and the type, as in "4x64xf32".
func (a *Arg) Layout() string {
	var parts []string
	for _, n := range a.Shape {
		parts = append(parts, strconv.Itoa(n))
	}
	return strings.Join(append(parts, a.Type.String()), "x")
}

// Numbers yields each element's index and text, with the last axis varying fastest.
func (a *Arg) Numbers() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := range len(a.Data) / a.Type.Size() {
			if !yield(i, a.Type.Format(a.Data[i*a.Type.Size():])) {
				return
			}
		}
	}
}

// Print writes the numbers, with a line for each row along the last axis.
func (a *Arg) Print(w io.Writer) error {
	row := 1
	if len(a.Shape) > 0 {
		row = a.Shape[len(a.Shape)-1]
	}
	buffered := bufio.NewWriter(w)
	for i, number := range a.Numbers() {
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
