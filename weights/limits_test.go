package weights_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/weights"
)

// members returns n members of a JSON object. The format gets each one's number.
func members(n int, format string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(all, ",")
}

func TestEachLimitIsReachedAndNotPassed(t *testing.T) {
	one := func(file []byte) folder { return folder{"w": file} }
	for name, c := range map[string]struct {
		limit int
		long  bool
		build func(n int) folder
	}{
		"name":               {4096, false, func(n int) folder { return one(safetensors(byteTensor(strings.Repeat("x", n), nil))) }},
		"name in an archive": {4096, false, func(n int) folder { return one(irpa(stored(strings.Repeat("x", n), ""))) }},
		"rank": {64, false, func(n int) folder {
			return one(safetensors(tensor{"a", "U8", hal.Uint8, slices.Repeat([]int{1}, n), noise(1)}))
		}},
		"metadata keys": {1 << 16, false, func(n int) folder {
			return one(withHeader(`{"__metadata__":{`+members(n, `"%d":""`)+`}}`, nil))
		}},
		"archives": {1 << 16, false, func(n int) folder { return one(chain(slices.Repeat([][]byte{irpa()}, n)...)) }},
		"all tensors' bytes": {1 << 50, false, func(n int) folder {
			return one(irpa(splatOf("a", "a", 1<<49), splatOf("b", "b", uint64(n-1<<49))))
		}},
		"files": {4096, false, func(n int) folder {
			files := one([]byte(`{"weight_map":{` + members(n-1, `"%[1]d":"%[1]d"`) + `}}`))
			for i := range n - 1 {
				files[fmt.Sprint(i)] = safetensors(byteTensor(fmt.Sprint(i), nil))
			}
			return files
		}},
		"tensors": {1 << 20, true, func(n int) folder {
			return one(withHeader("{"+members(n, `"%d":{"dtype":"U8","shape":[0],"data_offsets":[0,0]}`)+"}", nil))
		}},
		"header": {100_000_000, true, func(n int) folder { return one(withHeader("{}"+strings.Repeat(" ", n-2), nil)) }},
		"index":  {100_000_000, true, func(n int) folder { return one([]byte(`{"weight_map":{}}` + strings.Repeat(" ", n-17))) }},
	} {
		t.Run(name, func(t *testing.T) {
			if c.long {
				testenv.RequireFull(t)
			}
			_, err := weights.OpenFS(c.build(c.limit).fs(), "w")
			require.NoError(t, err)
			_, err = weights.OpenFS(c.build(c.limit+1).fs(), "w")
			assert.ErrorIs(t, err, hal.ErrOutOfRange)
			assert.ErrorContains(t, err, fmt.Sprint("over the limit of ", c.limit))
		})
	}
}

func TestASmallFileCannotClaimMuch(t *testing.T) {
	checkRefusals(t, map[string]refusal{
		"header":  {patched(safetensors(tensorA), 0, uint64(1<<39)), hal.ErrOutOfRange, "the size of the header"},
		"length":  {patched(safetensors(tensorA), 0, ^uint64(0)), hal.ErrOutOfRange, "the size of the header"},
		"entries": {patched(plainArchive, countAt, ^uint64(0)), hal.ErrOutOfRange, "the number of tensors"},
		"splat":   {irpa(splatOf("a", "a", 1<<63)), hal.ErrOutOfRange, "the size of a splat"},
	})
}

func TestEntriesThatShareTheirTextAreChargedForIt(t *testing.T) {
	const count, entryBytes, nameBytes = 70_000, 80, 4096
	file := irpa(append(make([]irpaEntry, count), stored(strings.Repeat("x", nameBytes), ""))...)
	for at := 0; at < count*entryBytes; at += entryBytes {
		file[at+typeAt] = dataEntry
		copy(file[at+nameAt:], words(nil, 0, nameBytes))
	}
	_, err := openBytes(file)
	assert.ErrorIs(t, err, hal.ErrOutOfRange)
	assert.ErrorContains(t, err, "the size of all headers")
}
