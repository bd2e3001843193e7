package hsa

// RelayedQueue is a [Queue] that the GPU may not read itself.
type RelayedQueue interface {
	Queue
	// Relayed reports whether software passes the packets on to the GPU, as under a profiler
	// and under WSL. Such software stops at an invalid packet until the next doorbell, and may
	// hold back the packets before it unless the last of them has a completion signal.
	Relayed() bool
}
