package kernelarg

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// maxStreamBytes bounds an input whose size cannot be known beforehand, such as a pipe.
const maxStreamBytes = 1 << 30

// input is an array that the user gives: FILE, or as in IREE's tools
// [SHAPEx]TYPE=@FILE or [SHAPEx]TYPE=NUMBERS.
type input struct {
	// given has the type and the shape that the text names, if it does.
	given element.Array
	path  string
	// numbers are listed in place of a file. One may stand for all.
	numbers []byte
	// raw is set once the file has turned out to be bytes with no header.
	raw bool
}

func parseInput(text string) (*input, error) {
	layout, rest, found := strings.Cut(text, "=")
	given, err := element.ParseLayout(layout)
	path, isFile := strings.CutPrefix(rest, "@")
	switch {
	case text == "", isFile && path == "":
		return nil, errors.New("a file's name must follow, as in in:a.npy")
	case err != nil && (isFile && !strings.ContainsAny(layout, `/\`) || found && errors.Is(err, hal.ErrOutOfRange)):
		return nil, err
	case err != nil, !found:
		return &input{path: text}, nil
	case isFile:
		return &input{given: given, path: path}, nil
	}
	in := &input{given: given}
	if err := in.parseNumbers(rest); err != nil {
		return nil, fmt.Errorf("%w; for a file, write %s=@FILE", err, layout)
	}
	return in, nil
}

func (in *input) parseNumbers(text string) error {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, word := range words {
		number, err := element.Parse(in.given.Type, word)
		if err != nil {
			return err
		}
		in.numbers = append(in.numbers, number.Data...)
	}
	if in.given.Shape == nil && len(words) > 0 {
		in.given.Shape = []int{len(words)}
	}
	if len(words) != in.given.Len() && len(words) != 1 {
		return fmt.Errorf("%s has %d elements, and there are %d numbers", in.given.Layout(), in.given.Len(), len(words))
	}
	return nil
}

// load returns an array of at most limit bytes. The type that the text names, or
// else as, is what untyped data has. A file that has its own type keeps it.
func (in *input) load(as hal.ElementType, limit int64) (a element.Array, err error) {
	as = cmp.Or(in.given.Type, as)
	if in.path == "" {
		size := in.given.Len() * element.Width(as)
		if int64(size) > limit {
			return a, fmt.Errorf("%w: %s is more than %v", hal.ErrOutOfRange, in.given.Layout(), bytesize.Size(limit))
		}
		data, err := element.Repeat(in.numbers, int64(size))
		return element.Pack(as, in.given.Shape, data), err
	}
	a, err = in.readFile(as, limit)
	if untyped, ok := errors.AsType[npy.UntypedError](err); ok {
		return a, fmt.Errorf("%w; give it before the name, as in %v=@%s, with ml_dtypes' name for it or ours", err, untyped.Likely, in.path)
	}
	if err != nil || in.given.Shape == nil {
		return a, err
	}
	if a.Len() != in.given.Len() {
		return a, fmt.Errorf("%w: %s holds %s, which is not %s", hal.ErrInvalidArgument, in.path, a.Layout(), in.given.Layout())
	}
	a.Shape = in.given.Shape
	return a, nil
}

func (in *input) readFile(as hal.ElementType, limit int64) (a element.Array, err error) {
	f, err := os.Open(in.path)
	if err != nil {
		return a, err
	}
	defer func() { _ = f.Close() }() // Nothing was written.
	info, err := f.Stat()
	if err != nil {
		return a, err
	}
	if !info.Mode().IsRegular() {
		limit = min(limit, maxStreamBytes)
	}
	tooLarge := fmt.Errorf("%w: %s holds more than %v", hal.ErrOutOfRange, in.path, bytesize.Size(limit))
	if info.Size() > limit {
		return a, tooLarge
	}
	rest := &io.LimitedReader{R: f, N: limit + 1}
	a, err = in.read(bufio.NewReader(rest), as)
	if rest.N == 0 {
		return a, tooLarge
	}
	return a, err
}

func (in *input) read(r *bufio.Reader, as hal.ElementType) (a element.Array, err error) {
	head, err := r.Peek(16)
	if err != nil && !errors.Is(err, io.EOF) {
		return a, err
	}
	if in.raw = !npy.HasMagic(head); !in.raw {
		return npy.Read(r, as)
	}
	if a.Data, err = hostmem.ReadAll(r); err != nil {
		return a, err
	}
	a.Type, a.Shape = cmp.Or(as, hal.Uint8), in.given.Shape
	if a.Shape == nil {
		a.Shape = []int{len(a.Data) * 8 / a.Type.Bits()}
	}
	if size, err := element.Size(a.Type, a.Shape); err != nil || size != int64(len(a.Data)) {
		return a, cmp.Or(err, fmt.Errorf("%w: %s has %d bytes, and %s takes %d", hal.ErrInvalidArgument, in.path, len(a.Data), a.Layout(), size))
	}
	return a, nil
}

// misnamed reports whether the input was raw bytes from a file whose name says that it is something else.
func (in *input) misnamed() bool {
	return in.raw && slices.Contains([]string{".npy", ".npz", ".csv", ".tsv", ".txt", ".json", ".gz", ".safetensors", ".pt"}, extension(in.path))
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }
