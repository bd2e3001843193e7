package rocr_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

// A process can have 2000 C function pointers that lead to Go, and none is ever freed.
func TestCallbacksDoNotRunOut(t *testing.T) {
	rounds := 3000
	if testenv.Race { // The detector is slow, and a race shows in far fewer.
		rounds = 100
	}
	t.Run("enumerations", func(t *testing.T) {
		on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) {
			rt := r.open(t)
			for range rounds {
				n, err := rocr.ListAgentsAndPools(rt)
				require.NoError(t, err)
				require.Equal(t, 1, n)
			}
		})
	})
	t.Run("queue errors", func(t *testing.T) {
		// The smallest chip has the cheapest queues.
		on(t, testenv.ROCr6, sim.Config{GPUs: []sim.GPU{{Target: "gfx1036", APU: true}}}, func(t *testing.T, r rig) {
			rt, heard := r.open(t), make(chan int, rounds)
			for round := range rounds {
				q, err := rt.NewQueue(hsa.QueueConfig{Packets: 64, OnError: func(*hal.FaultError) { heard <- round }})
				require.NoError(t, err)
				const noSuchType = 0x7f
				q.Descriptor().SetWriteIndex(1)
				q.Ring()[0].Publish(aql.NewHeader(noSuchType, 0))
				q.Doorbell(0)
				select {
				case by := <-heard:
					require.Equal(t, round, by, "another queue's callback was called")
				case <-time.After(20 * time.Second):
					t.Fatalf("the callback of queue %d was not called", round)
				}
				require.NoError(t, q.Close())
			}
		})
	})
}
