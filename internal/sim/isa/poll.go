package isa

import (
	"hash/maphash"
	"slices"

	"github.com/gohal/gohal/internal/sim/access"
)

// poll is a read that bypassed the caches, and the instruction that made it.
type poll struct {
	access.Access
	block *block
	step  int
}

// recentPollBits gives the size of a worker's table of the addresses of recent polls.
const recentPollBits = 6

// notePoll records a read that bypasses the caches. One that repeats an address suggests a wait.
func (w *wave) notePoll(a access.Access) {
	recent := &w.recentPolls[spread(a.Addr, recentPollBits)]
	w.polled, *recent = w.polled || *recent == a.Addr, a.Addr
	latest := poll{a, w.block, w.step}
	if latest == w.poll && a.Kind == access.Read {
		w.Budget = 0 // It spins, so the rest of its turn would be wasted.
	}
	w.poll = latest
}

// awaitsPeers reports whether the wave is at a barrier of the grid, or polls a word that
// it has itself updated, as at one that counts arrivals.
func (w *wave) awaitsPeers() bool { return w.state == atGridBarrier || w.poll.Addr == w.updated }

// loops describes workgroups that repeat themselves for as long as memory stays as it is.
// It stands in for the GPU's memory while they are watched.
type loops struct {
	memory    access.Memory
	addresses []uint64 // one in each mapping that they use
	waiter    *wave    // one that polls, or nil
}

// Window implements [access.Memory].
func (l *loops) Window(addr uint64) (access.Window, bool) {
	l.addresses = append(l.addresses, addr)
	return l.memory.Window(addr)
}

// findLoops runs each parked workgroup for a while. It returns nil unless all are in such loops.
func (k *worker) findLoops() *loops {
	found := &loops{memory: k.memory}
	k.addressSpace = addressSpace{memory: found}
	defer func() { k.memory = found.memory }()
	for range len(k.parked) {
		k.resume()
		for _, w := range k.waves {
			w.poll = choose(w.state == atGridBarrier, poll{block: w.block, step: w.step}, poll{})
		}
		repeats := k.repeatsItself()
		for _, w := range k.waves {
			if w.poll.block != nil && (found.waiter == nil || !found.waiter.awaitsPeers() && w.awaitsPeers()) {
				found.waiter = w
			}
		}
		k.setAside()
		if !repeats {
			return nil
		}
	}
	slices.Sort(found.addresses)
	found.addresses = slices.Compact(found.addresses)
	return found
}

// repeatsItself reports whether the current workgroup comes back to an earlier state, without
// changing memory or reading a clock. A loop that counts its turns does not, and may yet give up.
func (k *worker) repeatsItself() bool {
	const maxRounds = 64
	var seen [maxRounds]uint64
	k.changed, k.readClock = false, false
	for round := range seen {
		if k.runRound(pollingQuantum); k.finished || k.changed || k.readClock || k.stopped.Load() {
			return false
		}
		if seen[round] = k.hashState(); slices.Contains(seen[:round], seen[round]) {
			return true
		}
	}
	return false
}

var stateSeed = maphash.MakeSeed()

// hashState sums up all that decides what the current workgroup does next, apart from global memory.
func (k *worker) hashState() uint64 {
	var h maphash.Hash
	h.SetSeed(stateSeed)
	maphash.WriteComparable(&h, [...]uint32{k.barrier.members, k.barrier.signals, k.barrier.complete})
	h.Write(k.lds)
	for _, w := range k.waves {
		maphash.WriteComparable(&h, [...]uint64{w.pc, uint64(w.state), uint64(w.mode), bit(w.SCC)})
		if w.state == ended {
			continue
		}
		maphash.WriteComparable(&h, w.hardware)
		maphash.WriteComparable(&h, w.S)
		vectors, accumulators := w.usedVectors()
		h.Write(registerBytes(vectors))
		h.Write(registerBytes(accumulators))
		for addr, end := w.slot, w.slot+k.slotSize; addr < end; {
			data, refusal := k.bytesAt(addr, access.Read)
			if refusal != 0 {
				break
			}
			n, _ := h.Write(data[:min(uint64(len(data)), end-addr)])
			addr += uint64(n)
		}
	}
	return h.Sum64()
}
