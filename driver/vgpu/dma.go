package vgpu

import (
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/cp"
)

// dmaWatcher makes a finding on a DMA copy a fault of the device that asked for the copy. Through the
// kernel's interface it could only be a memory fault, after which ROCr runs nothing more in the process.
type dmaWatcher struct {
	mu sync.Mutex
	// ends holds what ends the watch of the latest copy that was given each signal.
	ends map[hsa.Signal]func()
	// queues holds the device's. A finding stops them, so that no work after the copy succeeds.
	queues []*cp.Queue
}

func (r *runtime) CopyDMA(c hsa.Copy) error {
	r.dma.watch(r, c)
	return r.Runtime.CopyDMA(c)
}

func (r *runtime) Close() error {
	for _, end := range r.dma.ends {
		end()
	}
	return r.Runtime.Close()
}

func (w *dmaWatcher) watch(r *runtime, c hsa.Copy) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ends == nil {
		w.ends = make(map[hsa.Signal]func())
	}
	if end := w.ends[c.Done]; end != nil {
		end()
	}
	before := c.Done.Cell().Load()
	w.ends[c.Done] = r.machine.WatchDMA(c.Target, uint64(c.Size), func(finding *sim.Fault) bool {
		unfinished := c.Done.Cell().Load() == before
		if unfinished {
			w.stopQueues()
			c.OnError(r.complete(&hal.FaultError{}, finding))
		}
		return unfinished
	})
}

func (w *dmaWatcher) addQueue(q *cp.Queue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queues = append(slices.DeleteFunc(w.queues, (*cp.Queue).Stopped), q)
}

func (w *dmaWatcher) stopQueues() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, q := range w.queues {
		q.Stop()
	}
}
