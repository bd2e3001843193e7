package executable

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/front/seal"
)

// Inspection is a view of the AMDGPU code in a file. It is safe for concurrent use.
type Inspection struct {
	name     string
	contents *container.File
	file     io.Closer
	closed   atomic.Bool
}

// Inspect reads the table of contents of a source, and needs no device. A
// damaged file is [hal.ErrMalformed], and one without AMDGPU code
// [hal.ErrIncompatible]. The caller closes the result.
func Inspect(source Source) (*Inspection, error) {
	open := seal.Open(&source).Open
	if open == nil {
		return nil, fmt.Errorf("inspect: %w: the source is empty", hal.ErrInvalidArgument)
	}
	opened, file, err := open()
	if err != nil {
		return nil, fmt.Errorf("inspect: %w", err)
	}
	if opened.Data == nil {
		return nil, fmt.Errorf("inspect %s: %w: they have no compiled code", opened.Name, hal.ErrIncompatible)
	}
	if file == nil {
		file = io.NopCloser(nil)
	}
	contents, err := container.OpenSource(opened)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("inspect %s: %w", opened.Name, err), file.Close())
	}
	return &Inspection{name: opened.Name, contents: contents, file: file}, nil
}

// Format names the outermost format: "code-object", "offload-bundle",
// "compressed-offload-bundle", "host-library", "static-library", "kpack",
// "iree-amd1", "iree-hip1" or "iree-vmfb".
func (in *Inspection) Format() string { return string(in.contents.Format) }

// Targets lists, sorted, the targets that the file has code for.
func (in *Inspection) Targets() []string {
	targets := make(map[string]bool)
	for _, entry := range in.contents.Entries {
		targets[entry.Target.String()] = true
	}
	return slices.Sorted(maps.Keys(targets))
}

// Objects reads and checks each code object in turn, and keeps none, so a
// library of any size takes little memory. One that cannot be read comes with
// an error and what the table of contents says of it, and the rest still follow.
// So does a part whose objects cannot be listed, with only a name and a group of -1.
func (in *Inspection) Objects() iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for listing, err := range in.contents.All() {
			if in.closed.Load() {
				yield(Object{}, fmt.Errorf("inspect %s: %w", in.name, hal.ErrClosed))
				return
			}
			if err != nil {
				err = fmt.Errorf("inspect %s: %w", in.name, err)
			}
			if !yield(newObject(listing), err) {
				return
			}
		}
	}
}

// Close releases the file. It is safe twice.
func (in *Inspection) Close() error {
	if in.closed.Swap(true) {
		return nil
	}
	return errors.Join(in.contents.Close(), in.file.Close())
}
