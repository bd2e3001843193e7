package rig

import (
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
)

// Gate keeps a kernel running until the test opens it.
type Gate struct {
	rig   *Rig
	words []uint32
}

// Hold dispatches a kernel that runs until the gate is opened.
func (r *Rig) Hold(e command.Encoder) Gate {
	r.Helper()
	b, words := r.Pinned()
	r.OK(e.Dispatch(r.Ctx, r.Kernel("hold"), OneItem, command.Buffer(b)))
	return Gate{r, words}
}

// Await returns once the kernel is running.
func (g Gate) Await() {
	g.rig.Helper()
	require.Eventually(g.rig, func() bool { return atomic.LoadUint32(&g.words[1]) == 1 }, Patience, time.Millisecond)
}

// Open lets the kernel end.
func (g Gate) Open() { atomic.StoreUint32(&g.words[0], 1) }
