package hsa

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

// ScratchLedger records how much of one GPU's memory is promised to kernels as scratch.
//
// A runtime allocates scratch only when a queue reaches the kernel, and if that fails the queue is
// lost. So the memory is promised when the kernel is submitted, where a lack of it is only an
// error, and the runtime keeps other allocations from taking it.
type ScratchLedger struct {
	// The runtime holds the lock while it takes the GPU's memory.
	sync.Mutex
	accounts []*ScratchAccount
	// frozen sends every [ScratchAccount.Promise] to the lock.
	frozen atomic.Bool
}

// ScratchSource is a runtime's side of a [ScratchAccount]. It is called with the ledger locked.
type ScratchSource interface {
	// ScratchSizes returns the bytes without which a dispatch cannot run, and those to promise if they are free.
	ScratchSizes(use ScratchUse) (least, best int64)
	// ScratchRoom returns the bytes that are free for scratch, whether promised or not. If they are
	// fewer than size, the runtime first gives up what it has cached.
	ScratchRoom(size int64) (int64, error)
}

// ScratchAccount is one queue's entry in a [ScratchLedger].
type ScratchAccount struct {
	ledger     *ScratchLedger
	source     ScratchSource
	descriptor *aql.Queue
	xccs       int64
	progress   *aql.Signal
	reclaim    func()

	// The queue has kernels with scratch until progress is less than until.
	until atomic.Int64
	// promises holds those that may not have expired, oldest first. The ledger guards it.
	promises []promise
	// waveBytes is the largest among them. Only the queue's writer uses it.
	waveBytes uint64
}

// promise is bytes of scratch for waves of up to waveBytes. It expires once progress is less than until.
type promise struct {
	bytes, until int64
	waveBytes    uint64
}

// Open adds the account of a queue on a GPU of so many XCCs. It needs the lock.
func (l *ScratchLedger) Open(source ScratchSource, descriptor *aql.Queue, xccs uint64, config QueueConfig) *ScratchAccount {
	a := &ScratchAccount{
		ledger: l, source: source, descriptor: descriptor, xccs: int64(xccs), progress: config.Progress, reclaim: config.Reclaim,
	}
	a.until.Store(math.MaxInt64)
	l.accounts = append(l.accounts, a)
	return a
}

// Close removes an account, which may be nil. It needs the lock.
func (l *ScratchLedger) Close(a *ScratchAccount) {
	l.accounts = slices.DeleteFunc(l.accounts, func(other *ScratchAccount) bool { return other == a })
}

// Owed returns the bytes that queues were promised and do not hold yet, leaving out one account
// unless that is nil. It needs the lock.
func (l *ScratchLedger) Owed(except *ScratchAccount) (bytes int64) {
	for _, a := range l.accounts {
		if a != except {
			bytes += max(0, a.promised()-a.Held())
		}
	}
	return bytes
}

// Freeze keeps idle accounts idle until thaw is called. It needs the lock until then.
func (l *ScratchLedger) Freeze() (thaw func()) {
	l.frozen.Store(true)
	return func() { l.frozen.Store(false) }
}

// Idle reports whether all of the queue's kernels with scratch are known to have ended.
func (a *ScratchAccount) Idle() bool { return a.progress != nil && a.progress.Load() < a.until.Load() }

// promised returns the most scratch that a kernel which has not ended may take. It needs the lock.
func (a *ScratchAccount) promised() (bytes int64) {
	for _, p := range a.promises {
		if !a.expired(p) {
			bytes = max(bytes, p.bytes)
		}
	}
	return bytes
}

func (a *ScratchAccount) expired(p promise) bool { return a.progress.Load() < p.until }

// Held returns the size of the queue's scratch. Its buffer resource has each XCC's share.
func (a *ScratchAccount) Held() int64 {
	return a.xccs * int64(atomic.LoadUint32(&a.descriptor.ScratchResourceDescriptor[2]))
}

// Reclaim empties the caches of the queue's user. The ledger must not be locked.
func (a *ScratchAccount) Reclaim() {
	if a.reclaim != nil {
		a.reclaim()
	}
}

// keeps reports whether the scratch that the queue keeps will do for waves of a size, and will not
// be replaced for an earlier kernel.
func (a *ScratchAccount) keeps(waveBytes uint64) bool {
	kept := 64 * uint64(atomic.LoadUint32(&a.descriptor.ScratchWave64LaneByteSize))
	return max(waveBytes, a.waveBytes) <= kept && a.descriptor.Properties.Load()&aql.PropertyScratchOnce == 0
}

// Covers is the cheap part of [ScratchAccount.Promise]. If it reports true, the queue has scratch
// for waves of that size, and keeps it for long enough. Otherwise Promise must be called.
func (a *ScratchAccount) Covers(waveBytes uint64, until int64) bool {
	if !a.keeps(waveBytes) {
		return false
	}
	before := a.until.Load()
	if before == until {
		return true
	}
	// Either the runtime sees this store before it takes the scratch away, or we see it at work.
	a.until.Store(until)
	if !a.ledger.frozen.Load() && a.keeps(waveBytes) {
		return true
	}
	a.until.Store(before)
	return false
}

// Promise sets memory aside for dispatches that are about to be submitted, and will have ended once
// [QueueConfig.Progress] is less than until. If there is too little, its error matches
// [hal.ErrOutOfMemory]. Calls of it and of Covers do not overlap.
func (a *ScratchAccount) Promise(uses []ScratchUse, until int64) error {
	var waveBytes uint64
	for i := range uses {
		waveBytes = max(waveBytes, uses[i].WaveBytes)
	}
	if a.Covers(waveBytes, until) {
		return nil
	}
	a.ledger.Lock()
	defer a.ledger.Unlock()
	a.promises, a.waveBytes = slices.DeleteFunc(a.promises, a.expired), 0
	for _, p := range a.promises {
		a.waveBytes = max(a.waveBytes, p.waveBytes)
	}
	if !a.keeps(waveBytes) {
		bytes, err := a.find(uses)
		if err != nil {
			return err
		}
		a.promises = slices.DeleteFunc(a.promises, func(p promise) bool { return p.bytes <= bytes && p.waveBytes <= waveBytes })
		a.promises, a.waveBytes = append(a.promises, promise{bytes, until, waveBytes}), max(a.waveBytes, waveBytes)
	}
	a.until.Store(until)
	return nil
}

// find returns the bytes to promise. It needs the lock, which it may release for a while.
func (a *ScratchAccount) find(uses []ScratchUse) (int64, error) {
	var least, best int64
	for _, use := range uses {
		l, b := a.source.ScratchSizes(use)
		least, best = max(least, l), max(best, b)
	}
	if best <= a.promised() {
		return best, nil
	}
	room, err := a.room(best)
	if err == nil && room < best {
		a.ledger.Unlock()
		a.Reclaim()
		a.ledger.Lock()
		room, err = a.room(best)
	}
	switch {
	case err != nil:
		return 0, err
	case room >= best:
		return best, nil
	case room >= least:
		return least, nil
	}
	return 0, fmt.Errorf("%w: a kernel needs %d bytes of scratch memory, and the GPU has %d free", hal.ErrOutOfMemory, least, max(room, 0))
}

// room returns the most scratch that the queue could have. What it holds is freed before it gets more.
func (a *ScratchAccount) room(wanted int64) (int64, error) {
	owed, held := a.ledger.Owed(a), a.Held()
	free, err := a.source.ScratchRoom(wanted + owed - held)
	// The runtime may have given up this queue's scratch too.
	return free - owed + min(held, a.Held()), err
}
