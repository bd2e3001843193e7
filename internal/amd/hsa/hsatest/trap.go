package hsatest

import "github.com/gohal/gohal/hal"

// Trap returns a check that makes a kernel trap, and waits to hear of it.
func Trap() Case {
	return Case{"ATrap", queueError(hal.FaultTrap, func(q *queue) { q.dispatch("trap", 0, 0, 0) })}
}
