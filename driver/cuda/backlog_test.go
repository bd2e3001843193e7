package cuda

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBacklogKeepsTheContractOfSubmit(t *testing.T) {
	var b backlog
	var counter atomic.Uint64
	assert.True(t, b.admits(2*streamCapacity, &counter), "an idle queue has room for anything")
	b.add(streamCapacity/2, true)
	b.add(streamCapacity/2, false)
	assert.False(t, b.admits(1, &counter))
	assert.True(t, b.admits(0, &counter), "open work can always be signalled")
	b.add(0, true)
	assert.False(t, b.admits(0, &counter), "signals take room too")

	counter.Store(1)
	assert.True(t, b.admits(1, &counter))
	assert.False(t, b.admits(streamCapacity/2, &counter))
	assert.False(t, b.idle(&counter))
	counter.Store(2)
	assert.True(t, b.idle(&counter))

	for range maxSignals {
		b.add(0, true)
	}
	assert.False(t, b.admits(0, &counter))
}
