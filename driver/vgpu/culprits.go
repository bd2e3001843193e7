package vgpu

import (
	"errors"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/coherence"
)

var _ hsa.FaultLocator = (*runtime)(nil)

// causes holds the machine's account of each fault that a runtime has reported.
type causes struct {
	mu sync.Mutex
	of map[*hal.FaultError]*sim.Fault
}

func (c *causes) add(fault *hal.FaultError, cause *sim.Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.of == nil {
		c.of = make(map[*hal.FaultError]*sim.Fault)
	}
	c.of[fault] = cause
}

// Culprits implements [hsa.FaultLocator]. A conflict has two.
func (r *runtime) Culprits(fault *hal.FaultError, ring uint64) (packets []uint64, known bool) {
	r.causes.mu.Lock()
	cause := r.causes.of[fault]
	r.causes.mu.Unlock()
	q := r.machine.Queue(ring)
	if cause == nil || q == nil {
		return nil, false
	}
	if q.ID() == cause.QueueID {
		packets = append(packets, cause.Packet)
	}
	if report, ok := errors.AsType[*coherence.Report](cause); ok && report.Problem == coherence.Unordered && q.ID() == report.Other.Queue {
		packets = append(packets, report.Other.Index)
	}
	return packets, true
}
