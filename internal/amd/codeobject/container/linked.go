package container

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/gohal/gohal/internal/base/input"
)

// loadByPath is the remedy for a file that refers to others, and came as bytes.
const loadByPath = "load it by its path, with executable.File"

// linkedFile is a file that the one being read refers to.
type linkedFile struct {
	file *os.File
	r    *io.SectionReader
}

// resolve returns the path that the file means by reference.
func (f *File) resolve(reference string) string {
	if filepath.IsAbs(reference) {
		return filepath.Clean(reference)
	}
	return filepath.Join(filepath.Dir(f.path), reference)
}

// openLinked opens a path from [File.resolve], once however often it is asked for.
func (f *File) openLinked(path string) (*io.SectionReader, error) {
	if linked, ok := f.linked[path]; ok {
		return linked.r, nil
	}
	file, size, err := input.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	r := input.File(file, size)
	f.linked[path] = linkedFile{file, r}
	return r, nil
}

// Close closes the files that [OpenSource] opened. The source stays the caller's.
func (f *File) Close() error {
	var errs []error
	for _, linked := range f.linked {
		errs = append(errs, linked.file.Close())
	}
	return errors.Join(errs...)
}
