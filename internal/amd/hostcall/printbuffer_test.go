package hostcall

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

func word(n uint32) value { return binary.LittleEndian.AppendUint32(nil, n) }

var (
	openCLEntries = []string{`1:2:4:8:%s\72 %ld\n`, "2:3:4:%d and no more"}
	hipEntries    = []string{"0:0:ab12,a: %d, \\n", `0:0:ffffffff,"Non const format string"`}
)

// drain returns what a buffer prints whose header claims used bytes.
func drain(tb testing.TB, entries []string, used int, records []byte) (printed []string, err error) {
	tb.Helper()
	formats, err := ParseFormats(entries)
	require.NoError(tb, err)
	b := make(PrintBuffer, 256)
	b.Init()
	copy(b, join(word(uint32(used)), word(256), records))
	err = b.Drain(formats, func(text []byte) { printed = append(printed, string(text)) })
	return printed, err
}

func TestRecords(t *testing.T) {
	records := join(word(1), value("ab\x00\x00"), integer(-5), word(2), word(7))
	printed, err := drain(t, openCLEntries, len(records), records)
	require.NoError(t, err)
	assert.Equal(t, []string{"ab: -5\n", "7 and no more"}, printed)

	records = join(word(20<<2|2), integer(0xab12), integer(3), word(20<<2), text("%d!"), integer(4))
	printed, err = drain(t, hipEntries, len(records), records)
	require.NoError(t, err)
	assert.Equal(t, []string{`a: 3, \n`, "4!"}, printed)
}

func TestADamagedPrintBufferIsAnError(t *testing.T) {
	for words, c := range map[string]struct {
		entries []string
		used    int
		records []byte
	}{
		"claims 249 bytes, of 248": {openCLEntries, 249, nil},
		"no format number 3":       {openCLEntries, 4, word(3)},
		"is cut short":             {openCLEntries, 12, word(1)},
		"at byte 8":                {openCLEntries, 10, word(2)},
		"claims 0 bytes":           {hipEntries, 12, word(0)},
		"claims 100 bytes":         {hipEntries, 12, word(100 << 2)},
		"the hash 0x5":             {hipEntries, 12, join(word(12<<2|2), integer(5))},
	} {
		_, err := drain(t, c.entries, c.used, c.records)
		assert.ErrorContains(t, err, words)
	}
}

func TestDamagedFormatsAreRefused(t *testing.T) {
	for _, entries := range [][]string{{""}, {"x:0:a"}, {"1:1:-4:%d"}, {"0:0:xyz,a"}, {openCLEntries[0], hipEntries[0]}} {
		_, err := ParseFormats(entries)
		assert.ErrorIs(t, err, hal.ErrMalformed, "%q", entries)
	}
}

func FuzzPrintBuffer(f *testing.F) {
	f.Add(openCLEntries[0], join(word(1), value("four"), integer(1)))
	f.Add(hipEntries[0], join(word(20<<2|2), integer(0xab12), integer(3)))
	f.Fuzz(func(t *testing.T, entry string, records []byte) {
		if _, err := ParseFormats([]string{entry}); err == nil {
			printed, _ := drain(t, []string{entry}, len(records), records)
			assert.LessOrEqual(t, len(printed), len(records)/tagBytes)
		}
	})
}
