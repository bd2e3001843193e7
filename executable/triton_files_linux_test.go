package executable_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device/devicetest"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// folder is a folder of Triton's files that a test can change.
type folder struct {
	*testing.T
	fstest.MapFS
}

// wideTotal returns the files of one kernel for gfx942, as k.json, k.hsaco and k.ttir.
func wideTotal(t *testing.T) folder {
	f := folder{t, fstest.MapFS{}}
	for _, extension := range []string{".json", ".hsaco", ".ttir"} {
		f.copy("k"+extension, "gfx942/wide/total"+extension)
	}
	return f
}

func (f folder) write(name, text string) { f.MapFS[name] = &fstest.MapFile{Data: []byte(text)} }

func (f folder) copy(name, from string) {
	f.write(name, string(rig.Must(tritonFiles.ReadFile("testdata/triton/"+from))(f)))
}

func (f folder) edit(name, old, replacement string) {
	text := string(f.MapFS[name].Data)
	require.Contains(f, text, old)
	f.write(name, strings.ReplaceAll(text, old, replacement))
}

func TestTritonFindsAKernelByItsNameOrItsFile(t *testing.T) {
	f := wideTotal(t)
	delete(f.MapFS, "k.ttir")
	f.write("config.json", "[]")
	f.write("__grp__k.json", `{"child_paths": {}}`)
	f.write("unfinished/k.hsaco", "")
	r := newTritonRig(t, "vgpu://gfx942", f)
	assert.Equal(t, []string{"total"}, rig.Must(r.exe.Names())(t))
	for _, name := range []string{"total", "k"} {
		r.checkTotal(r.function(name), command.Groups(1), 2000, 2000)
	}
}

func TestTritonPathsLimitTheSearch(t *testing.T) {
	files := rig.Must(fs.Sub(tritonFiles, "testdata/triton"))(t)
	source := executable.Triton(files, "gfx942/wide", "gfx942/tile.json", "gfx942/wide/total.json", "sm_90")
	exe := keep(t, rig.Must(devicetest.Open(t, "vgpu://gfx942").Load(t.Context(), source))(t))
	assert.Equal(t, []string{"tile", "total"}, rig.Must(exe.Names())(t))
}

func TestTritonSourcesThatCannotBeLoaded(t *testing.T) {
	dev := devicetest.Open(t, "vgpu://gfx942")
	pipe := t.TempDir()
	require.NoError(t, unix.Mkfifo(filepath.Join(pipe, "k.json"), 0o600))
	noCode := wideTotal(t)
	delete(noCode.MapFS, "k.hsaco")
	for message, test := range map[string]struct {
		source executable.Source
		is     error
	}{
		"is nil":                             {executable.Triton(nil), hal.ErrInvalidArgument},
		"absent":                             {executable.Triton(tritonFiles, "absent"), fs.ErrNotExist},
		"no NAME.json has a NAME.hsaco":      {executable.Triton(noCode), hal.ErrNotFound},
		`"k.json" needs its code, "k.hsaco"`: {executable.Triton(noCode, "k.json"), fs.ErrNotExist},
		`"k.ttir" is neither a folder nor`:   {executable.Triton(noCode, "k.ttir"), hal.ErrInvalidArgument},
		"not a regular file":                 {executable.Triton(os.DirFS(pipe), "k.json"), hal.ErrInvalidArgument},
		`for ["gfx1100" "sm_90"], and the device is gfx942; compile them for GPUTarget("hip", "gfx942", 64)`: {
			executable.Triton(tritonFiles, "testdata/triton/gfx1100", "testdata/triton/sm_90"), hal.ErrIncompatible},
	} {
		_, err := dev.Load(t.Context(), test.source)
		assert.ErrorIs(t, err, test.is, message)
		assert.ErrorContains(t, err, message)
	}
	_, err := devicetest.Open(t, "local").Load(t.Context(), executable.Triton(tritonFiles))
	assert.ErrorIs(t, err, hal.ErrIncompatible)
	_, err = executable.Inspect(executable.Triton(tritonFiles, "testdata/triton/sm_90"))
	assert.ErrorIs(t, err, hal.ErrIncompatible)
}

