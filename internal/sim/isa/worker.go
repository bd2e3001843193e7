package isa

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/internal/sim/isa/alu/avx2"
)

// The scheduler's thresholds, counted in instructions.
const (
	// quantum is how long a wave runs before the others get their turn.
	quantum = 1024
	// pollingQuantum replaces it while a workgroup polls memory. Thousands of workgroups
	// may each be waiting for another, and long turns would delay the one that can go on.
	pollingQuantum = 32
	// parallelAfter is how long a worker runs before it starts another, on another core.
	parallelAfter = 512
	// timeSlice is how long a workgroup runs before it is parked, in case it waits in a way that does not show.
	timeSlice = 1 << 20
)

// pollingRounds is how many rounds of turns a workgroup may poll without changing memory, before it is parked.
const pollingRounds = 2

// worker runs workgroups on one goroutine: each to its end, unless it has to wait.
type worker struct {
	*dispatch
	*workgroup // the current one
	addressSpace
	workspace

	parked        []*workgroup  // resident, and waiting for their next turn
	registerFiles []*avx2.State // for the waves of the current workgroup
	idleSince     time.Time     // when its workgroups stopped getting on, or zero
	recentPolls   [1 << recentPollBits]uint64

	executed  int           // instructions; counting stops at parallelAfter
	polled    bool          // a wave polled memory or slept, in this round of turns
	changed   bool          // a write or an atomic changed memory, in this round of turns
	readClock bool          // a wave has read a clock
	advanced  bool          // a workgroup has done more than poll, in this pass
	fence     atomic.Uint32 // its value is unused: updating it is a memory barrier on the host
	recorder  recorder

	bounce [2]uint64 // one lane's value, on its way to or from memory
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
	k.dispatch, k.workgroup, k.memory, k.executed, k.idleSince = d, newWorkgroup(), d.launch.Memory, 0, time.Time{}
	d.workers.Add(1)
	return k
}

// retire hands in the worker's workgroups and its recorded accesses, and returns it to the pool.
func (k *worker) retire() {
	for len(k.parked) != 0 { // the dispatch was stopped
		k.resume()
	}
	k.vacate()
	workgroups.Put(k.workgroup)
	if k.workers.Load() > 1 {
		k.voidStall()
	}
	if k.launch.Footprint != nil {
		k.mu.Lock()
		k.recorded.take(&k.recorder)
		k.mu.Unlock()
	}
	k.workers.Add(-1)
	k.dispatch, k.workgroup, k.parked, k.addressSpace = nil, nil, nil, addressSpace{}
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
	if s := k.launch.Shootdown; s != nil {
		s.Enter()
		defer s.Leave()
	}
	for k.goesOn() {
		if len(k.parked) != 0 {
			k.runPass()
		} else if !k.runNext() {
			return
		}
	}
}

func (k *worker) goesOn() bool {
	if s := k.launch.Shootdown; s != nil && s.Yield() {
		clear(k.windows[:])
	}
	k.noteCancellation()
	return !k.stopped.Load()
}

// runNext starts another workgroup, if one is left and the GPU has room for it.
func (k *worker) runNext() bool {
	if !k.occupy() {
		return false
	}
	place := k.nextGroup.Add(1) - 1
	if place >= k.groupCount {
		k.vacate()
		return false
	}
	k.advanced = true
	k.startGroup(k.groupAt(place))
	k.runGroup()
	k.setAside()
	return true
}

// runPass gives each parked workgroup a turn, and then starts more. If none has ended, they
// probably wait for some that have not started, and their number doubles.
func (k *worker) runPass() {
	k.advanced = false
	waiting := len(k.parked)
	for i := 0; i < waiting && k.goesOn(); i++ {
		k.resume()
		k.runGroup()
		k.setAside()
	}
	more := choose(len(k.parked) < waiting, 1, waiting)
	for more > 0 && k.goesOn() && k.runNext() {
		more--
	}
	if k.advanced {
		k.noteProgress()
	} else if k.goesOn() {
		k.idle()
	}
}

// setAside parks the current workgroup, unless it has ended.
func (k *worker) setAside() {
	if k.finished {
		k.advanced = true
	} else {
		k.park()
	}
}

// runGroup runs the current workgroup until it ends, seems to wait, or has had its time.
func (k *worker) runGroup() {
	polling := 0                                              // rounds, since memory last changed
	turn := choose(k.waves[0].fresh, quantum, pollingQuantum) // one that was parked may well still be waiting
	for left := timeSlice; left > 0 && polling < pollingRounds; {
		k.polled, k.changed = false, false
		left -= max(k.runRound(turn), 1)
		if k.finished || !k.goesOn() {
			return
		}
		turn = quantum
		if k.changed {
			polling, k.advanced = 0, true
		} else if k.polled {
			polling, turn = polling+1, pollingQuantum
		}
	}
	k.advanced = k.advanced || polling < pollingRounds // It has computed for all its time.
}

// runRound gives each wave a turn, so that they can wait for each other. It returns how many instructions ran.
func (k *worker) runRound(turn int) (executed int) {
	var count [ended + 1]int
	for _, w := range k.turns {
		executed += w.run(turn)
		count[w.state]++
	}
	k.countInstructions(executed)
	if k.finished = count[ended] == len(k.waves); !k.finished {
		k.polled = k.polled || count[sleeping]+count[atGridBarrier] != 0
		k.wake(count[atBarrier]+count[ended] == len(k.waves))
	}
	return executed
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
		case w.state == atGridBarrier:
			w.leaveGridBarrier()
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
		k.addWorker()
	}
}

// addWorker starts another worker, if there is a core, a workgroup and room on the GPU for it.
func (d *dispatch) addWorker() {
	if d.allStarted() || int(d.workers.Load()) >= runtime.GOMAXPROCS(0) || uint64(d.residents.Load()) >= d.maxResident {
		return
	}
	k := d.newWorker()
	d.extraWorkers.Go(func() {
		k.work()
		k.retire()
	})
}
