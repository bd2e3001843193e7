package alloc

import "sync/atomic"

// account counts the memory of one GPU, or of the host.
type account struct {
	buffers, inUse, peak atomic.Int64
	// dedicated is what the driver has given outside of pools.
	dedicated atomic.Int64
}

func (a *account) add(size int64) {
	a.buffers.Add(1)
	a.use(size)
}

func (a *account) use(size int64) {
	inUse := a.inUse.Add(size)
	for peak := a.peak.Load(); peak < inUse; peak = a.peak.Load() {
		a.peak.CompareAndSwap(peak, inUse)
	}
}

func (a *account) remove(size int64) {
	a.buffers.Add(-1)
	a.inUse.Add(-size)
}

// Usage counts the memory of one GPU, or of the host.
type Usage struct {
	Buffers, InUse, PeakInUse, Reserved int64
}

// Usage returns one entry for each GPU, and then the host's.
func (a *Allocator) Usage() []Usage {
	usage := make([]Usage, len(a.accounts))
	for i := range a.accounts {
		account := &a.accounts[i]
		pooled, _ := a.pooled(account)
		usage[i] = Usage{
			Buffers: account.buffers.Load(), InUse: account.inUse.Load(), PeakInUse: account.peak.Load(),
			Reserved: pooled + account.dedicated.Load(),
		}
	}
	return usage
}

// pooled returns the size of an account's slabs, and how much of that is idle.
func (a *Allocator) pooled(account *account) (reserved, idle int64) {
	for i := range a.heaps {
		if h := &a.heaps[i]; h.account == account {
			stats := h.pool.Stats()
			reserved += stats.Reserved
			idle += stats.Reserved - stats.Used
		}
	}
	return reserved, idle
}

// Free returns how much of a GPU's memory is free, in the driver or in the pools.
func (a *Allocator) Free(gpu int) (int64, error) {
	free, err := a.device.HAL.FreeMemory(gpu)
	_, idle := a.pooled(&a.accounts[gpu])
	return free + idle, err
}
