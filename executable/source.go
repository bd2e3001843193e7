package executable

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/seal"
)

// Source is something that a device can load. Formats are told apart by
// content. A source can be loaded many times, and holds nothing open itself.
type Source seal.Of[core.Source]

func newSource(open func() (hal.Source, io.Closer, error)) (s Source) {
	seal.Open(&s).Open = open
	return s
}

// Bytes is a file's contents. They must not change while an executable that was
// loaded from them is open.
func Bytes(image []byte) Source {
	return Reader("bytes", bytes.NewReader(image), int64(len(image)))
}

// Reader is size bytes of r, under a name for errors. Only the parts that are
// needed are read, some of them as late as the first use of a kernel.
func Reader(name string, r io.ReaderAt, size int64) Source {
	return newSource(func() (hal.Source, io.Closer, error) {
		if r == nil || size < 0 {
			return hal.Source{}, nil, fmt.Errorf("%w: the source %q has no reader or a negative size", hal.ErrInvalidArgument, name)
		}
		return hal.Source{Name: name, Data: r, Size: size}, nil, nil
	})
}

// File is the file at path, read as by [Reader]. It stays open as long as the
// executable does, and so do the files that it refers to: a library's kpack
// archives, or the members of a thin archive. Other sources cannot find those.
func File(path string) Source {
	return newSource(func() (hal.Source, io.Closer, error) {
		f, size, err := input.OpenRegular(path)
		if err != nil {
			return hal.Source{}, nil, err
		}
		return hal.Source{Name: path, Data: f, Size: size, Path: realPath(path)}, f, nil
	})
}

// realPath returns where the file at path really is, or "" if it is in no folder, as a memfd is not.
func realPath(path string) string {
	path, err := filepath.EvalSymlinks(path)
	if err == nil && !filepath.IsAbs(path) {
		// The working directory may be named through a link as well.
		var folder string
		if folder, err = os.Getwd(); err == nil {
			path, err = filepath.EvalSymlinks(folder + string(filepath.Separator) + path)
		}
	}
	if err != nil {
		return ""
	}
	return path
}

// Go is a set of Go functions, for the local driver.
func Go(kernels ...hal.GoKernel) Source {
	kernels = slices.Clone(kernels)
	return newSource(func() (hal.Source, io.Closer, error) {
		names := make(map[string]bool, len(kernels))
		for _, k := range kernels {
			if names[k.Name] {
				return hal.Source{}, nil, fmt.Errorf("%w: two kernels are named %q", hal.ErrInvalidArgument, k.Name)
			}
			names[k.Name] = true
		}
		return hal.Source{Name: "Go functions", Kernels: kernels}, nil, nil
	})
}
