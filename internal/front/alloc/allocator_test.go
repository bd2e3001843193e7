package alloc_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
)

func TestRunningOutEmptiesTheCacheAndThenWaitsForPendingFrees(t *testing.T) {
	r := newRig(t, fakedriver.Config{Memory: 8 * mebibyte, Pooled: true})
	defer r.close()
	require.NoError(t, r.allocate(1).Close())
	all := r.allocate(8 * mebibyte)
	r.use(1, all)

	_, err := r.Allocate(r.ctx, hal.Allocation{Size: mebibyte}, "", core.Owned)
	assert.Equal(t, &hal.OutOfMemoryError{Requested: mebibyte, InUse: 8 * mebibyte, Total: 8 * mebibyte}, err)
	assert.Zero(t, r.waits, "no free was pending")

	require.NoError(t, all.Close())
	waiting := r.declare(mebibyte, nil)
	freed, err := waiting.Prepare(1)
	require.NoError(t, err)
	assert.Equal(t, 1, r.waits)
	r.step(1)
	require.NoError(t, freed.Wait(r.ctx))
	assert.True(t, r.prepare(1, waiting))
}

func TestRunningOutWaitsForNoFreeThatCouldNotHelp(t *testing.T) {
	r := newRig(t, fakedriver.Config{GPUs: 2, Memory: 16 * mebibyte})
	defer r.close()
	r.allocate(12 * mebibyte)
	for _, useless := range []hal.Allocation{{Size: 100}, {Size: 16 * mebibyte, GPU: 1}, {Size: 16 * mebibyte, Type: hal.HostPinned}} {
		m, err := r.Allocate(r.ctx, useless, "", core.Owned)
		require.NoError(t, err)
		r.use(1, m)
		require.NoError(t, m.Close())
	}
	_, err := r.declare(8*mebibyte, nil).Prepare(1)
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
}

func TestUsageCountsMemoryUntilItsWorkEnds(t *testing.T) {
	r := newRig(t, fakedriver.Config{})
	defer r.close()
	_, err := r.Allocate(r.ctx, hal.Allocation{Size: 64, Type: hal.HostPinned}, "staging", core.Internal)
	require.NoError(t, err)
	used := r.allocate(100)
	r.allocate(20)
	r.use(1, used)
	require.NoError(t, used.Close())
	assert.Equal(t, []alloc.Usage{{Buffers: 2, InUse: 120, PeakInUse: 120, Reserved: 120}, {Reserved: 64}}, r.Usage())
	r.step(1)
	assert.Equal(t, alloc.Usage{Buffers: 1, InUse: 20, PeakInUse: 120, Reserved: 20}, r.Usage()[0])
}

func TestShareableMemoryIsNeverPooled(t *testing.T) {
	r := newRig(t, fakedriver.Config{Pooled: true})
	defer r.close()
	m, err := r.Allocate(r.ctx, hal.Allocation{Size: 100, Flags: hal.Shareable}, "", core.Owned)
	require.NoError(t, err)
	assert.EqualValues(t, 100, m.Base.Buffer.Size())
	require.NoError(t, m.Close())
	assert.Zero(t, r.fake.OpenBuffers())
}

func TestAnImportOfOurOwnMemoryKeepsItAlive(t *testing.T) {
	r := newRig(t, fakedriver.Config{})
	defer r.close()
	own, released := r.allocate(100), make(chan struct{})
	adopt := func(length int64) (*alloc.Import, error) {
		m, err := r.StartImport("")
		require.NoError(t, err)
		return m, m.Finish(m.Adopt(own.Base.Address+40, length), func() { close(released) })
	}
	_, err := adopt(61)
	require.ErrorIs(t, err, hal.ErrOutOfRange)
	imported, err := adopt(60)
	require.NoError(t, err)
	assert.Equal(t, own.Whole.Part(40, 60).Range(), imported.Base)

	require.NoError(t, own.Close())
	assert.Equal(t, 1, r.fake.OpenBuffers())
	require.NoError(t, imported.Close())
	<-released
	assert.Zero(t, r.fake.OpenBuffers())
}
