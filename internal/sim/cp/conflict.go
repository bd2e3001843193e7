package cp

import (
	"errors"
	"sync"

	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/isa"
)

// Conflict is a breach of the memory model, with the instructions that took part.
type Conflict struct {
	*coherence.Report
	// Site is in the packet that broke the rule, and OtherSite in the earlier one. Each is nil if it is not known.
	Site, OtherSite *isa.Site
	// OtherKernel is the address of the earlier one's descriptor.
	OtherKernel uint64
}

// Unwrap returns the report.
func (c *Conflict) Unwrap() error { return c.Report }

// recentKernels remembers the machine's latest checked dispatches, so that a conflict can name their instructions.
type recentKernels struct {
	mu    sync.Mutex
	ring  [2 * maxOverlap]recentKernel
	count int
}

type recentKernel struct {
	origin     coherence.Origin
	descriptor uint64
	locator    isa.Locator
}

func (r *recentKernels) add(k recentKernel) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ring[r.count%len(r.ring)] = k
	r.count++
}

// judge holds a finished kernel to the memory model.
func (e *aqlEngine) judge(d *dispatch) error {
	recent, locator := &e.gpu.system.recent, d.launch.Locator
	if locator != nil && locator.IsSmall() { // Another queue may find the conflict as soon as the model knows of d.
		recent.add(recentKernel{coherence.Origin{Queue: e.ring.ID, Index: d.index, Kernel: d.user.name()}, d.launch.Descriptor, *locator})
	}
	err := e.history.End(&d.order, d.user.name(), &e.footprint)
	report, ok := errors.AsType[*coherence.Report](err)
	if !ok || locator == nil {
		return err
	}
	conflict := &Conflict{Report: report, Site: locator.Site(report.Addr, report.Wrote)}
	recent.mu.Lock()
	defer recent.mu.Unlock()
	for _, k := range recent.ring {
		if k.origin == report.Other {
			conflict.OtherSite, conflict.OtherKernel = k.locator.Site(report.Addr, report.OtherWrote), k.descriptor
		}
	}
	return conflict
}
