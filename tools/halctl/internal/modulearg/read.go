package modulearg

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/flagfile"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// SpecError is a mistake in the text of a flag, as opposed to one in a file that it names.
type SpecError struct{ error }

func (e SpecError) Unwrap() error { return e.error }

// Read returns the values that the texts of --input or --expected_output give, each of at
// most limit bytes. Params are the function's, and say which values are scalars. Their
// count is not checked, and a text that starts with * gives any number of values.
func Read(specs []string, params []program.Param, limit int64) (values []Value, warnings []string, err error) {
	r := reader{params: params, limit: limit, files: make(map[string]*stream)}
	defer func() {
		for _, s := range r.files {
			_ = s.file.Close() // It was only read.
		}
	}()
	for _, spec := range specs {
		if err := r.read(flagfile.Unquote(spec)); err != nil {
			return nil, nil, fmt.Errorf("%.60q: %w", spec, err)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(r.files)) {
		s := r.files[path]
		if info, err := s.file.Stat(); err == nil && s.raw > 0 && s.raw < info.Size() {
			warnings = append(warnings, fmt.Sprintf("%s has %d bytes, and only the first %d are used", path, info.Size(), s.raw))
		}
	}
	return r.values, warnings, nil
}

type reader struct {
	params []program.Param
	limit  int64
	files  map[string]*stream
	values []Value
}

// stream is a file that stays open, so that a later value can continue in it.
type stream struct {
	*bufio.Reader
	file *os.File
	// raw counts the bytes that were read as they are.
	raw int64
}

// param returns the one that the next value is for, or a tensor's if there are no more.
func (r *reader) param() program.Param {
	if len(r.values) < len(r.params) {
		return r.params[len(r.values)]
	}
	return program.Param{Kind: program.KindTensor}
}

func (r *reader) read(spec string) error {
	switch {
	case spec == "":
		return SpecError{fmt.Errorf("%w: there is no value", hal.ErrInvalidArgument)}
	case spec == "(null)", spec == "(ignored)":
		r.values = append(r.values, Value{})
		return nil
	case strings.ContainsAny(spec[:1], "@+*"):
		return r.readArrays(spec)
	case r.param().Kind == program.KindScalar && !strings.Contains(spec, "="):
		spec = r.param().Type.String() + "=" + spec
	}
	// IREE needs the & to pass a tensor as a bare buffer. Package program sees that for itself.
	text, contents, _ := strings.Cut(strings.TrimPrefix(spec, "&"), "=")
	a, err := parseLayout(text)
	if err != nil {
		return SpecError{err}
	}
	size, _ := a.Type.Size(a.Shape...) // parseLayout has checked it.
	if size > r.limit {
		return fmt.Errorf("%w: %s is more than %v", hal.ErrOutOfRange, layout(a), bytesize.Size(r.limit))
	}
	if strings.HasPrefix(contents, "@") || strings.HasPrefix(contents, "+") {
		a.Data, err = r.readData(a, size, contents)
	} else if a.Data, err = parseElements(a, size, contents); err != nil {
		err = SpecError{err}
	}
	if err != nil {
		return err
	}
	return r.add(Value{Array: a})
}

// add takes a tensor of no axes for a scalar, where the function has one.
func (r *reader) add(v Value) error {
	if param := r.param(); param.Kind == program.KindScalar {
		if len(v.Shape) > 0 || !v.Type.Matches(param.Type) {
			return SpecError{fmt.Errorf("%w: it is %s, and the function has a scalar %v there", hal.ErrInvalidArgument, layout(v.Array), param.Type)}
		}
		v.Scalar, v.Type = true, param.Type
	}
	r.values = append(r.values, v)
	return nil
}

// open returns the file of @PATH at its start, and that of +PATH or *PATH where it was left.
func (r *reader) open(spec string) (*stream, error) {
	path := spec[1:]
	old := r.files[path]
	if old != nil && spec[0] != '@' {
		return old, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if old != nil {
		_ = old.file.Close() // It was only read.
	}
	r.files[path] = &stream{Reader: bufio.NewReader(file), file: file}
	return r.files[path], nil
}

// readArrays reads the next array of a .npy file, or for *PATH all that are left.
func (r *reader) readArrays(spec string) error {
	s, err := r.open(spec)
	if err != nil {
		return err
	}
	for all := spec[0] == '*'; ; {
		if _, err := s.Peek(1); all && errors.Is(err, io.EOF) {
			return nil
		}
		a, err := r.readArray(s, r.param().Type)
		if err != nil {
			return err
		}
		if err := r.add(Value{Array: a, fromNumPy: true}); err != nil || !all {
			return err
		}
	}
}

func (r *reader) readArray(s *stream, as hal.ElementType) (element.Array, error) {
	if _, err := s.Peek(1); errors.Is(err, io.EOF) {
		return element.Array{}, fmt.Errorf("%w: the file has no more arrays", hal.ErrMalformed)
	}
	rest := &io.LimitedReader{R: s, N: r.limit + 1}
	a, err := npy.Read(rest, as)
	if untyped, ok := errors.AsType[npy.UntypedError](err); ok {
		return a, fmt.Errorf("%w; give its shape and type first, as in 2x3x%s=@FILE", err, typeName(untyped.Likely))
	}
	if rest.N == 0 {
		return a, fmt.Errorf("%w: the array is more than %v", hal.ErrOutOfRange, bytesize.Size(r.limit))
	}
	return a, err
}

// readData returns the size bytes of an array whose shape and type the user gave.
func (r *reader) readData(want element.Array, size int64, spec string) ([]byte, error) {
	s, err := r.open(spec)
	if err != nil {
		return nil, err
	}
	// IREE would take a .npy file's header for data, which nobody means.
	if head, _ := s.Peek(16); isNumPy(spec) && npy.HasMagic(head) {
		a, err := r.readArray(s, want.Type)
		if err != nil {
			return nil, err
		}
		if a.Len() != want.Len() {
			return nil, fmt.Errorf("%w: the file holds %s, which is not %s", hal.ErrInvalidArgument, layout(a), layout(want))
		}
		a, err = a.Convert(want.Type)
		return a.Data, err
	}
	data, err := hostmem.ReadAll(io.LimitReader(s, size))
	if s.raw += int64(len(data)); err == nil && int64(len(data)) < size {
		err = fmt.Errorf("%w: %s takes %d bytes, and the file has only %d left", hal.ErrMalformed, layout(want), size, len(data))
	}
	return data, err
}

func isNumPy(path string) bool { return strings.HasSuffix(strings.ToLower(path), ".npy") }
