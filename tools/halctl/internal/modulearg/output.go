package modulearg

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
	"github.com/gohal/gohal/tools/halctl/internal/outfile"
)

// Output is what --output says of one result. The zero value drops it.
type Output struct {
	Print bool
	File  string
}

// PlanOutputs reads the texts of --output, and adds their files to a command's.
// When those are committed, result gives each of the function's results.
func PlanOutputs(specs []string, files *outfile.Set, result func(i int) Value) ([]Output, error) {
	outputs := make([]Output, len(specs))
	saved := make(map[string][]int) // the results that go to each file
	for i, spec := range specs {
		if spec == "" || spec == "-" {
			outputs[i].Print = spec == "-"
			continue
		}
		mode, name := spec[0], spec[1:]
		if mode != '@' && mode != '+' || name == "" {
			return nil, SpecError{fmt.Errorf("%w: %q is not @FILE, +FILE, - or empty", hal.ErrInvalidArgument, spec)}
		}
		path := filepath.Clean(name)
		outputs[i].File, saved[path] = name, append(saved[path], i)
		add := files.Add
		switch {
		case mode == '+' && len(saved[path]) > 1:
			continue
		case mode == '+':
			add = files.Append
		}
		err := add(name, func(w io.Writer) error {
			for _, i := range saved[path] {
				if err := result(i).save(w, name); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// save writes the value in the format that a file's name asks for.
func (v Value) save(w io.Writer, name string) error {
	if isNumPy(name) {
		return npy.Write(w, v.Array)
	}
	_, err := w.Write(v.Data)
	return err
}
