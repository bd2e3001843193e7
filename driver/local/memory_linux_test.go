package local

import (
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
	testenv.LimitAddressSpace(t, 256<<20)

	_, err := d.Allocate(hal.Allocation{Size: 512 << 20})
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	free, err := d.FreeMemory(0)
	require.NoError(t, err)
	assert.Equal(t, capacity(), free)
}

func TestFreedMemoryIsAllocatedAgainUnderAnAddressSpaceLimit(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	d := newRig(t).device
	testenv.LimitAddressSpace(t, 640<<20)
	fill := func(size int64) (total int64) {
		for {
			b, err := d.Allocate(hal.Allocation{Size: size})
			if err != nil {
				require.ErrorIs(t, err, hal.ErrOutOfMemory)
				return total
			}
			defer func() { require.NoError(t, b.Close()) }()
			total += size
		}
	}
	first := fill(32 << 20)
	require.Positive(t, first)
	assert.GreaterOrEqual(t, fill(32<<20), first-32<<20)
	assert.Positive(t, fill(first/2))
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
