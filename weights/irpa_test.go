package weights_test

import (
	"bytes"
	"io"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

func stored(name, data string) irpaEntry {
	return irpaEntry{kind: dataEntry, name: name, data: []byte(data)}
}

func splatOf(name, pattern string, length uint64) irpaEntry {
	return irpaEntry{kind: splatEntry, name: name, data: []byte(pattern), length: length}
}

func external(path string, offset, length uint64) irpaEntry {
	return irpaEntry{kind: externalEntry, name: "far", path: path, offset: offset, length: length}
}

func TestLinkedArchivesReadBackExactly(t *testing.T) {
	large := noise(100_001)
	erased := stored("replaced", "old")
	erased.kind = skipEntry
	dir := folder{
		"data/far.bin": []byte("0123456789"),
		"net.irpa": chain(
			irpa(stored("odd", "abc"), erased, stored("empty", ""), stored("twice", "first")),
			irpa(),
			irpa(stored("large", string(large)), stored("replaced", "new"), stored("twice", "second"), external("data/far.bin", 3, 4))),
	}.write(t)
	f := open(t, filepath.Join(dir, "net.irpa"))
	assert.Equal(t, "irpa", f.Format())
	checkFile(t, f, byteTensor("odd", []byte("abc")), byteTensor("empty", nil), byteTensor("twice", []byte("first")),
		byteTensor("large", large), byteTensor("replaced", []byte("new")), byteTensor("far", []byte("3456")))
}

func TestSplatsRepeatTheirPattern(t *testing.T) {
	var entries []irpaEntry
	var want []tensor
	for pattern, count := range map[string]int{
		"a": 7, "ab": 5, "abcd": 3, "abcdefgh": 3, "abcdabcd": 9000, "0123456789abcdef": 5000, "xyxyxyxyxyxyxyxy": 2, "none": 0,
	} {
		entries = append(entries, splatOf(pattern, pattern, uint64(count*len(pattern))))
		want = append(want, byteTensor(pattern, bytes.Repeat([]byte(pattern), count)))
	}
	f, err := openBytes(irpa(entries...))
	require.NoError(t, err)
	checkFile(t, f, want...)
	for _, info := range f.Tensors() {
		assert.Equal(t, info.Name, string(info.Splat))
	}

	r, err := f.Reader("abcdefgh")
	require.NoError(t, err)
	part, err := io.ReadAll(io.NewSectionReader(r, 5, 12))
	require.NoError(t, err)
	assert.Equal(t, "fghabcdefgha", string(part))
}

func TestASplatIsAFill(t *testing.T) {
	f, err := openBytes(irpa(splatOf("zeros", string(make([]byte, 16)), 1<<20)))
	require.NoError(t, err)
	s := newStream(t, "local")
	set, err := f.LoadAll(t.Context(), s, weights.LoadOptions{})
	require.NoError(t, err)
	one, err := f.Load(t.Context(), s, "zeros")
	require.NoError(t, err)
	require.NoError(t, s.Sync(t.Context()))
	assert.Zero(t, s.Device().MemoryStats().Host.Reserved, "nothing was staged")
	assert.NoError(t, set.Close())
	assert.NoError(t, one.Close())
}

func described(metadata string) []byte {
	return irpa(irpaEntry{kind: dataEntry, name: "a", metadata: metadata, data: noise(8)})
}

func TestAnEntryHasTheTypeThatItsMetadataStates(t *testing.T) {
	asBytes := byteTensor("a", noise(8))
	for metadata, want := range map[string]tensor{
		`PYTORCH:{"type": "Tensor", "dtype": "bfloat16", "shape": [2, 2], "dtype_desc": {"itemsize": 2}}`: {"a", "", hal.BFloat16, []int{2, 2}, noise(8)},
		`TENSORv0:{"type": "Tensor", "dtype": "int64", "shape": []}`:                                      {"a", "", hal.Int64, []int{}, noise(8)},

		`PYTORCH:{"type": "Tensor", "dtype": "unknown", "shape": [8]}`: asBytes,
		`PYTORCH:{"type": "Tensor", "dtype": "float32", "shape": [8]}`: asBytes,
		`TENSORv1:{"type": "Tensor", "dtype": "int64", "shape": []}`:   asBytes,
		string(noise(10_000)): asBytes,
	} {
		f, err := openBytes(described(metadata))
		require.NoError(t, err)
		checkHost(t, f, want)
	}
}

var (
	plainArchive = irpa(stored("a", "0123456789"))
	twoArchives  = chain(plainArchive, irpa(stored("b", "0123456789")))
	secondAt     = len(padded(bytes.Clone(plainArchive)))
)

var badArchives = map[string]refusal{
	"short header":        {plainArchive[:80], io.ErrUnexpectedEOF, "8 more are missing"},
	"short data":          {plainArchive[:len(plainArchive)-3], io.ErrUnexpectedEOF, "3 more are missing"},
	"short second":        {twoArchives[:len(twoArchives)-4], io.ErrUnexpectedEOF, "4 more are missing"},
	"no second":           {twoArchives[:secondAt], io.ErrUnexpectedEOF, "88 more are missing"},
	"link to no archive":  {patched(twoArchives, secondAt, uint8('X')), hal.ErrMalformed, `"XRPA"`},
	"cycle":               {patched(twoArchives, secondAt+nextAt, -uint64(secondAt)), hal.ErrMalformed, "links to one -"},
	"link into itself":    {patched(plainArchive, nextAt, uint64(16)), hal.ErrMalformed, "links to one 16"},
	"major version":       {patched(plainArchive, versionAt, uint16(1)), hal.ErrUnsupported, "version 1.0"},
	"minor version":       {patched(plainArchive, versionAt+2, uint16(3)), hal.ErrUnsupported, "version 0.3"},
	"header size":         {patched(plainArchive, headerSizeAt, uint64(96)), hal.ErrMalformed, "96 bytes"},
	"too many entries":    {patched(plainArchive, countAt, uint64(2)), hal.ErrMalformed, "entry 1 of 2"},
	"wrapping segment":    {patched(plainArchive, storageAt, ^uint64(4)), hal.ErrMalformed, "no file could hold"},
	"entry of no size":    {patched(plainArchive, entryAt, uint64(0)), hal.ErrMalformed, "a size of 0"},
	"entry with no body":  {patched(plainArchive, entryAt, uint64(60)), hal.ErrMalformed, "too short"},
	"entry past table":    {patched(plainArchive, entriesAt+8, uint64(70)), hal.ErrMalformed, "70 bytes of the table"},
	"new type":            {patched(plainArchive, typeAt, uint32(4)), hal.ErrUnsupported, `"a": unsupported operation: its type is 4`},
	"name past segment":   {patched(plainArchive, metadataAt+8, uint64(0)), hal.ErrMalformed, "a name"},
	"wrapping name":       {patched(plainArchive, nameAt, ^uint64(0)), hal.ErrMalformed, "a name"},
	"data past segment":   {patched(plainArchive, bodyAt, uint64(1)), hal.ErrMalformed, "storage segment of 10"},
	"no pattern":          {irpa(splatOf("a", "", 4)), hal.ErrMalformed, "pattern has 0 bytes"},
	"odd pattern":         {irpa(splatOf("a", "abc", 6)), hal.ErrMalformed, "pattern has 3 bytes"},
	"long pattern":        {irpa(splatOf("a", string(noise(32)), 64)), hal.ErrMalformed, "pattern has 32 bytes"},
	"part of a pattern":   {irpa(splatOf("a", "abcd", 6)), hal.ErrMalformed, "no whole number"},
	"missing file":        {irpa(external("gone\x1b.bin", 0, 1)), fs.ErrNotExist, `"gone\x1b.bin"`},
	"file out of folder":  {irpa(external("../w", 0, 1)), hal.ErrMalformed, "leads out"},
	"range past the file": {irpa(external("w", 0, 1000)), io.ErrUnexpectedEOF, `its file "w"`},
}

func TestDamagedArchivesAreRefused(t *testing.T) { checkRefusals(t, badArchives) }
