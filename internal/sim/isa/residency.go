package isa

import (
	"cmp"

	"github.com/gohal/gohal/internal/amd/codeobject"
)

// residencyLimit returns how many of the dispatch's workgroups the GPU holds at once.
func (d *dispatch) residencyLimit() uint64 {
	if d.groupCount <= 1 {
		return 1
	}
	l, p, c := &d.launch, &d.program, &d.processor.chip
	units := l.ComputeUnits
	if units == 0 {
		units = cmp.Or(c.Board, c.SmallBoard()).ComputeUnits
	}
	kernel := codeobject.Kernel{Resources: p.allocation, WavefrontSize: uint32(p.lanes)}
	o := kernel.Occupancy(*c, uint32(l.Workgroup[0])*uint32(l.Workgroup[1])*uint32(l.Workgroup[2]), l.GroupSegmentSize)
	limit := uint64(o.Groups) * uint64(int(units)/o.ComputeUnits)
	if d.slotSize != 0 {
		limit = min(limit, uint64(l.Scratch.Waves/p.wavesPerGroup(l)))
	}
	return max(limit, 1)
}

// occupy finds the current workgroup a place on the compute units and scratch for its waves,
// unless it has them. Other dispatches may hold the scratch. It waits for that if it has nothing else to run.
func (k *worker) occupy() bool {
	for !k.resident {
		if k.allStarted() || k.stopped.Load() || !k.takePlace() {
			return false
		}
		busy := k.takeScratch()
		if k.resident = busy == nil; k.resident {
			break
		}
		k.residents.Add(-1)
		if len(k.parked) != 0 {
			return false
		}
		select {
		case <-busy:
		case <-k.cancelled:
			k.stop(nil)
		}
	}
	return true
}

// vacate gives back what occupy took.
func (k *worker) vacate() {
	if !k.resident {
		return
	}
	if k.slotSize != 0 {
		k.processor.slots.release(k.firstSlot)
	}
	k.resident = false
	k.residents.Add(-1)
}

func (d *dispatch) allStarted() bool { return d.nextGroup.Load() >= d.groupCount }

func (d *dispatch) takePlace() bool {
	for {
		n := d.residents.Load()
		if uint64(n) >= d.maxResident {
			return false
		}
		if d.residents.CompareAndSwap(n, n+1) {
			return true
		}
	}
}

// takeScratch reserves scratch for the current workgroup, and returns nil. If there
// is no room, it returns a channel that is closed when it is worth trying again.
func (k *worker) takeScratch() (busy <-chan struct{}) {
	if k.slotSize == 0 {
		k.firstSlot = k.launch.Scratch.Base
		return nil
	}
	size := k.slotSize * uint64(k.program.wavesPerGroup(&k.launch))
	k.firstSlot, busy = k.processor.slots.take(&k.launch.Scratch, size)
	return busy
}
