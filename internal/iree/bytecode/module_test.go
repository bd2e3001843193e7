package bytecode_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/iree/bytecode"
	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
	"github.com/gohal/gohal/internal/iree/ireefb"
)

func load(file []byte) (*bytecode.Module, error) { return bytecode.Load(input.Bytes(file)) }

// largeSegment is the external segment of [bt.Sample].
var largeSegment = bytes.Repeat([]byte{7}, 8192)

func TestLoadDescribesACompiledModule(t *testing.T) {
	m, err := load(bt.Sample)
	require.NoError(t, err)
	assert.Equal(t, "sample", m.Name)
	assert.Equal(t, []bytecode.Dependency{{Name: "host", Optional: true}}, m.Dependencies)
	assert.Equal(t, []bytecode.Import{{Name: "host.maybe", Signature: bytecode.Signature{Params: "i", Results: "i"}, Optional: true}}, m.Imports)
	assert.Equal(t, []bytecode.Type{{Scalar: bytecode.I32}, {Scalar: bytecode.I64}, {Ref: "vm.buffer"}}, m.Types)
	assert.Equal(t, 8, m.GlobalBytes)

	var exports []string
	for _, e := range m.Exports {
		exports = append(exports, e.Name+" "+e.Signature.String())
	}
	assert.Equal(t, []string{"constants 0v_rr", "accumulate 0I_I", "maybe 0i_i", "swapped 0iII_I", "__init 0v_v"}, exports)
	assert.Equal(t, map[string]string{"purpose": "adds to the total"}, m.Exports[1].Attributes)

	require.Len(t, m.Rodata, 2)
	assert.Equal(t, []byte{1, 2, 3}, m.Rodata[0].Embedded())
	assert.Nil(t, m.Rodata[1].Embedded())
	data, err := m.Rodata[1].ReadAll()
	require.NoError(t, err)
	assert.Equal(t, largeSegment, data)
}

// holeReader fails to read the bytes from start to end.
type holeReader struct {
	io.ReaderAt
	start, end int64
}

var errHole = errors.New("a read in the hole")

