package piglit

import (
	"iter"
	"os"
	"slices"
	"testing"

	"github.com/gohal/gohal/internal/devtools/testenv"
)

// Objects yields the code objects that [Run] loads with the same options.
func Objects(t *testing.T, opts Options) iter.Seq[[]byte] {
	t.Helper()
	fsys := os.DirFS(testenv.Piglit(t))
	paths, err := findFiles(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return func(yield func([]byte) bool) {
		for i := opts.First; i < len(paths); i += max(opts.Every, 1) {
			f, err := parseFile(fsys, paths[i])
			if err != nil {
				t.Fatal(err)
			}
			if object := opts.compile(t, f); object != nil && !yield(object) {
				return
			}
		}
	}
}

// compile returns a file's code object, or nil if none of its cases can run.
func (o *Options) compile(t *testing.T, f *file) []byte {
	t.Helper()
	if !slices.ContainsFunc(f.cases, func(c *testCase) bool { return c.unfit == "" }) {
		return nil
	}
	return testenv.OpenCL(t, o.Target, f.source, slices.Concat([]string{"-w"}, f.flags, o.Flags)...)
}
