package piglit

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// copier stands in for a GPU: its kernel "copy" copies argument 1 to argument
// 0, and any other does nothing.
type copier struct{}

func (c copier) Load(context.Context, []byte) (Program, error) { return c, nil }
func (copier) Close() error                                    { return nil }

func (copier) Run(_ context.Context, l Launch) error {
	if l.Kernel == "copy" {
		copy(l.Args[0].Data, l.Args[1].Data)
	}
	return nil
}

func program(kernels ...string) *fstest.MapFile {
	config := "/*!\n[config]\n"
	for _, kernel := range kernels {
		config += fmt.Sprintf("[test]\nkernel_name: %s\narg_out: 0 buffer int[1] 0\narg_in: 1 int 0\n", kernel)
	}
	return &fstest.MapFile{Data: []byte(config + "!*/ kernel void copy(global int *p, int v) { *p = v; }")}
}

var corpus = fstest.MapFS{
	"tests/cl/program/execute/a.cl": program("copy", "idle"),
	"generated_tests/cl/b.cl":       {Data: []byte("/*![config]\nneed_image_support: true\n[test]\n!*/")},
	"generated_tests/cl/c.cl":       program("idle", "idle"),
	"generated_tests/cl/d.cl":       program("copy", "copy", "copy"),
}

func TestSuiteCounts(t *testing.T) {
	known := map[string]string{"a/idle": "writes nothing", "c": "writes nothing"}
	for want, opts := range map[Summary]Options{
		{Passed: 4, Known: 3, Skipped: 1}: {Parallel: true},
		{Passed: 1, Known: 3}:             {Every: 2},
		{Passed: 3, Skipped: 1}:           {Every: 2, First: 1},
	} {
		opts.Target, opts.Known = "gfx942", known
		s := suite{Options: opts, runner: copier{}, fsys: corpus}
		assert.Equal(t, want, s.run(t))
	}
}

func TestSurprisesFail(t *testing.T) {
	s := suite{Options: Options{Known: map[string]string{"a/x": "a cause"}}}
	wrong := errors.New("wrong")
	assert.ErrorIs(t, s.judge("a", "y", wrong), wrong)
	assert.ErrorContains(t, s.judge("a", "x", nil), "listed as a known failure: a cause")
	s.KnownMayPass = true
	assert.NoError(t, s.judge("a", "x", nil))
	assert.Equal(t, Summary{Failed: 2, Passed: 1}, s.summary)
}

func TestKnownFailuresStayTrue(t *testing.T) {
	paths, err := findFiles(corpus)
	require.NoError(t, err)
	s := suite{fsys: corpus, Options: Options{Known: map[string]string{"a/gone": "x", "gone": "x", "c/idle#01": ""}}}
	err = s.checkKnown(paths)
	assert.ErrorContains(t, err, `"a/gone" names no test`)
	assert.ErrorContains(t, err, `"gone" names no test`)
	assert.ErrorContains(t, err, `"c/idle#01" has no cause`)
	assert.NotContains(t, err.Error(), `#01" names`)
}
