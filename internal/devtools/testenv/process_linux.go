package testenv

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// ProcessBytes returns a size that /proc/self/status has, such as VmRSS or its peak, VmHWM.
func ProcessBytes(tb testing.TB, key string) int64 {
	tb.Helper()
	status, err := os.ReadFile("/proc/self/status")
	require.NoError(tb, err)
	_, rest, _ := bytes.Cut(status, []byte("\n"+key+":"))
	return 1024 * number(tb, rest)
}

func number(tb testing.TB, text []byte) (n int64) {
	tb.Helper()
	_, err := fmt.Sscan(string(text), &n)
	require.NoError(tb, err)
	return n
}

// LimitAddressSpace lets the process map only more bytes more, as ulimit -v does. It is for [InSubprocess].
func LimitAddressSpace(tb testing.TB, more int64) {
	tb.Helper()
	if Race {
		tb.Skip("the race detector needs address space in proportion to the heap")
	}
	limit := uint64(ProcessBytes(tb, "VmSize") + more)
	require.NoError(tb, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}))
}

// LimitMappings uses up the process's mappings but for about left. It is for [InSubprocess].
func LimitMappings(tb testing.TB, left int) {
	tb.Helper()
	text, err := os.ReadFile("/proc/sys/vm/max_map_count")
	require.NoError(tb, err)
	limit := int(number(tb, text))
	if limit > 1<<20 {
		tb.Skipf("vm.max_map_count is %d, which is too many to use up", limit)
	}
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(tb, err)
	pages, page := limit-left-bytes.Count(maps, []byte("\n")), os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, pages*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(tb, err)
	for i := 0; i < pages && err == nil; i += 2 { // Neighbours that differ are mappings of their own.
		err = unix.Mprotect(memory[i*page:][:page], unix.PROT_READ)
	}
	require.NoError(tb, err)
}
