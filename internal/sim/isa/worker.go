package isa

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/internal/sim/access"
)

// Scheduling, in instructions.
const (
	// quantum is how long a wave runs before the others get their turn.
	quantum = 1024
	// glance takes its place while a workgroup polls memory: of hundreds that wait in a chain, only one can go on.
	glance = 32
	// worthSharing is the work after which a dispatch spreads to another core.
	worthSharing = 512
	// stalled is how long a workgroup polls memory, changing nothing, before it is
	// taken to wait for one that has not started.
	stalled = 1 << 14
)

// maxResident is how many workgroups of a dispatch may wait for each other.
const maxResident = 512

// worker runs workgroups one after another, on one goroutine.
type worker struct {
	*dispatch
	addressSpace
	workspace

	waves        []*wave // of the current workgroup
	allWaves     []*wave
	groupID      [3]uint32
	groupSize    [3]uint32
	firstSlot    uint64
	holdsScratch bool

	executed int  // instructions, up to worthSharing
	polled   bool // in this round of turns, a read bypassed the caches
	changed  bool // and shared memory was changed
	acquired access.Scope
	fence    atomic.Uint32 // changed only to order the host's own accesses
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
	d.workers.Add(1)
	return k
}

func (k *worker) retire() {
	if k.holdsScratch {
		k.processor.slots.release(k.firstSlot)
	}
	if footprint := k.launch.Footprint; footprint != nil {
		k.mu.Lock()
		footprint.Accesses = k.recorder.drain(footprint.Accesses)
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
	polling, turn := 0, quantum
	for {
		var count [ended + 1]int
		executed := 0
		for _, w := range k.waves {
			executed += w.run(turn)
			count[w.state]++
		}
		k.account(executed)
		if count[ended] == len(k.waves) {
			return
		}
		k.noteCancellation()
		if k.stopped.Load() {
			return
		}
		arrived := count[atBarrier]+count[ended] == len(k.waves)
		for _, w := range k.waves {
			if w.state == sleeping || w.state == atBarrier && arrived {
				w.state = running
			}
		}
		turn = quantum
		if k.changed {
			polling = 0
		} else if k.polled || count[sleeping] != 0 {
			polling, turn = polling+executed, glance
			runtime.Gosched()
		}
		k.polled, k.changed = false, false
		if polling >= stalled {
			polling = 0
			k.recruit(maxResident)
		}
	}
}

func (k *worker) account(executed int) {
	if k.executed >= worthSharing {
		return
	}
	k.executed += executed
	if k.executed >= worthSharing {
		k.recruit(runtime.GOMAXPROCS(0))
	}
}

// recruit starts another worker, if there are workgroups and scratch for it.
func (d *dispatch) recruit(limit int) {
	if d.nextGroup.Load() >= d.groupCount || int(d.workers.Load()) >= limit {
		return
	}
	k := d.newWorker()
	busy := d.takeScratch(k)
	if busy != nil {
		k.retire()
		return
	}
	d.helpers.Go(func() {
		k.work()
		k.retire()
	})
}
