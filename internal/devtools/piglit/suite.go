package piglit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

// Options says which tests [Run] runs, and how.
type Options struct {
	// Target is the target id to compile for, such as "gfx942".
	Target string

	// Flags go to clang after its default of -O2: "-O0" or "-mwavefrontsize64".
	Flags []string

	// Every takes a sample: each Every-th of the 639 files, starting with number
	// First. Zero takes all.
	Every, First int

	// Parallel runs several files at once, each with a Program of its own.
	Parallel bool

	// Known maps the names of failing tests to the cause. A name is that of the
	// subtest: "FILE/CASE", or "FILE" for all its cases. A known failure that
	// passes, or that names no test, fails the run.
	Known map[string]string

	// KnownMayPass allows a known failure to pass. It is for compilers that are not
	// pinned, since what a faulty test does changes with them.
	KnownMayPass bool
}

// Summary counts the cases of a run.
type Summary struct {
	Passed  int
	Failed  int // unexpected passes too
	Known   int // failed as expected
	Skipped int // need images, or a workgroup that no GPU has
}

// String gives the counts and the share of passes among the cases that ran.
func (s Summary) String() string {
	ran := s.Passed + s.Failed + s.Known
	return fmt.Sprintf("%d of %d cases passed (%.2f%%): %d failed, %d known failures; %d more skipped",
		s.Passed, ran, 100*float64(s.Passed)/float64(max(ran, 1)), s.Failed, s.Known, s.Skipped)
}

// Run runs piglit's tests as the subtests piglit/FILE/CASE of t.
func Run(t *testing.T, runner Runner, opts Options) Summary {
	t.Helper()
	s := suite{Options: opts, runner: runner, fsys: os.DirFS(testenv.Piglit(t))}
	return s.run(t)
}

type suite struct {
	Options
	runner Runner
	fsys   fs.FS

	mu      sync.Mutex
	summary Summary // guarded by mu
}

func (s *suite) run(t *testing.T) Summary {
	t.Helper()
	// A missing tool ends the whole test, so that no caller reads an empty summary.
	testenv.Clang(t)
	testenv.DeviceLibs(t)
	paths, err := findFiles(s.fsys)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.checkKnown(paths); err != nil {
		t.Error(err)
	}
	// The enclosing subtest returns when its parallel ones have finished.
	t.Run("piglit", func(t *testing.T) {
		for i := s.First; i < len(paths); i += max(s.Every, 1) {
			t.Run(testName(paths[i]), func(t *testing.T) {
				if s.Parallel {
					t.Parallel()
				}
				s.runFile(t, paths[i])
			})
		}
	})
	t.Logf("piglit for %s %v: %v", s.Target, s.Flags, s.summary)
	return s.summary
}

// findFiles returns the paths of the tests that execute kernels, in a fixed order.
func findFiles(fsys fs.FS) ([]string, error) {
	var paths []string
	for _, root := range []string{"tests/cl/program/execute", "generated_tests/cl"} {
		err := fs.WalkDir(fsys, root, func(name string, _ fs.DirEntry, err error) error {
			if ext := path.Ext(name); ext == ".cl" || ext == ".program_test" {
				paths = append(paths, name)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func testName(file string) string {
	return strings.TrimSuffix(path.Base(file), path.Ext(file))
}

// checkKnown reports known failures that have no cause or name no test.
func (s *suite) checkKnown(paths []string) error {
	var errs []error
	for name, cause := range s.Known {
		if cause == "" {
			errs = append(errs, fmt.Errorf("known failure %q has no cause", name))
		}
		if !s.exists(paths, name) {
			errs = append(errs, fmt.Errorf("known failure %q names no test", name))
		}
	}
	return errors.Join(errs...)
}

func (s *suite) exists(paths []string, name string) bool {
	fileName, caseName, isCase := strings.Cut(name, "/")
	i := slices.IndexFunc(paths, func(p string) bool { return testName(p) == fileName })
	if i < 0 || !isCase {
		return i >= 0
	}
	f, err := parseFile(s.fsys, paths[i])
	return err == nil && slices.ContainsFunc(f.cases, func(c *testCase) bool { return c.name == caseName })
}

func (s *suite) runFile(t *testing.T, path string) {
	t.Helper()
	f, err := parseFile(s.fsys, path)
	if err != nil {
		t.Fatal(err)
	}
	var program Program
	var loadErr error
	if object := s.compile(t, f); object != nil {
		if program, loadErr = s.runner.Load(t.Context(), object); loadErr == nil {
			defer func() {
				if err := program.Close(); err != nil {
					t.Errorf("close: %v", err)
				}
			}()
		}
	}
	for _, c := range f.cases {
		t.Run(c.name, func(t *testing.T) {
			if c.unfit != "" {
				s.count(&s.summary.Skipped)
				t.Skip(c.unfit)
			}
			err := loadErr
			if err == nil {
				err = c.run(t.Context(), program)
			}
			if err := s.judge(testName(path), c.name, err); err != nil {
				t.Error(err)
			}
		})
	}
}

// judge counts the result of a case, and returns an error if it is a surprise.
func (s *suite) judge(fileName, caseName string, result error) error {
	cause, known := s.Known[fileName+"/"+caseName]
	if !known {
		cause, known = s.Known[fileName]
	}
	switch {
	case result == nil && (!known || s.KnownMayPass):
		s.count(&s.summary.Passed)
		return nil
	case result != nil && known:
		s.count(&s.summary.Known)
		return nil
	case known:
		result = fmt.Errorf("passes, but is listed as a known failure: %s", cause)
	}
	s.count(&s.summary.Failed)
	return result
}

func (s *suite) count(counter *int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*counter++
}
