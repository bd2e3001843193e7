package kernelarg

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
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
func (a *Arg) Load(limit int64) (warning string, err error) {
	if a.Source == "" {
		return "", nil
	}
	f, err := os.Open(a.Source)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }() // Nothing was written.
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
