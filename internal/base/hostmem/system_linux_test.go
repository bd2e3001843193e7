package hostmem

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestAvailable(t *testing.T) {
	const group = "sys/fs/cgroup/"
	for want, files := range map[uint64]map[string]string{
		900 << 10: {"proc/self/cgroup": "0::/\n", group + "memory.max": "max\n"},
		1000:      {"proc/self/cgroup": "0::/hidden\n", group + "memory.max": "1000\n"},
		2000:      {"proc/self/cgroup": "0::/a/b\n", group + "a/memory.max": "2000\n", group + "a/b/memory.max": "9000\n"},
		0:         {"proc/self/cgroup": "0::/\n", group + "memory.max": "1000\n", group + "memory.current": "1001\n"},
		1230: {
			"proc/self/cgroup": "0::/\n", group + "memory.max": "5000\n", group + "memory.current": "4000\n",
			group + "memory.stat": "anon 3000\nfile 900\nshmem 670\ninactive_file 200\nactive_file 30\n",
		},
		2500: {
			"proc/self/cgroup":                       "5:cpu,cpuacct:/\n4:memory:/a\n",
			group + "memory/a/memory.limit_in_bytes": "3000\n", group + "memory/a/memory.usage_in_bytes": "1000\n",
			group + "memory/a/memory.stat": "active_file 1\ntotal_inactive_file 400\ntotal_active_file 100\n",
		},
		// Of a heap of 64 KiB, 40 have yet to be written.
		860 << 10: {"proc/self/status": "VmRSS:\t      99 kB\nRssAnon:\t      20 kB\nVmSwap:\t       4 kB\n"},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemFree:   5 kB\nMemAvailable:   800 kB\nSwapFree:   100 kB\n")}}
		for path, text := range files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, want, available(root, findGroups(root), 64<<10))
	}
}

// A slice that nobody has written yet is invisible to the system, which would grant the same memory again.
func TestUntouchedSlicesCount(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector touches the shadow of each slice")
	}
	if !testenv.InSubprocess(t) {
		return
	}
	size := int64(availableMemory() / 3 * 2)
	first, err := Make[byte](min(size, Total()/3*2))
	require.NoError(t, err)
	assert.ErrorIs(t, Check(size), hal.ErrOutOfMemory)
	runtime.KeepAlive(first)
	assert.NoError(t, Check(size), "garbage is collected first")
}

func fillAddressSpace(t *testing.T, size int) (all [][]byte) {
	t.Helper()
	for {
		data, err := Make[byte](size)
		if err != nil {
			require.ErrorIs(t, err, hal.ErrOutOfMemory)
			require.ErrorContains(t, err, "ulimit -v")
			return all
		}
		all = append(all, data)
	}
}

func TestHolesInTheHeapAreUsedOnlyIfTheyFit(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	const block = 16 << 20
	testenv.LimitAddressSpace(t, 768<<20)
	all := fillAddressSpace(t, block)
	require.Greater(t, len(all), 20)

	for i := 0; i < len(all); i += 2 {
		all[i] = nil
	}
	_, err := Make[byte](9 * block)
	assert.ErrorIs(t, err, hal.ErrOutOfMemory, "there is that much, but not in one piece")
	_, err = Make[byte](block / 2)
	assert.NoError(t, err)

	clear(all)
	_, err = Make[byte](9 * block)
	assert.NoError(t, err)
}

func TestRandomRequestsUnderALimitNeverAbort(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	testenv.LimitAddressSpace(t, 512<<20)
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	var live [][]byte
	for range 60 {
		if data, err := Make[byte](int(math.Exp2(20 + 7*random.Float64()))); err == nil {
			live = append(live, data)
		} else if refused++; len(live) > 0 {
			i := random.IntN(len(live))
			live = slices.Delete(live, i, i+1)
		}
	}
	assert.Positive(t, refused)
	assert.NotEmpty(t, live)
}

func TestTheApplicationRunsOutOfMappingsFirst(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	testenv.LimitMappings(t, 3000)
	err := CheckMapping(0)
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	assert.ErrorContains(t, err, "vm.max_map_count")
	assert.NoError(t, CheckRuntimeMapping(0))
	assert.ErrorContains(t, CheckRuntimeMapping(math.MaxUint64), "address space")
}
