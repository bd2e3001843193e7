package kernelarg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// maxStreamBytes bounds an input whose size cannot be known beforehand, such as a pipe.
const maxStreamBytes = 1 << 30

// Load reads the argument's Source, if it has one, of at most limit bytes. The
// warning is for raw bytes from a file whose name says that it is something else.
func (a *Arg) Load(ctx context.Context, limit int64) (warning string, err error) {
	if a.Source == "" {
		return "", nil
	}
	f, err := os.Open(a.Source)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }() // Nothing was written, and a cancellation may have closed it.
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		limit = min(limit, maxStreamBytes)
	}
	tooLarge := fmt.Errorf("%w: %s holds more than %v", hal.ErrOutOfRange, a.Source, bytesize.Size(limit))
	if info.Size() > limit {
		return "", tooLarge
	}
	rest := &io.LimitedReader{R: f, N: limit + 1}
	raw, err := a.read(bufio.NewReader(rest))
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case rest.N == 0:
		return "", tooLarge
	case raw && slices.Contains([]string{".npy", ".npz", ".csv", ".tsv", ".txt", ".json", ".gz"}, extension(a.Source)):
		warning = a.Source + " is not in NumPy's .npy format, so the kernel gets its raw bytes"
	}
	return warning, err
}

func (a *Arg) read(r *bufio.Reader) (raw bool, err error) {
	head, err := r.Peek(16)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	array := npy.Array{Type: element.Byte.Stored}
	if raw = !npy.HasMagic(head); raw {
		array.Data, err = io.ReadAll(r)
		array.Shape = []int{len(array.Data)}
	} else {
		array, err = npy.Read(r)
	}
	a.Type, a.Shape, a.Data, a.Size = element.Type{Stored: array.Type}, array.Shape, array.Data, int64(len(array.Data))
	return raw, err
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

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
		fmt.Fprint(buffered, number, end)
	}
	return buffered.Flush()
}