// TestTritonFilesThatCannotBeLaunched also checks that an inspection foretells each failure.
func TestTritonFilesThatCannotBeLaunched(t *testing.T) {
	dev := devicetest.Open(t, "vgpu://gfx942")
	setJSON := func(old, replacement string) func(folder) {
		return func(f folder) { f.edit("k.json", old, replacement) }
	}
	for message, test := range map[string]struct {
		change func(folder)
		is     error
	}{
		"it is not JSON":                         {func(f folder) { f.write("k.json", `{"name": "to`) }, hal.ErrMalformed},
		`it has no "shared"`:                     {setJSON(`"shared"`, `"lds"`), hal.ErrMalformed},
		`"num_warps" has a JSON number -8`:       {setJSON(`"num_warps": 8`, `"num_warps": -8`), hal.ErrMalformed},
		"over the limit of 1048576":              {setJSON(`"hash"`, strings.Repeat(" ", 1<<20)+`"hash"`), hal.ErrOutOfRange},
		`backend "xpu"`:                          {setJSON(`"hip"`, `"xpu"`), hal.ErrUnsupported},
		"clusters (num_ctas=2)":                  {setJSON(`"num_ctas": 1`, `"num_ctas": 2`), hal.ErrUnsupported},
		"aligned to 4096 bytes":                  {setJSON(`"global_scratch_align": 1`, `"global_scratch_align": 4096`), hal.ErrUnsupported},
		"65537 bytes of shared memory":           {setJSON(`"shared": 32`, `"shared": 65537`), hal.ErrOutOfRange},
		"2 warps of 64, and the code is for 512": {func(f folder) { f.copy("k.json", "gfx942/narrow/total.json") }, hal.ErrMalformed},
		"it has 3 parameters, and the code 4":    {func(f folder) { f.copy("k.ttir", "gfx942/tile.ttir") }, hal.ErrMalformed},
		"parameter 2 is i64":                     {func(f folder) { f.edit("k.ttir", "%n: i32", "%n: i64") }, hal.ErrMalformed},
		"no whole signature":                     {func(f folder) { f.write("k.ttir", "") }, hal.ErrMalformed},
		`"k.hsaco"`:                              {func(f folder) { f.MapFS["k.hsaco"].Data = f.MapFS["k.hsaco"].Data[:999] }, hal.ErrMalformed},
		`"total"`:                                {func(f folder) { f.copy("k.hsaco", "gfx942/tile.hsaco") }, hal.ErrNotFound},
		"gfx942":                                 {func(f folder) { f.copy("k.hsaco", "gfx1100/wide/total.hsaco") }, hal.ErrIncompatible},
	} {
		f := wideTotal(t)
		test.change(f)
		exe, err := dev.Load(t.Context(), executable.Triton(f))
		if err == nil {
			_, err = keep(t, exe).Function("k")
		}
		assert.ErrorIs(t, err, test.is, message)
		assert.ErrorContains(t, err, message)
		assert.Contains(t, complaint(executable.Triton(f)), message)
	}
}

// complaint returns what an inspection has against the one kernel of a source.
func complaint(source executable.Source) string {
	in, err := executable.Inspect(source)
	if err != nil {
		return err.Error()
	}
	defer in.Close() //nolint:errcheck // It has no file open.
	for object, err := range in.Objects() {
		if err != nil {
			return err.Error()
		}
		return object.Kernels[0].Refusal
	}
	return ""
}

func TestTritonLoadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := devicetest.Open(t, "vgpu://gfx942").Load(ctx, executable.Triton(cancelling{tritonFiles, cancel}))
	assert.ErrorIs(t, err, context.Canceled)
}

// cancelling ends a context when a file is opened.
type cancelling struct {
	files  fs.FS
	cancel func()
}

func (c cancelling) Open(name string) (fs.File, error) {
	c.cancel()
	return c.files.Open(name)
}

func TestInspectingTritonShowsWhatADeviceLoads(t *testing.T) {
	in := keep(t, rig.Must(executable.Inspect(executable.Triton(tritonFiles)))(t))
	assert.Equal(t, "triton", in.Format())
	assert.Equal(t, []string{"gfx1100", "gfx942"}, in.Targets())
	rigs, groups := make(map[string]*tritonRig), make(map[int][]string)
	for _, target := range in.Targets() {
		rigs[target] = newTritonRig(t, "vgpu://"+target, tritonFiles)
	}
	for object, err := range in.Objects() {
		require.NoError(t, err)
		k := object.Kernels[0]
		groups[object.Group] = append(groups[object.Group], k.Name)
		f := rigs[object.Target].function(k.Name)
		info := f.Info()
		assert.Empty(t, k.Refusal)
		assert.Equal(t, info.GroupSize, k.GroupSize)
		assert.Equal(t, info.SharedBytes, k.SharedBytes)
		assert.Len(t, k.Arguments, len(info.Params))
		assert.Equal(t, "global_scratch profile_scratch", k.Hidden[0].Name+" "+k.Hidden[1].Name)
		assert.Equal(t, rig.Must(f.SuggestGroupItems(0))(t), rig.Must(k.SuggestGroupItems(0))(t))
	}
	assert.Len(t, groups, 5)
	assert.Equal(t, []string{"wide/total", "wide/total"}, groups[4])
}

// Only the JSON has the kernel's LDS. With 32 KiB, two workgroups fit each of the 304 compute units.
func TestOccupancyCountsTritonsSharedMemory(t *testing.T) {
	f := wideTotal(t)
	f.edit("k.json", `"shared": 32`, `"shared": 32768`)
	exe := keep(t, rig.Must(devicetest.Open(t, "vgpu://gfx942").Load(t.Context(), executable.Triton(f)))(t))
	k := rig.Must(exe.Function("k"))(t)
	assert.Equal(t, 2, rig.Must(k.Occupancy(512, 0))(t).Groups)
	assert.Equal(t, 2*304, rig.Must(k.MaxCooperativeGroups(512, 0))(t))
}
