package cuda

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoTwoQueuesShareACopyChannel(t *testing.T) {
	var e engines
	var queues [copyChannels + 2]semaphore
	for i := range queues {
		queues[i].counter = new(atomic.Uint64)
		assert.Equal(t, i < copyChannels, e.claim(signal{&queues[i], 1}))
	}
	assert.True(t, e.claim(signal{&queues[0], 2}), "a queue keeps its channel")
	queues[0].counter.Store(1)
	assert.False(t, e.claim(signal{&queues[copyChannels], 1}), "the second copy is still waiting")
	queues[0].counter.Store(2)
	assert.True(t, e.claim(signal{&queues[copyChannels], 1}))
	queues[1].closed.Store(true)
	assert.True(t, e.claim(signal{&queues[copyChannels+1], 1}))
}
