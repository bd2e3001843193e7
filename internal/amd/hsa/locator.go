package hsa

import "github.com/gohal/gohal/hal"

// FaultLocator is a [Runtime] that can know more of a fault than Linux tells a process.
type FaultLocator interface {
	// Culprits returns the indices of the packets that caused a fault which the runtime has reported,
	// of the queue whose ring is at an address. There are none if another queue caused it.
	Culprits(fault *hal.FaultError, ring uint64) (packets []uint64, known bool)
}
