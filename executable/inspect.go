package executable

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/front/seal"
)

// Inspection is a view of the AMDGPU code in a source. It is safe for concurrent use.
type Inspection struct {
	name, format string
	// targets has that of each object.
	targets []string
	objects iter.Seq2[Object, error]
	files   []io.Closer
	closed  atomic.Bool
}

// Inspect reads the table of contents of a source, and needs no device. A
// damaged file is [hal.ErrMalformed], and one without AMDGPU code
// [hal.ErrIncompatible]. The caller closes the result.
func Inspect(source Source) (*Inspection, error) {
	state := seal.Open(&source)
	if state.Open == nil {
		return nil, fmt.Errorf("inspect: %w: the source is empty", hal.ErrInvalidArgument)
	}
	opened, file, err := state.Open()
	if err != nil {
		return nil, fmt.Errorf("inspect: %w", err)
	}
	in := &Inspection{name: opened.Name}
	if file != nil {
		in.files = append(in.files, file)
	}
	if t, isTriton := state.Loader.(*tritonSource); isTriton {
		err = in.readTriton(t)
	} else {
		err = in.readFile(opened)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("inspect %s: %w", opened.Name, err), in.Close())
	}
	return in, nil
}

func (in *Inspection) readFile(source hal.Source) error {
	if source.Data == nil {
		return fmt.Errorf("%w: they have no compiled code", hal.ErrIncompatible)
	}
	contents, err := container.OpenSource(source)
	if err != nil {
		return err
	}
	in.format, in.files = string(contents.Format), append(in.files, contents)
	for _, entry := range contents.Entries {
		in.targets = append(in.targets, entry.Target.String())
	}
	in.objects = func(yield func(Object, error) bool) {
		for listing, err := range contents.All() {
			if !yield(newObject(listing), err) {
				return
			}
		}
	}
	return nil
}

// Format names the outermost format: "code-object", "offload-bundle",
// "compressed-offload-bundle", "host-library", "static-library", "kpack",
// "iree-amd1", "iree-hip1", "iree-vmfb" or "triton".
func (in *Inspection) Format() string {
	if in == nil {
		return ""
	}
	return in.format
}

// Targets lists, sorted, the targets that the source has code for.
func (in *Inspection) Targets() []string {
	if in == nil {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(in.targets)))
}

// Objects reads and checks each code object in turn, and keeps none, so a
// library of any size takes little memory. One that cannot be read comes with
// an error and what the table of contents says of it, and the rest still follow.
// So does a part whose objects cannot be listed, with only a name and a group of -1.
//
// Each of Triton's kernels is an object, described as a device would load it.
func (in *Inspection) Objects() iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if in == nil || in.objects == nil {
			yield(Object{}, fmt.Errorf("inspect: %w: the inspection is nil, or is not from Inspect", hal.ErrInvalidArgument))
			return
		}
		for object, err := range in.objects {
			if in.closed.Load() {
				yield(Object{}, fmt.Errorf("inspect %s: %w", in.name, hal.ErrClosed))
				return
			}
			if err != nil {
				err = fmt.Errorf("inspect %s: %w", in.name, err)
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

// Close releases the files. It is safe twice.
func (in *Inspection) Close() error {
	if in == nil || in.closed.Swap(true) {
		return nil
	}
	var errs []error
	for _, file := range slices.Backward(in.files) {
		errs = append(errs, file.Close())
	}
	return errors.Join(errs...)
}
