package container_test

import (
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/codeobject/container"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func entryNames(entries []*container.Entry) (names []string) {
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return names
}

func TestStaticLibrariesThatArWrote(t *testing.T) {
	const long = "a name too long for a header.o"
	llvm, gnu := testenv.LLVM(t, "llvm-ar"), testenv.Program(t, "ar")
	w, members := newWorkspace(t), []string{"odd.txt", long, "host.o", "echo.hsaco"}
	w.write("odd.txt", []byte("odd"))
	w.write(long, cot.HostLibrary(t, cot.BundleOf(t, cot.Saxpy, "gfx942")))
	w.write("host.c", []byte("int host;"))
	w.run(testenv.Clang(t), "-c", "host.c")
	w.write("echo.hsaco", cot.Echo(t, "gfx942"))
	for name, command := range map[string][]string{
		"gnu.a": {gnu, "rcs"}, "gnu-thin.a": {gnu, "rcsT"},
		"llvm.a": {llvm, "rcs"}, "llvm-thin.a": {llvm, "rcsT"},
		"bsd.a": {llvm, "--format=bsd", "rcs"}, "darwin.a": {llvm, "--format=darwin", "rcs"},
	} {
		w.run(command[0], slices.Concat(command[1:], []string{name}, members)...)
		f, err := w.open(name)
		require.NoError(t, err, name)
		assert.Equal(t, []string{long + "/hipv4-amdgcn-amd-amdhsa--gfx942", "echo.hsaco"}, entryNames(pick(t, f, "gfx942").Entries), name)
		assert.Equal(t, map[string]int{"gfx942": 3}, countKernels(t, f), name)
	}

	w.run(gnu, "rcsT", "nested.a", "gnu.a")
	f, err := w.open("nested.a")
	require.NoError(t, err)
	assert.Equal(t, map[string]int{"gfx942": 3}, countKernels(t, f), "a thin archive may point into another")

	assertRefused(t, []refusal{{w.read("gnu-thin.a"), hal.ErrUnsupported, "thin archive are files of their own"}})
	require.NoError(t, os.Remove(filepath.Join(w.dir, "echo.hsaco")))
	f, err = w.open("gnu-thin.a")
	require.NoError(t, err)
	_, err = pick(t, f, "gfx942").FindKernel("echo")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAnUnreadableMemberDoesNotHideTheOthers(t *testing.T) {
	f := open(t, cot.StaticLibrary(
		cot.File{Name: "lto.o", Data: []byte("BC\xc0\xde")},
		cot.File{Name: "cut.o", Data: cot.HostLibrary(t)[:100]},
		cot.File{Name: "saxpy.o", Data: cot.HostLibrary(t, cot.SaxpyBundle(t))}))
	s := pick(t, f, "gfx942")
	_, err := s.FindKernel("saxpy")
	assert.NoError(t, err)
	_, err = s.FindKernel("echo")
	assert.ErrorIs(t, err, hal.ErrNotFound)
	assert.ErrorContains(t, err, "lto.o: unsupported operation: found LLVM bitcode")

	var unreadable []string
	for l, err := range f.All() {
		if err != nil {
			unreadable = append(unreadable, l.Entry.Name)
		}
	}
	assert.Equal(t, []string{"lto.o", "cut.o"}, unreadable)
}

func TestBadStaticLibraries(t *testing.T) {
	const size, end = 8 + 48, 8 + 58
	named := func(name string) []byte { return cot.StaticLibrary(cot.File{Name: name, Data: []byte("text")}) }
	assertRefused(t, []refusal{
		{cot.StaticLibrary(), hal.ErrIncompatible, "(static-library) holds no code"},
		{set(t, named("a"), end, byte('x')), hal.ErrMalformed, "offset 8: malformed file: its header ends in"},
		{set(t, named("a"), size, byte('-')), hal.ErrMalformed, "for a number"},
		{set(t, named("a"), size, byte('9')), hal.ErrMalformed, "ends beyond"},
		{named("/1"), hal.ErrMalformed, "its name"},
		{named("#1/5"), hal.ErrMalformed, "its name"},
		{append(cot.StaticLibrary(), bytes.Repeat(cot.StaticLibrary(cot.File{})[8:], 1<<18+1)...), hal.ErrOutOfRange, "entries in the file"},
	})
}

// With 65,280 sections or more, the first section's header holds their number and the index of their names.
func TestHostObjectWithExtendedNumbering(t *testing.T) {
	library := cot.Edit(t, cot.HostLibrary(t, cot.SaxpyBundle(t)), 0, func(h *elf.Header64) { h.Shnum, h.Shstrndx = 0, uint16(elf.SHN_XINDEX) })
	assert.NoError(t, loadAll(cot.Edit(t, library, 64, func(s *elf.Section64) { s.Size, s.Link = 3, 1 })))
}
