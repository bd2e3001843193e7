package rocr

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/base/ffi"
)

const (
	// The name without a version is only in development packages.
	libraryStem = "libhsa-runtime64.so."
	libraryName = libraryStem + "1"

	libraryVariable = "GOHAL_HSA_LIBRARY"
	prefixVariable  = "ROCM_PATH"

	// pipPattern finds pip's rocm-sdk-core under the prefix of a Python.
	pipPattern = "lib*/python3*/*-packages/_rocm_sdk_core/lib/" + libraryName
)

// usualPrefixes are patterns for where ROCm is installed off the loader's path.
var usualPrefixes = []string{"/opt/rocm", "/opt/rocm-*", "/opt/rocm/core-*", "/usr/local"}

// place is a file that may be ROCr.
type place struct{ file, why string }

// places returns where to look. What the user has chosen comes before what is merely installed.
func places() []place {
	if file := variable(libraryVariable); file != "" {
		return []place{{file, "from " + libraryVariable}}
	}
	var chosen []place
	if prefix := variable(prefixVariable); prefix != "" {
		chosen = underPrefix(prefix, "from "+prefixVariable)
	}
	for _, name := range []string{"VIRTUAL_ENV", "CONDA_PREFIX"} {
		chosen = append(chosen, fromPip(variable(name), "from pip, in "+name)...)
	}
	loader := []place{{libraryName, "on the loader's path"}}
	if isLoaded() || isOnLibraryPath() {
		return slices.Concat(loader, chosen, installed())
	}
	return slices.Concat(chosen, loader, installed())
}

func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// isLoaded reports whether other code, such as HIP, has loaded a ROCr. A process can use only one.
func isLoaded() bool {
	dlopen := ffi.Process.Func("dlopen")
	return dlopen != 0 && dlopen.Call(ffi.String(libraryName), ffi.Int(bindLazily|onlyIfLoaded)) != 0
}

func isOnLibraryPath() bool {
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, libraryName))
		return err == nil
	})
}

// installed returns the places that neither the loader nor a variable names.
func installed() (all []place) {
	for _, pattern := range usualPrefixes {
		prefixes := []string{pattern}
		if strings.Contains(pattern, "*") {
			prefixes, _ = filepath.Glob(pattern) // The pattern is sound.
			slices.SortFunc(prefixes, newestFirst)
		}
		for _, prefix := range prefixes {
			all = append(all, underPrefix(prefix, "a usual prefix")...)
		}
	}
	userBase := cmp.Or(variable("PYTHONUSERBASE"), filepath.Join(variable("HOME"), ".local"))
	return slices.Concat(all, fromPip(userBase, "from pip, for this user"), fromPip("/usr/local", "from pip"))
}

func underPrefix(prefix, why string) []place {
	return []place{{filepath.Join(prefix, "lib", libraryName), why}, {filepath.Join(prefix, "lib64", libraryName), why}}
}

// fromPip returns what pip has installed under the prefix of a Python, for the newest Python first.
func fromPip(prefix, why string) (all []place) {
	if !filepath.IsAbs(prefix) {
		return nil
	}
	files, _ := fs.Glob(os.DirFS(prefix), pipPattern) // The pattern is sound.
	slices.SortFunc(files, newestFirst)
	for _, file := range files {
		all = append(all, place{filepath.Join(prefix, file), why})
	}
	return all
}

// newestFirst orders paths by the numbers in them, so that 7.10 comes before 7.9.
func newestFirst(a, b string) int { return slices.Compare(numbersIn(b), numbersIn(a)) }

func numbersIn(path string) (numbers []int) {
	for digits := range strings.FieldsFuncSeq(path, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits) // Too large a number saturates.
		numbers = append(numbers, n)
	}
	return numbers
}
