//go:build linux

package sim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// settler returns a function that makes the first GPU see what its render node has changed.
func (r *rig) settler() func() {
	b := r.alloc(page, pinned)
	return func() {
		require.NoError(r.tb, r.unmap(b.handle))
		require.NoError(r.tb, r.mapOn(0, b.handle))
	}
}

const gemAddress = 1 << 40

// gemRig is ready to run a kernel with no further map by /dev/kfd, and to change a page at gemAddress.
func gemRig(t *testing.T, lenient bool) (q *queue, change func(kfd.VAOperation)) {
	t.Helper()
	config := gpus("gfx942")
	config.Lenient = lenient
	r := newRig(t, config)
	q, handle := r.queue(0), r.gemHandle(r.alloc(page, vram))
	r.kernel(0, "put")
	return q, func(op kfd.VAOperation) {
		must(r, &kfd.GEMVAArgs{Handle: handle, Operation: op, Flags: kfd.VAReadable | kfd.VAWritable, Address: gemAddress, Size: page})
	}
}

func TestARenderNodesMapTakesEffectLate(t *testing.T) {
	q, change := gemRig(t, false)
	mapped := q.alloc(page, pinned)
	change(kfd.VAMap)
	require.NoError(t, q.mapOn(0, mapped.handle), "a buffer that is mapped already gives Linux nothing to wait for")
	q.submit(q.dispatch(safe, "put", gemAddress, 0, 1))
	assert.EqualValues(t, gemAddress, q.awaitPageFault().Address)
}

func TestARenderNodesUnmapTakesEffectLate(t *testing.T) {
	q, change := gemRig(t, false)
	settle := q.settler()
	change(kfd.VAMap)
	settle()
	change(kfd.VAUnmap)
	q.run(q.dispatch(safe, "put", gemAddress, 0, 1))
	settle()
	q.submit(q.dispatch(safe, "put", gemAddress, 0, 1))
	assert.EqualValues(t, gemAddress, q.awaitPageFault().Address)
}

func TestALenientGPUSeesChangesAtOnce(t *testing.T) {
	q, change := gemRig(t, true)
	change(kfd.VAMap)
	q.run(q.dispatch(safe, "put", gemAddress, 0, 1))
	change(kfd.VAUnmap)
	q.submit(q.dispatch(safe, "put", gemAddress, 0, 1))
	assert.EqualValues(t, gemAddress, q.awaitPageFault().Address)
}
