package race

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// swapLoops finds the plain loads that only give a compare-and-swap loop its first guess. Such a load
// may race, as a stale value just costs another round. It shows itself only when the swap follows, so
// a race that it could explain is a suspect until its workgroup has ended.
type swapLoops struct {
	guesses atomic.Pointer[[]uint64] // the addresses of such loads

	mu       sync.Mutex
	suspects map[uint64]suspect // by the address of the load
	running  map[uint64]bool    // by workgroup
}

type suspect struct {
	race   *Race
	reader uint64 // the load's workgroup
}

func (l *swapLoops) isGuess(pc uint64) bool {
	guesses := l.guesses.Load()
	return guesses != nil && slices.Contains(*guesses, pc)
}

func (l *swapLoops) addGuess(pc uint64) {
	for old := l.guesses.Load(); !l.isGuess(pc); old = l.guesses.Load() {
		guesses := []uint64{pc}
		if old != nil {
			guesses = append(guesses, *old...)
		}
		l.guesses.CompareAndSwap(old, &guesses)
	}
}

// suspect reports whether such a load could explain the race between two accesses, and if so keeps it.
// The other would be an atomic, or a store beside a narrow value for which the loop swaps a whole word.
func (l *swapLoops) suspect(race *Race, load, other *event) bool {
	if other.kind == Load {
		load, other = other, load
	}
	size := load.lanes.size
	if load.kind != Load || size != 4 && size != 8 || !other.kind.atomic() && other.lanes.size >= 4 {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.suspects[load.pc]; !known {
		l.suspects[load.pc] = suspect{new(*race), load.group}
	}
	return true
}

func (l *swapLoops) start(group uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running[group] = true
}

// end notes that a workgroup has ended, and returns a race that can no longer be explained, or nil.
func (l *swapLoops) end(group uint64) *Race {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.running, group)
	if len(l.suspects) == 0 {
		return nil
	}
	for _, pc := range slices.Sorted(maps.Keys(l.suspects)) {
		if s := l.suspects[pc]; !l.running[s.reader] && !l.isGuess(pc) {
			return s.race
		}
	}
	return nil
}

// recentLoads are a wave's last plain loads, among which a swap seeks its guess.
type recentLoads struct {
	loads [8]struct{ pc, addr, end uint64 }
	count uint
}

func (r *recentLoads) add(a *Access) {
	load := &r.loads[r.count%uint(len(r.loads))]
	load.pc = a.PC
	load.addr, load.end = a.Bounds()
	r.count++
}

// latestOf returns the last load whose lanes spanned addr.
func (r *recentLoads) latestOf(addr uint64) (pc uint64, found bool) {
	for age := range min(r.count, uint(len(r.loads))) {
		if load := r.loads[(r.count-1-age)%uint(len(r.loads))]; load.addr <= addr && addr < load.end {
			return load.pc, true
		}
	}
	return 0, false
}
