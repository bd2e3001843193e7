// Package cp is the virtual GPU's packet processors: AQL for kernels, and SDMA for copies.
//
// A doorbell is a plain store, so one goroutine for each machine polls them all. It handles by
// itself the packets that take no time. For a kernel or a copy, it hands the queue to a new
// goroutine, which keeps it until it runs dry.
package cp

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gohal/gohal/internal/sim/access"
	"github.com/gohal/gohal/internal/sim/bounds"
	"github.com/gohal/gohal/internal/sim/coherence"
	"github.com/gohal/gohal/internal/sim/hostos"
	"github.com/gohal/gohal/internal/sim/ledger"
	"github.com/gohal/gohal/internal/sim/unwritten"
)

const (
	// After its last work the poller spins for spinTime. Then it sleeps for a share of the time that
	// it has been idle, so that a pause in the host's work is lengthened by little.
	spinTime   = 300 * time.Microsecond
	sleepShare = 8
	maxSleep   = 32 * time.Millisecond
)

// ClockHz is the rate of [Clock].
const ClockHz = 100_000_000

// Clock reads the counter that GPUs take timestamps from.
func Clock() uint64 { return hostos.Now() / (1e9 / ClockHz) }

// clockAfter waits for the clock to pass start, so that a packet takes time and ends before the next starts.
func clockAfter(start uint64) uint64 {
	for {
		if now := Clock(); now > start {
			return now
		}
	}
}

// Driver is the kernel driver, as the packet processors see it. It is called from any goroutine,
// and must not wait for a queue.
type Driver interface {
	// Interrupt sets an event.
	Interrupt(eventID uint32)
	// Stopped is told of each fault first, and returns the route by which the process learns of it.
	Stopped(f *Fault) Route
	// PageFault tells the process of a fault through its memory events.
	PageFault(f *Fault)
}

// Options are the settings of a [System].
type Options struct {
	Seed uint64
	// ExecOff completes users' kernels without running them, and turns the memory model off.
	ExecOff bool
	// Lenient takes fine-grained memory to be uncached, and asks for no system-scope acquire and no executable arguments.
	Lenient bool
	// IgnoreConflicts also leaves out the conflicts and stale reads that are reported without any checks.
	IgnoreConflicts bool
	// Checks are what users' kernels are checked for, and Checker knows their buffers.
	Checks  access.Checks
	Checker *bounds.Checker
	// CheckEveryKernel checks all other kernels too, but not against buffers.
	CheckEveryKernel bool
}

// System is the packet processors of all the GPUs of a machine. It is safe for concurrent use.
type System struct {
	// Unwritten has the users' buffers that have not been written, if that is checked.
	Unwritten unwritten.Buffers

	UserKernels   UserKernels
	ServiceMemory ServiceMemory
	DMAWatches    DMAWatches
	Ledger        ledger.Ledger

	options    Options
	driver     Driver
	model      *coherence.Model
	dispatches atomic.Uint64
	recent     recentKernels
	batches    atomic.Uint64 // of packets, that any queue has handled
	// interrupt passes on a wave's. It is made once, so that a dispatch need not allocate it.
	interrupt func(event uint32)

	lagAtScratchRequests atomic.Bool

	queueMu sync.Mutex // for writers of queues
	queues  atomic.Pointer[[]*Queue]

	wake    chan struct{}
	closing atomic.Bool
	running sync.WaitGroup
}

// NewSystem starts a system with no GPUs.
func NewSystem(driver Driver, options Options) *System {
	s := &System{
		options: options,
		driver:  driver,
		model:   &coherence.Model{Conflicts: options.Checks.Has(access.CheckConflict), Silent: options.IgnoreConflicts, Lenient: options.Lenient},
		wake:    make(chan struct{}, 1),
	}
	s.interrupt = func(event uint32) {
		s.Ledger.Interrupts.Add(1)
		driver.Interrupt(event)
	}
	s.queues.Store(new([]*Queue))
	s.running.Go(s.poll)
	return s
}

// Close ends the system, whose queues must all be destroyed.
func (s *System) Close() {
	s.closing.Store(true)
	s.Wake()
	s.running.Wait()
}

// Wake says that doorbells are likely to have been rung.
func (s *System) Wake() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Dispatches returns how many kernel dispatches have completed.
func (s *System) Dispatches() uint64 { return s.dispatches.Load() }

// ExpectFlushes is [coherence.Model.ExpectFlushes].
func (s *System) ExpectFlushes() {
	if !s.options.ExecOff {
		s.model.ExpectFlushes()
	}
}

// Flushed is [coherence.Model.Flushed].
func (s *System) Flushed(gpuID uint32) { s.model.Flushed(gpuID) }

func (s *System) add(q *Queue) {
	s.queueMu.Lock()
	defer s.queueMu.Unlock()
	s.queues.Store(new(append(slices.Clone(*s.queues.Load()), q)))
	s.Wake()
}

func (s *System) remove(q *Queue) {
	s.queueMu.Lock()
	defer s.queueMu.Unlock()
	s.queues.Store(new(slices.DeleteFunc(slices.Clone(*s.queues.Load()), func(other *Queue) bool { return other == q })))
}

func (s *System) poll() {
	timer := time.NewTimer(maxSleep)
	defer timer.Stop()
	for active := time.Now(); !s.closing.Load(); {
		queues := *s.queues.Load()
		busy := false
		for _, q := range queues {
			busy = q.poll() || busy
		}
		idle := time.Since(active)
		if busy {
			active, idle = active.Add(idle), 0
		}
		if len(queues) > 0 && idle < spinTime {
			runtime.Gosched()
			continue
		}
		timer.Stop()
		if len(queues) > 0 {
			timer.Reset(min(idle/sleepShare, maxSleep))
		}
		select {
		case <-timer.C:
		case <-s.wake:
			active = time.Now()
		}
	}
}
