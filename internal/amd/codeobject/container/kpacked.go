package container

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/base/input"
)

const (
	// kpackSection holds the marker of a binary whose code was moved to kpack archives.
	kpackSection = ".rocm_kpack_ref"
	// targetPlaceholder stands for a target id in the path of an archive.
	targetPlaceholder = "@GFXARCH@"

	maxKpackMarkerSize = 64 << 10
	maxKpackPaths      = 256
)

type kpackMarker struct {
	// Binary is the name under which the archives keep the binary's code.
	Binary string `json:"kernel_name"`
	// Paths lead from the binary's folder to the archives. Any of those may be absent.
	Paths []string `json:"kpack_search_paths"`
}

// readKpacked adds a binary's code from each of the archives that its marker leads to.
func (f *File) readKpacked(section *io.SectionReader) error {
	marker, err := readMessagePack[kpackMarker](section, maxKpackMarkerSize, "section "+kpackSection)
	switch {
	case err != nil:
		return err
	case marker.Binary == "" || len(marker.Paths) == 0:
		return input.Damaged("section %s names no binary or no kpack archive", kpackSection)
	case f.path == "":
		return fmt.Errorf("%w: the file's GPU code is in kpack archives at %.200q from its folder; %s", hal.ErrIncompatible, marker.Paths, loadByPath)
	}
	if err := input.Limit("the number of paths to kpack archives", uint64(len(f.kpackPaths)+len(marker.Paths)), maxKpackPaths); err != nil {
		return err
	}
	for _, reference := range marker.Paths {
		pattern := f.resolve(reference)
		f.kpackPaths = append(f.kpackPaths, pattern)
		if err := f.readPart(pattern, func() error { return f.readKpacksAt(pattern, marker.Binary) }); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) readKpacksAt(pattern, binary string) error {
	paths, err := expandTargets(pattern)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, path := range paths {
		if _, again := f.linked[path]; again {
			continue
		}
		err := f.readPart(path, func() error {
			r, err := f.openLinked(path)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			return f.readKpack(r, binary)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// expandTargets returns pattern with each target for its placeholder that the folder has a name for.
func expandTargets(pattern string) ([]string, error) {
	before, after, found := strings.Cut(pattern, targetPlaceholder)
	if !found {
		return []string{pattern}, nil
	}
	folder, prefix := filepath.Split(before)
	suffix, _, _ := strings.Cut(after, string(filepath.Separator))
	files, err := os.ReadDir(folder)
	var paths []string
	for _, file := range files {
		id, hasPrefix := strings.CutPrefix(file.Name(), prefix)
		id, hasSuffix := strings.CutSuffix(id, suffix)
		if _, err := target.Parse(id); hasPrefix && hasSuffix && err == nil {
			paths = append(paths, before+id+after)
		}
	}
	return paths, err
}

// kpackRemedy says where the archive for a processor is looked for.
func (f *File) kpackRemedy(processor target.Processor) string {
	paths := strings.ReplaceAll(strings.Join(f.kpackPaths, " or "), targetPlaceholder, string(processor))
	return "install the kpack archive with its code, which is looked for at " + paths
}
