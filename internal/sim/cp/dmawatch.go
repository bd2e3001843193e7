package cp

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/sim/coherence"
)

// DMAWatches holds the DMA copies whose callers want to hear of what only a simulator can find.
// The zero value has none. It is safe for concurrent use.
type DMAWatches struct {
	mu      sync.Mutex
	watches map[*dmaWatch]struct{}
}

type dmaWatch struct {
	target, size uint64
	take         func(*Fault) bool
}

// Watch lasts until end is called. Meanwhile, if a copy to the size bytes at target breaks the memory
// model or finds the host out of memory, take is called before that copy ends. If it reports true, the
// engine goes on as on hardware.
func (d *DMAWatches) Watch(target, size uint64, take func(finding *Fault) bool) (end func()) {
	w := &dmaWatch{target: target, size: size, take: take}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.watches == nil {
		d.watches = make(map[*dmaWatch]struct{})
	}
	d.watches[w] = struct{}{}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.watches, w)
	}
}

func (d *DMAWatches) deliver(target uint64, finding *Fault) (delivered bool) {
	d.mu.Lock()
	watches := slices.Collect(maps.Keys(d.watches))
	d.mu.Unlock()
	for _, w := range watches {
		if target-w.target < w.size {
			delivered = w.take(finding) || delivered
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
