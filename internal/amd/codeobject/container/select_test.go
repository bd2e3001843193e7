package container_test

import (
	"bytes"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/amd/target"
)

func device(tb testing.TB, name string) container.Device {
	tb.Helper()
	id, err := target.Parse(name)
	require.NoError(tb, err)
	return container.Device{Target: id}
}

func pick(tb testing.TB, f *container.File, name string) *container.Selection {
	tb.Helper()
	s, err := f.Select(device(tb, name))
	require.NoError(tb, err)
	return s
}

func TestSelectTakesTheBestInAnyOrder(t *testing.T) {
	targets := []string{"gfx11-generic", "gfx1152", "gfx90a", "gfx90a:xnack+"}
	for range 2 {
		f := open(t, cot.BundleOf(t, cot.Saxpy, targets...))
		for name, want := range map[string]string{
			"gfx1152": "gfx1152", "gfx1151": "gfx11-generic", "gfx90a:sramecc+:xnack+": "gfx90a:xnack+", "gfx90a:sramecc+:xnack-": "gfx90a",
		} {
			entries := pick(t, f, name).Entries
			require.Len(t, entries, 1)
			assert.Equal(t, cot.Saxpy(t, want), load(t, entries[0]), name)
		}
		slices.Reverse(targets)
	}
}

func TestGenericCodeOnARuntimeWithoutIt(t *testing.T) {
	old := device(t, "gfx1152")
	old.NoGeneric = true
	_, err := open(t, cot.BundleOf(t, cot.Saxpy, "gfx11-generic")).Select(old)
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, "the gfx11-generic code would run, but this ROCr is too old")

	s, err := open(t, cot.BundleOf(t, cot.Saxpy, "gfx11-generic", "gfx1152")).Select(old)
	require.NoError(t, err)
	assert.Equal(t, "gfx1152", s.Entries[0].Target.String())
}

func TestMismatchNamesBothSides(t *testing.T) {
	_, err := open(t, cot.BundleOf(t, cot.Saxpy, "gfx90a:xnack+", "gfx1100")).Select(device(t, "gfx90a:sramecc+:xnack-"))
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	assert.ErrorContains(t, err, "the file has code for gfx90a:xnack+, gfx1100, and the device is gfx90a:sramecc+:xnack-; compile it for gfx90a:xnack-")
}

func TestAdviceNamesATargetThatTheCompilerTakes(t *testing.T) {
	for advice, data := range map[string][]byte{
		"compile it for gfx942":                          cot.Saxpy(t, "gfx90a"),
		"compile it for gfx942, with no target features": cot.HIP1(nil, cot.Saxpy(t, "gfx90a")),
	} {
		_, err := open(t, data).Select(device(t, "gfx942:sramecc+:xnack-"))
		assert.Regexp(t, advice+"$", err)
	}
}

func TestALabelMayBeNarrowerThanItsCode(t *testing.T) {
	assert.NoError(t, loadAll(cot.Bundle(t, cot.HIPEntry("gfx1100", cot.Saxpy(t, "gfx11-generic")))))
}

func TestLibraryIsReadLazily(t *testing.T) {
	const padding = 1 << 20
	large := func(build func(testing.TB, string) []byte) []byte {
		return cot.Bundle(t,
			cot.HIPEntry("gfx90a", build(t, "gfx90a")),
			cot.HIPEntry("gfx942", append(build(t, "gfx942"), make([]byte, padding)...)))
	}
	library := cot.HostLibrary(t, large(cot.Saxpy), cot.BundleOf(t, cot.Saxpy, "gfx1100"), large(cot.Echo), large(cot.Features))
	r := &watchedReader{ReaderAt: bytes.NewReader(library)}
	f, err := container.Open(r, int64(len(library)))
	require.NoError(t, err)
	s := pick(t, f, "gfx942")
	require.Len(t, s.Entries, 3)

	var group sync.WaitGroup
	for i, name := range []string{"saxpy", "echo", "recurse"} {
		group.Go(func() {
			e, err := s.FindKernel(name)
			assert.NoError(t, err)
			assert.Same(t, s.Entries[i], e)
		})
	}
	group.Wait()
	read := r.bytes.Load()
	assert.Less(t, read, int64(padding/8))

	e, err := s.FindGlobal("table")
	require.NoError(t, err)
	assert.Same(t, s.Entries[2], e)
	_, err = s.FindKernel("table")
	assert.ErrorIs(t, err, hal.ErrNotFound)
	assert.ErrorContains(t, err, `no kernel "table"; 1 of the file's parts have no code`)
	assert.Equal(t, read, r.bytes.Load(), "each entry is described once")
}

func TestDamageDoesNotHideTheRestOfALibrary(t *testing.T) {
	damaged := cot.Bundle(t, cot.HIPEntry("gfx942", cot.Echo(t, "gfx942")[:1000]))
	s := pick(t, open(t, cot.HostLibrary(t, damaged, cot.SaxpyBundle(t))), "gfx942")
	_, err := s.FindKernel("saxpy")
	assert.NoError(t, err)
	_, err = s.FindKernel("echo")
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.ErrorContains(t, err, "bundle 0, entry hipv4-amdgcn-amd-amdhsa--gfx942")
}