func (r holeReader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < r.end && offset+int64(len(p)) > r.start {
		return 0, errHole
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func TestLoadLeavesExternalSegmentsUnread(t *testing.T) {
	// The search for the ZIP's directory reads the last KiB.
	start := int64(bytes.Index(bt.Sample, largeSegment))
	r := holeReader{bytes.NewReader(bt.Sample), start, int64(len(bt.Sample)) - 1024}
	m, err := bytecode.Load(input.File(r, int64(len(bt.Sample))))
	require.NoError(t, err)
	_, err = m.Rodata[1].ReadAll()
	assert.ErrorIs(t, err, errHole)
	assert.NotErrorIs(t, err, hal.ErrMalformed)
}

func TestTheArchivesSumsRevealDamage(t *testing.T) {
	file := bytes.Replace(bt.Sample, []byte("adds to"), []byte("adds TO"), 1)
	_, err := load(file)
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.ErrorContains(t, err, `"module.fb": malformed file: its CRC`)

	file = slices.Clone(bt.Sample)
	file[bytes.Index(file, largeSegment)+100]++
	m, err := load(file)
	require.NoError(t, err)
	_, err = m.Rodata[1].ReadAll()
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.ErrorContains(t, err, "its CRC")
}

func TestATruncatedFileIsMalformed(t *testing.T) {
	plain := bt.Module{Functions: []bt.Function{{Name: "f", Source: "return []"}}}.Bytes(t)
	for _, file := range [][]byte{bt.Failing, plain} {
		for n := range len(file) {
			_, err := load(file[:n])
			require.ErrorIs(t, err, hal.ErrMalformed, "%d of %d bytes", n, len(file))
		}
	}
}

func TestOtherFilesAreMalformed(t *testing.T) {
	_, err := load([]byte("\x7fELF, and no program at all"))
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.ErrorContains(t, err, "expected a .vmfb")

	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	_, err = w.CreateHeader(&zip.FileHeader{Name: "x.npy"})
	require.NoError(t, errors.Join(err, w.Close()))
	_, err = load(archive.Bytes())
	assert.ErrorIs(t, err, hal.ErrMalformed)
	assert.ErrorContains(t, err, "has no module.fb")
}

func TestAnotherVersionNamesTheCompilerToUse(t *testing.T) {
	for version, text := range map[uint32]string{15 << 16: "15.0", 16 << 16: "16.0", 17<<16 | 1: "17.1", 18 << 16: "18.0"} {
		_, err := load(bt.Module{BytecodeVersion: version, Functions: []bt.Function{{Source: "0xff:8"}}}.Bytes(t))
		assert.ErrorIs(t, err, hal.ErrIncompatible)
		assert.ErrorContains(t, err, "bytecode version "+text)
		assert.ErrorContains(t, err, "pip install iree-base-compiler==3.14.0")
	}
}

func TestLoadRefusesAModule(t *testing.T) {
	two := []bt.Function{{Name: "f", Source: "return []"}, {Source: "const.i64 0:64 i0; return []"}}
	edited := func(edit func(*ireefb.Program, *ireefb.Function)) []byte {
		file := bt.Module{Functions: two}.Bytes(t)
		p, first := ireefb.GetSizePrefixedRootAsProgram(file, 0), new(ireefb.Function)
		p.Functions(first, 0)
		edit(p, first)
		return file
	}
	for _, tc := range []struct {
		file     []byte
		sentinel error
		says     string
	}{
		{bt.Module{Features: 1 << 4}.Bytes(t), hal.ErrUnsupported, "features 0x10"},
		{bt.Module{Types: []string{"f16"}}.Bytes(t), hal.ErrUnsupported, `no type "f16"`},
		{bt.Module{Types: []string{"!"}}.Bytes(t), hal.ErrUnsupported, `no type ""`},
		{bt.Module{Types: slices.Repeat([]string{"i32"}, 1<<16+1)}.Bytes(t), hal.ErrOutOfRange, "types is 65537"},
		{bt.Module{Types: slices.Repeat([]string{strings.Repeat("!", 1<<16)}, 257)}.Bytes(t), hal.ErrOutOfRange, "length of a module's names"},
		{bt.Module{GlobalBytes: 1 << 31}.Bytes(t), hal.ErrOutOfRange, "size of a module's globals"},
		{bt.Module{GlobalRefs: 1 << 31}.Bytes(t), hal.ErrOutOfRange, "global refs"},
		{bt.Module{Imports: []bt.Import{{Name: "a.b", Signature: "Ci_v"}}}.Bytes(t), hal.ErrMalformed, `import "a.b"`},
		{bt.Module{Functions: []bt.Function{{Signature: "x_v"}}}.Bytes(t), hal.ErrMalformed, `function 0: malformed file: "0x_v" is no signature`},
		{bt.Module{Functions: []bt.Function{{Signature: "CiD_v"}}}.Bytes(t), hal.ErrMalformed, "function 0 is variadic"},
		{edited(func(_ *ireefb.Program, f *ireefb.Function) { f.MutateOffset(1 << 31) }), hal.ErrMalformed, "m.f ends beyond"},
		{edited(func(_ *ireefb.Program, f *ireefb.Function) { f.MutateOffset(8); f.MutateSize(16) }), hal.ErrMalformed, "overlaps"},
		{edited(func(p *ireefb.Program, _ *ireefb.Function) {
			const functionsSlot = 4 + 2*12
			table := p.Table()
			table.Bytes[table.Vector(flatbuffers.UOffsetT(table.Offset(functionsSlot)))-4]--
		}), hal.ErrMalformed, "1 functions and 2 signatures"},
		{func() []byte {
			file := bt.Module{Functions: []bt.Function{two[1], two[0]}}.Bytes(t)
			var export ireefb.Export
			ireefb.GetSizePrefixedRootAsProgram(file, 0).Exports(&export, 0)
			export.MutateFunction(2)
			return file
		}(), hal.ErrMalformed, `export "f" is function 2 of 2`},
	} {
		_, err := load(tc.file)
		assert.ErrorIs(t, err, tc.sentinel, tc.says)
		assert.ErrorContains(t, err, tc.says)
	}
}

func TestSignatures(t *testing.T) {
	imports := func(signature string) bt.Module {
		return bt.Module{Imports: []bt.Import{{Name: "a.b", Signature: signature}}}
	}
	for text, want := range map[string]bytecode.Signature{
		"v_v": {}, "_": {}, "i": {Params: "i"}, "v_rF": {Results: "rF"}, "rCiDCrIID_f": {Params: "rCiDCrIID", Results: "f"},
	} {
		assert.Equal(t, want, imports(text).Load(t).Imports[0].Signature, text)
	}
	for _, text := range []string{"x_v", "vi_v", "CD_v", "CCiDD_v", "iD_v", "i_CiD", "i_i_i"} {
		_, err := load(imports(text).Bytes(t))
		assert.ErrorIs(t, err, hal.ErrMalformed, text)
	}
}

func TestFailureMessagesAreInOrder(t *testing.T) {
	m := bt.Module{Functions: []bt.Function{
		{Source: `trace "no failure" []; fail i0 "first"; next: fail i0 "second"`},
		{Source: `fail i0 "third"`},
	}}.Load(t)
	assert.Equal(t, []string{"first", "second", "third"}, m.FailureMessages())
}

// useAll loads file, and if that succeeds reads all that Load leaves for later.
func useAll(t *testing.T, file []byte) {
	m, err := load(file)
	if err != nil {
		known := []error{hal.ErrMalformed, hal.ErrUnsupported, hal.ErrIncompatible, hal.ErrOutOfRange}
		require.True(t, slices.ContainsFunc(known, func(sentinel error) bool { return errors.Is(err, sentinel) }), err)
		return
	}
	for i, function := range m.Functions {
		require.NotEmpty(t, m.FunctionName(i))
		for _, origin := range function.Origins {
			m.Location(i, origin.Offset)
		}
	}
	for _, segment := range m.Rodata {
		if _, err := segment.ReadAll(); err != nil {
			require.ErrorContains(t, err, "CRC")
		}
	}
}

func TestAnyChangedByteIsSurvived(t *testing.T) {
	for _, sound := range plainFiles(t) {
		// What follows is the external segment.
		for i := range min(len(sound), 2048) {
			for _, change := range []byte{1, 0x80} {
				file := slices.Clone(sound)
				file[i] += change
				useAll(t, file)
			}
		}
	}
}

// plainFiles have no archive around them, so no sum refuses a change.
func plainFiles(tb testing.TB) [][]byte {
	tb.Helper()
	plain := func(file []byte) []byte { return file[bytes.Index(file, []byte("IREE"))-8:] }
	return [][]byte{plain(bt.Sample), plain(bt.Failing), locatedModule().Bytes(tb)}
}

func FuzzLoad(f *testing.F) {
	f.Add(bt.Failing)
	for _, file := range plainFiles(f) {
		f.Add(file)
	}
	f.Fuzz(useAll)
}
