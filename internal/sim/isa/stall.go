package isa

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

// Watchdog knows what else could write the memory that a stalled dispatch polls. A dispatch
// is stalled if every resident workgroup is in a loop that only a change of memory can end.
// Calls for one dispatch never overlap.
type Watchdog interface {
	// Stalled is called again and again during a stall, with an address in each mapping
	// that the loops use. It reports whether nothing is left that could end the stall.
	Stalled(addresses []uint64) (hopeless bool)
	// Resumed is called when the stall may have ended.
	Resumed()
}

const (
	// A worker whose workgroups have changed nothing for spinTime starts to look for a stall.
	// In one, it sleeps for a share of the time that has passed.
	spinTime   = time.Millisecond
	sleepShare = 8
	maxSleep   = 20 * time.Millisecond
)

// stall collects what the workers of a dispatch have found out about their own workgroups.
type stall struct {
	mu sync.Mutex
	// epoch advances whenever a worker may have changed memory, which voids all loops found so far.
	epoch uint64
	loops map[*worker]*loops
}

// voidStall says that the worker has got on.
func (d *dispatch) voidStall() {
	s := &d.stall
	s.mu.Lock()
	defer s.mu.Unlock()
	s.epoch++
	if len(s.loops) != 0 && d.launch.Watchdog != nil {
		d.launch.Watchdog.Resumed()
	}
	clear(s.loops)
}

// idle follows a pass in which the worker's workgroups changed nothing, and no other could start.
func (k *worker) idle() {
	if k.idleSince.IsZero() {
		k.idleSince = time.Now()
	}
	waited := time.Since(k.idleSince)
	if waited < spinTime {
		runtime.Gosched()
		return
	}
	k.stall.mu.Lock()
	epoch := k.stall.epoch
	k.stall.mu.Unlock()
	found := k.findLoops()
	switch {
	case found == nil:
		k.noteProgress()
	case k.isDeadlocked(found, epoch):
		k.failDeadlocked(found)
	default:
		time.Sleep(min(waited/sleepShare, maxSleep))
	}
}

// noteProgress ends the worker's idle time.
func (k *worker) noteProgress() {
	k.idleSince = time.Time{}
	k.voidStall()
}

// isDeadlocked adds the loops that the worker found in an epoch to those of the others. It reports
// whether the dispatch cannot end, and the worker has a wave to blame.
func (k *worker) isDeadlocked(found *loops, epoch uint64) bool {
	s := &k.stall
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.epoch != epoch || k.launch.Watchdog == nil {
		return false
	}
	if s.loops == nil {
		s.loops = map[*worker]*loops{}
	}
	if s.loops[k] = found; len(s.loops) < int(k.workers.Load()) {
		return false
	}
	var addresses []uint64
	for _, l := range s.loops {
		addresses = append(addresses, l.addresses...)
	}
	hopeless := k.launch.Watchdog.Stalled(addresses)
	// Without a sign that it waits for its own workgroups, a kernel may be waiting for a copy that is yet to be submitted.
	return hopeless && found.waiter != nil && (!k.allStarted() || found.waiter.awaitsPeers() && k.groupCount > 1)
}

// failDeadlocked stops the dispatch, and blames the instruction at which a wave polls.
func (k *worker) failDeadlocked(found *loops) {
	w := found.waiter
	for !slices.Contains(k.waves, w) || !k.resident {
		if k.resident {
			k.park()
		}
		k.resume()
	}
	waiting, started := k.residents.Load(), min(k.nextGroup.Load(), k.groupCount)
	err := fmt.Errorf("%d of %d workgroups are resident and wait for each other; %d have ended",
		waiting, k.groupCount, k.groupCount-uint64(waiting))
	if started < k.groupCount {
		err = fmt.Errorf("%d of %d workgroups are resident, which is all that the GPU holds at once, and they wait "+
			"while %d cannot start; launch fewer", waiting, k.groupCount, k.groupCount-started)
	}
	w.block, w.step = w.poll.block, w.poll.step
	w.fail(w.firstLane(), &Fault{Kind: FaultDeadlock, Access: w.poll.Access, Err: err})
}
