package cp

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/sim/coherence"
)

// DMAWatches holds the DMA copies whose callers want to hear of what only a simulator can find.
// The zero value has none. It is safe for concurrent use.
type DMAWatches struct {
	mu      sync.Mutex
	watches []*dmaWatch
}

type dmaWatch struct {
	target, size uint64
	finding      *Fault
}

// Watch lasts until end is called. Meanwhile, if a copy to the size bytes at target breaks the memory
// model or finds the host out of memory, its queue goes on as on hardware, and end returns the finding.
func (d *DMAWatches) Watch(target, size uint64) (end func() *Fault) {
	w := &dmaWatch{target: target, size: size}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.watches = append(d.watches, w)
	return func() *Fault {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.watches = slices.DeleteFunc(d.watches, func(other *dmaWatch) bool { return other == w })
		return w.finding
	}
}

func (d *DMAWatches) deliver(target uint64, finding *Fault) (delivered bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.watches {
		if target-w.target < w.size {
			w.finding, delivered = cmp.Or(w.finding, finding), true
		}
	}
	return delivered
}

// tellWatcher returns the error of command c, unless that is a finding which a watch takes.
func (e *sdmaEngine) tellWatcher(c *sdmaCommand, err error) error {
	_, isReport := errors.AsType[*coherence.Report](err)
	if uint16(c[0]) != sdmaCopy || !isReport && !errors.Is(err, hal.ErrOutOfMemory) {
		return err
	}
	if e.gpu.system.DMAWatches.deliver(c.pair(5), &Fault{GPUID: e.gpu.ID, QueueID: e.ring.ID, Packet: e.next, Err: err}) {
		return nil
	}
	return err
}
