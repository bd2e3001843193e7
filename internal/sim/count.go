package sim

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// Ledger returns what the machine has counted since it started.
func (m *Machine) Ledger() hal.Ledger { return m.processors.Ledger.Read() }

func (m *Machine) countIoctl(req kfd.Request) {
	switch book := &m.processors.Ledger; req.Canonical() {
	case kfd.WaitEvents, kfd.SetEvent, kfd.ResetEvent:
		book.EventIoctls.Add(1)
	default:
		book.Ioctls.Add(1)
	}
}

func (m *Machine) countQueue(q *queue, change int64) {
	if book := &m.processors.Ledger; q.dma {
		book.DMAQueues.Add(change)
	} else {
		book.ComputeQueues.Add(change)
	}
}
