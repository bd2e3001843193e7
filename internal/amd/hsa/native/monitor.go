//go:build linux

package native

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// monitor turns a process's interrupts into the wake-ups of goroutines, the service of queues and
// reports of faults. All signals share one event, so events never run out and waiters hold no thread.
type monitor struct {
	process *process
	// events are the signal event and then those of faults. mailbox belongs to the first.
	events   []uint32
	mailbox  uint64
	stopping atomic.Bool
	watchers sync.WaitGroup

	mu      sync.Mutex // guards what follows
	changed sync.Cond
	// deaf is set once interrupts can no longer be heard.
	deaf      *hal.FaultError
	listeners map[*session]listener
	// queues and devices are replaced, never modified.
	queues  []*queue
	devices []*device
}

// listener hears of a fault on the GPU that the kernel knows by gpuID, or on any if that is 0.
type listener func(gpuID uint32, fault hal.FaultError)

// startMonitor is called with p.mu held.
func startMonitor(p *process) (*monitor, error) {
	m := &monitor{process: p, listeners: map[*session]listener{}}
	m.changed.L = &m.mu
	for _, kind := range []kfd.EventType{kfd.EventSignal, kfd.EventMemory, kfd.EventHWException} {
		args := kfd.CreateEventArgs{Type: kind, AutoReset: 1}
		if !p.eventPageSet {
			args.PageOffset = p.eventPage.handle
		}
		if err := kfd.Call(p.sys, p.fd, &args); err != nil {
			if !p.eventPageSet {
				err = blameOtherRuntime(err, syscall.EINVAL)
			}
			return nil, errors.Join(err, m.stop())
		}
		p.eventPageSet = true
		m.events = append(m.events, args.EventID)
		if kind == kfd.EventSignal {
			m.mailbox = p.eventPage.address() + 8*uint64(args.SlotIndex)
		}
	}
	// The kernel forgets an event that is set just as a wait ends for another one. That would be
	// the end of a fault, so faults do not share a wait with signals, which are frequent.
	m.watchers.Go(func() { m.watch(m.events[:1], m.interrupted) })
	m.watchers.Go(func() { m.watch(m.events[1:], m.faulted) })
	return m, nil
}

func (m *monitor) stop() error {
	m.stopping.Store(true)
	var errs []error
	stopped := true
	for _, id := range m.events {
		// This fails the event's waiter.
		done, err := undo(m.process.sys, m.process.fd, &kfd.DestroyEventArgs{EventID: id})
		errs, stopped = append(errs, err), stopped && done
	}
	if stopped {
		m.watchers.Wait()
	}
	return errors.Join(errs...)
}

// watch calls handle each time that any of the events is set.
func (m *monitor) watch(ids []uint32, handle func([]kfd.EventData)) {
	var pin runtime.Pinner
	defer pin.Unpin()
	events := make([]kfd.EventData, len(ids))
	address := kfd.Address(&pin, events)
	var args kfd.WaitEventsArgs
	for {
		for i, id := range ids {
			events[i] = kfd.EventData{EventID: id}
		}
		args = kfd.WaitEventsArgs{Events: address, Count: uint32(len(events)), Timeout: kfd.WaitForever}
		err := kfd.Call(m.process.sys, m.process.fd, &args)
		switch {
		case m.stopping.Load():
			return
		case err != nil:
			m.report(0, hal.FaultError{Kind: hal.FaultQueue, Detail: "the GPU's interrupts cannot be heard: " + err.Error()})
			return
		}
		handle(events)
	}
}

func (m *monitor) interrupted([]kfd.EventData) {
	m.mu.Lock()
	queues := m.queues
	m.changed.Broadcast()
	m.mu.Unlock()
	for _, q := range queues {
		q.service()
	}
}

func (m *monitor) faulted(events []kfd.EventData) {
	if e := events[0].MemoryException(); e.GPUID != 0 {
		m.report(e.GPUID, hal.FaultError{
			Kind: hal.FaultMemory, Address: e.Address, AddressUnknown: e.Imprecise != 0 && e.Address == 0, Detail: describeAccess(e),
		})
		return
	}
	// This is gpu_id of kfd_hsa_hw_exception_data, which older kernels leave zero.
	gpuID := uint32(events[1].Payload[1] >> 32)
	m.report(gpuID, hal.FaultError{Kind: hal.FaultQueue, Detail: "the GPU was reset; the kernel's log (dmesg) says why"})
}

// describeAccess reads NotPresent first, since Linux sets ReadOnly for any write.
func describeAccess(e *kfd.MemoryException) string {
	const sramECC, poisonConsumed = 1, 2 // KFD_MEM_ERR_*
	switch {
	case e.ErrorType == sramECC || e.ErrorType == poisonConsumed:
		return "the GPU read memory with an uncorrectable ECC error"
	case e.ErrorType != 0:
		return fmt.Sprintf("the memory failed (error type %d)", e.ErrorType)
	case e.Imprecise != 0:
		return "the kernel's log (dmesg) may say more"
	case e.NotPresent != 0 && e.ReadOnly != 0:
		return "a write to a page that is not mapped on this GPU"
	case e.NotPresent != 0:
		return "the page is not mapped on this GPU"
	case e.ReadOnly != 0:
		return "a write to a read-only page"
	}
	return "the page may not be read, or not be executed"
}

// report tells everyone of a fault on one GPU, or on all if gpuID is 0.
func (m *monitor) report(gpuID uint32, fault hal.FaultError) {
	m.mu.Lock()
	if gpuID == 0 && m.deaf == nil {
		m.deaf = &fault
	}
	for _, d := range m.devices {
		if d.DriverID == gpuID {
			d.fault.CompareAndSwap(nil, &fault)
		}
	}
	listeners := slices.Collect(maps.Values(m.listeners))
	m.changed.Broadcast()
	m.mu.Unlock()
	for _, hear := range listeners {
		hear(gpuID, fault)
	}
}

// listen sets a session's listener, or removes it if hear is nil.
func (m *monitor) listen(s *session, hear listener) {
	m.mu.Lock()
	deaf := m.deaf
	if hear == nil {
		delete(m.listeners, s)
	} else {
		m.listeners[s] = hear
	}
	m.mu.Unlock()
	if hear != nil && deaf != nil {
		hear(0, *deaf)
	}
}

func (m *monitor) watchDevices(devices []*device) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.devices = devices
}

func (m *monitor) addQueue(q *queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queues = append(slices.Clip(m.queues), q)
}

func (m *monitor) countQueues() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.queues)
}

func (m *monitor) removeQueue(q *queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.queues = slices.DeleteFunc(slices.Clone(m.queues), func(other *queue) bool { return other == q })
}

// wake makes every wait look at its condition again.
func (m *monitor) wake() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed.Broadcast()
}

// wait blocks until holds does.
func (m *monitor) wait(holds func() bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for !holds() {
		if m.deaf != nil {
			return copyOf(m.deaf)
		}
		m.changed.Wait()
	}
	return nil
}

// copyOf returns a fault that its receiver may add to, or nil.
func copyOf(fault *hal.FaultError) error {
	if fault == nil {
		return nil
	}
	return new(*fault)
}
