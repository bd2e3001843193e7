//go:build linux

package sim_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// The errors are those of Linux's pqm_set_gws.
func TestOneQueueOfAGPUHasTheGWS(t *testing.T) {
	r := newRig(t, gpus("gfx90a", "gfx90a"))
	first, second, elsewhere := r.queue(0), r.queue(0), r.queue(1)
	alloc := func(q *queue, count uint32) error {
		return try(r, &kfd.AllocQueueGWSArgs{QueueID: q.args.QueueID, Count: count})
	}
	assert.ErrorIs(t, alloc(first, 0), syscall.EINVAL)
	assert.NoError(t, alloc(first, 1))
	assert.ErrorIs(t, alloc(second, 1), syscall.EBUSY)
	assert.NoError(t, alloc(elsewhere, 1))
	assert.NoError(t, alloc(first, 0))
	assert.NoError(t, alloc(second, 1))
}
