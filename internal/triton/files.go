package triton

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// The limits. Real files are a thousand times smaller.
const (
	maxEntries   = 1 << 22
	maxJSONBytes = 1 << 20
	maxIRBytes   = 16 << 20
	maxCodeBytes = 256 << 20
)

// Kernel is one compiled variant of a kernel, for one chip.
type Kernel struct {
	Metadata
	// Path names its files, without their extensions.
	Path  string
	files fs.FS
}

// Find returns the kernels under some paths, sorted by their own. A path is a folder or
// a kernel's JSON. In a folder, a JSON file with no code beside it is taken for
// something else, such as Triton's records of autotuning.
func Find(ctx context.Context, files fs.FS, paths []string) ([]*Kernel, error) {
	var kernels []*Kernel
	var entries uint64
	for _, root := range paths {
		err := fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
			entries++
			if err := cmp.Or(err, ctx.Err(), input.Limit("the number of files", entries, maxEntries)); err != nil || entry.IsDir() {
				return err
			}
			stem, isJSON := strings.CutSuffix(name, ".json")
			switch {
			case name == root && !isJSON:
				return fmt.Errorf("%w: %q is neither a folder nor a kernel's .json", hal.ErrInvalidArgument, name)
			case name != root && (!isJSON || !hasCode(files, stem)):
				return nil
			}
			k, err := readKernel(files, stem)
			kernels = append(kernels, k)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if len(kernels) == 0 {
		return nil, fmt.Errorf("%w: no NAME.json has a NAME.hsaco or NAME.cubin beside it; keep both of the files that Triton writes", hal.ErrNotFound)
	}
	slices.SortFunc(kernels, func(a, b *Kernel) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(kernels, func(a, b *Kernel) bool { return a.Path == b.Path }), nil
}

func hasCode(files fs.FS, stem string) bool {
	for _, extension := range codeExtensions {
		if _, err := fs.Stat(files, stem+extension); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	return false
}

func readKernel(files fs.FS, stem string) (*Kernel, error) {
	k := &Kernel{Path: stem, files: files}
	data, err := k.read(".json", maxJSONBytes)
	if err != nil {
		return nil, err
	}
	if k.Metadata, err = parseMetadata(data); err != nil {
		return nil, fmt.Errorf("%q: %w", stem+".json", err)
	}
	if _, err := fs.Stat(files, k.CodePath()); err != nil {
		return nil, fmt.Errorf("%q needs its code, %q, beside it: %w", stem+".json", path.Base(k.CodePath()), err)
	}
	return k, nil
}

// read returns one of the kernel's files.
func (k *Kernel) read(extension string, limit uint64) ([]byte, error) {
	name := k.Path + extension
	info, err := fs.Stat(k.files, name)
	if err != nil {
		return nil, err
	}
	// Opening a pipe would block.
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w: %q is not a regular file", hal.ErrInvalidArgument, name)
	}
	if err := input.Limit("its size", uint64(info.Size()), limit); err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	return fs.ReadFile(k.files, name)
}

// CodePath names the file with the kernel's code.
func (k *Kernel) CodePath() string { return k.Path + codeExtensions[k.Backend] }

// Code returns the kernel's code, for a driver to load.
func (k *Kernel) Code() (hal.Source, error) {
	code, err := k.read(codeExtensions[k.Backend], maxCodeBytes)
	return hal.Source{Name: k.CodePath(), Data: bytes.NewReader(code), Size: int64(len(code))}, err
}

// signature returns the parameters in the kernel's IR, or nil if it has none beside it.
func (k *Kernel) signature() ([]Param, error) {
	ir, err := k.read(".ttir", maxIRBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	params, err := parseSignature(string(ir))
	if err != nil {
		return nil, fmt.Errorf("%q: %w", k.Path+".ttir", err)
	}
	return params, nil
}
