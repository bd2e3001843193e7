//go:build linux

package native_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/sim"
)

func TestLoadsLeaveNoQueueAndShareItsBuffers(t *testing.T) {
	machine := newMachine(t, machineOf(sim.GPU{Target: "gfx1100"}))
	rt, image := open(t, machine), codeobjecttest.Saxpy(t, "gfx1100")
	load := func() {
		if module, err := rt.Load(0, image); assert.NoError(t, err) {
			assert.NoError(t, module.Close())
		}
	}
	load()
	first := machine.Stats().Live
	assert.Zero(t, first.Queues)
	var loads sync.WaitGroup
	for range 8 {
		loads.Go(load)
	}
	loads.Wait()
	assert.Equal(t, first, machine.Stats().Live)
}
