package isa

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/access"
)

// The scheduler's thresholds, counted in instructions.
const (
	// quantum is how long a wave runs before the others get their turn.
	quantum = 1024
	// pollingQuantum replaces it while a workgroup polls memory. Hundreds of workgroups
	// may each be waiting for another, and long turns would delay the one that can go on.
	pollingQuantum = 32
	// parallelAfter is how long a worker runs before it starts another, on another core.
	parallelAfter = 512
	// stalledAfter is how long a workgroup may poll without changing memory. Then it is
	// probably waiting for a workgroup that has not started, so another worker is added.
	stalledAfter = 1 << 14
)

// maxResident is the most workers that a dispatch gets in that way, and so the most
// workgroups that can wait for each other.
const maxResident = 512

// worker runs workgroups one after another, on one goroutine.
type worker struct {
	*dispatch
	addressSpace
	workspace

	waves        []*wave // of the current workgroup
	allWaves     []*wave // all that were ever allocated, for reuse
	barrier      barrier
	groupID      [3]uint32
	groupSize    [3]uint32
	firstSlot    uint64 // the address of the first wave's scratch
	holdsScratch bool

	executed int           // instructions; counting stops at parallelAfter
	polled   bool          // a read bypassed the caches, in this round of turns
	changed  bool          // a write or an atomic changed memory, in this round of turns
	acquired access.Scope  // the widest that the workgroup has acquired at
	fence    atomic.Uint32 // its value is unused: updating it is a memory barrier on the host
	recorder recorder

	bounce   [2]uint64 // one lane's value, on its way to or from memory
	lds      []byte
	ldsWords []uint64 // the memory of lds
}

// pool reuses values, as a worker and its waves are far too large to make for each dispatch.
type pool[T any] struct{ pool sync.Pool }

func (p *pool[T]) Get() *T {
	if x, ok := p.pool.Get().(*T); ok {
		return x
	}
	return new(T)
}

func (p *pool[T]) Put(x *T) { p.pool.Put(x) }

var (
	dispatches pool[dispatch]
	workers    pool[worker]
)

func (d *dispatch) newWorker() *worker {
	k := workers.Get()
	k.dispatch, k.memory, k.executed, k.acquired = d, d.launch.Memory, 0, access.ScopeCached
	k.groupSize = [3]uint32{}
	d.workers.Add(1)
	return k
}

// retire hands in the worker's scratch and its recorded accesses, and returns it to the pool.
func (k *worker) retire() {
	if k.holdsScratch {
		k.processor.slots.release(k.firstSlot)
	}
	if k.launch.Footprint != nil {
		k.mu.Lock()
		k.recorded.take(&k.recorder)
		k.mu.Unlock()
	}
	k.workers.Add(-1)
	k.dispatch, k.addressSpace, k.holdsScratch = nil, addressSpace{}, false
	workers.Put(k)
}

// work runs workgroups until none is left or the dispatch stops.
func (k *worker) work() {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *Fault:
			k.stop(failure)
		default:
			panic(failure)
		}
	}()
	for {
		k.noteCancellation()
		if k.stopped.Load() {
			return
		}
		index := k.nextGroup.Add(1) - 1
		if index >= k.groupCount {
			return
		}
		k.startGroup(index)
		k.runGroup()
	}
}

// runGroup lets the waves take turns, so that they can wait for each other.
func (k *worker) runGroup() {
	polling, turn := 0, quantum // polling counts instructions since memory last changed
	for {
		var count [ended + 1]int
		executed := 0
		for _, w := range k.waves {
			executed += w.run(turn)
			count[w.state]++
		}
		k.countInstructions(executed)
		if count[ended] == len(k.waves) {
			return
		}
		k.noteCancellation()
		if k.stopped.Load() {
			return
		}
		k.wake(count[atBarrier]+count[ended] == len(k.waves))
		turn = quantum
		if k.changed {
			polling = 0
		} else if k.polled || count[sleeping] != 0 {
			polling, turn = polling+executed, pollingQuantum
			runtime.Gosched()
		}
		k.polled, k.changed = false, false
		if polling >= stalledAfter {
			polling = 0
			k.addWorker(maxResident)
		}
	}
}

// wake lets the waves go on that sleep, or whose barrier is complete. If all wait at the
// barrier and none can pass it, hardware would hang, and the dispatch fails.
func (k *worker) wake(allWait bool) {
	var stuck *wave
	for _, w := range k.waves {
		switch {
		case w.state == sleeping, w.state == atBarrier && k.barrier.pass(w.index):
			w.state, allWait = running, false
		case w.state == atBarrier:
			stuck = w
		}
	}
	if allWait {
		stuck.failIllegal(errDeadlock)
	}
}

// countInstructions adds a worker when this one has run for long enough, once.
func (k *worker) countInstructions(executed int) {
	if k.executed >= parallelAfter {
		return
	}
	k.executed += executed
	if k.executed >= parallelAfter {
		k.addWorker(runtime.GOMAXPROCS(0))
	}
}

// addWorker starts another worker, unless there are already limit of them, or there
// is no workgroup or no scratch left for it.
func (d *dispatch) addWorker(limit int) {
	if d.nextGroup.Load() >= d.groupCount || int(d.workers.Load()) >= limit {
		return
	}
	k := d.newWorker()
	busy := d.takeScratch(k)
	if busy != nil {
		k.retire()
		return
	}
	d.extraWorkers.Go(func() {
		k.work()
		k.retire()
	})
}
