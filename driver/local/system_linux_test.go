package local

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestAddressSpaceLimitIsAnError(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	d := newRig(t).device
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(statm), &pages)
	require.NoError(t, err)
	limit := pages*uint64(os.Getpagesize()) + 256<<20
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}))

	_, err = d.Allocate(hal.Allocation{Size: 512 << 20})
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	free, err := d.FreeMemory(0)
	require.NoError(t, err)
	assert.Equal(t, capacity(), free)
}

func TestInaccessiblePinnedMemoryFailsTheWork(t *testing.T) {
	host, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	require.NoError(t, err)
	defer func() { require.NoError(t, unix.Munmap(host)) }()
	r := newRig(t)
	b, err := r.device.(hal.HostImporter).PinHost(host, 0)
	require.NoError(t, err)

	assert.ErrorContains(t, r.run(hal.Command{Op: hal.OpFill, Target: whole(b), Pattern: 1}), "cannot be accessed")
	assert.ErrorContains(t, r.run(r.dispatch(countVisits, oneGroup, whole(b), uint32(1))), "invalid memory address")
}
