package sim

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/gpumem"
)

// firstOtherEvent is the lowest id of an event that has no mailbox.
const firstOtherEvent = 1 << 30

// eventTable holds a process's events. Its lock is taken after any other.
type eventTable struct {
	mu     sync.Mutex
	events map[uint32]*event
	closed bool
}

type event struct {
	kind      kfd.EventType
	autoReset bool
	isSet     bool
	destroyed bool
	age       uint64
	fault     kfd.MemoryException
	watches   []*watch
}

// watch is one event of one wait.
type watch struct {
	event *event
	fired bool
	wake  chan struct{} // of the wait
}

func (m *Machine) createEvent(args *kfd.CreateEventArgs) error {
	if args.PageOffset != 0 {
		if err := m.setEventPage(args.PageOffset); err != nil {
			return err
		}
	}
	hasMailbox := args.Type == kfd.EventSignal || args.Type == kfd.EventDebug
	if hasMailbox && m.eventPage == nil {
		if err := m.makeEventPage(); err != nil {
			return err
		}
	}
	id, err := m.events.add(&event{kind: args.Type, autoReset: args.AutoReset != 0, age: 1}, hasMailbox)
	if err != nil {
		return err
	}
	args.EventID, args.TriggerData, args.SlotIndex, args.PageOffset = id, id, 0, 0
	if hasMailbox {
		args.SlotIndex, args.PageOffset = id, kfdOffset(mmapEvents, 0)
	}
	return nil
}

func (m *Machine) setEventPage(handle uint64) error {
	a, err := m.allocation(handle)
	switch {
	case err != nil:
		return err
	case m.eventPage != nil:
		return refuse(syscall.EINVAL, "the event page is already set")
	case a.buffer.flags&kfd.MemGTT == 0 || a.buffer.memory.Size() < kfd.EventPageSize:
		return refuse(syscall.EINVAL, "the event page must be %d bytes of GTT", kfd.EventPageSize)
	}
	m.eventPage, m.eventHandle = a.buffer, handle
	return nil
}

// makeEventPage gives a process that brought no event page one that no GPU can reach.
func (m *Machine) makeEventPage() error {
	memory, err := gpumem.Allocate("vgpu-events", kfd.EventPageSize)
	if err == nil {
		m.eventPage = m.addBuffer(memory, nil, kfd.MemGTT)
	}
	return err
}

func (t *eventTable) add(e *event, hasMailbox bool) (uint32, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := uint32(firstOtherEvent)
	if hasMailbox {
		id = 1
	}
	for t.events[id] != nil {
		id++
	}
	if id == kfd.SignalEventLimit {
		return 0, refuse(syscall.ENOSPC, "all %d mailboxes are taken", kfd.SignalEventLimit)
	}
	if t.events == nil {
		t.events = map[uint32]*event{}
	}
	t.events[id] = e
	return id, nil
}

func (t *eventTable) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.events)
}

// find needs mu.
func (t *eventTable) find(id uint32) (*event, error) {
	if e := t.events[id]; e != nil {
		return e, nil
	}
	if t.closed {
		return nil, errClosed
	}
	return nil, refuse(syscall.EINVAL, "no event has id %d", id)
}

// fire sets e. An auto-reset event stays set only if nobody is waiting.
func (e *event) fire() {
	e.age++
	e.isSet = !e.autoReset || len(e.watches) == 0
	for _, w := range e.watches {
		w.fired = true
	}
	e.wakeAll()
}

func (e *event) wakeAll() {
	for _, w := range e.watches {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

func (e *event) end() {
	e.destroyed = true
	e.wakeAll()
}

// interrupt sets an event for a GPU. The process may have destroyed it by now.
func (t *eventTable) interrupt(id uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.events[id]; e != nil {
		e.fire()
	}
}

func (t *eventTable) memoryFault(fault kfd.MemoryException) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.events {
		if e.kind == kfd.EventMemory {
			e.fault = fault
			e.fire()
		}
	}
}

func (t *eventTable) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range t.events {
		e.end()
	}
	t.events, t.closed = nil, true
}

func (t *eventTable) destroy(args *kfd.DestroyEventArgs) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(args.EventID)
	if err == nil {
		e.end()
		delete(t.events, args.EventID)
	}
	return err
}

func (t *eventTable) set(args *kfd.SetEventArgs) error {
	return t.changeSignalEvent(args.EventID, (*event).fire)
}

func (t *eventTable) reset(args *kfd.ResetEventArgs) error {
	return t.changeSignalEvent(args.EventID, func(e *event) { e.isSet = false })
}

func (t *eventTable) changeSignalEvent(id uint32, change func(*event)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(id)
	if err != nil {
		return err
	}
	if e.kind != kfd.EventSignal {
		return refuse(syscall.EINVAL, "event %d is no signal event", id)
	}
	change(e)
	return nil
}

func (t *eventTable) wait(args *kfd.WaitEventsArgs) error {
	args.Result = kfd.WaitFail
	records, err := userSlice[kfd.EventData](args.Events, args.Count)
	if err != nil {
		return err
	}
	wake := make(chan struct{}, 1)
	t.mu.Lock()
	defer t.mu.Unlock()
	watches, err := t.watch(records, wake)
	if err != nil {
		return err
	}
	defer unwatch(watches)

	var deadline <-chan time.Time
	if args.Timeout != 0 && args.Timeout != kfd.WaitForever {
		deadline = time.After(time.Duration(args.Timeout) * time.Millisecond)
	}
	for expired := args.Timeout == 0; ; {
		switch args.Result = judge(watches, args.WaitForAll != 0); {
		case args.Result == kfd.WaitFail:
			return refuse(syscall.EIO, "an event was destroyed during the wait")
		case args.Result == kfd.WaitComplete:
			deliver(watches, records)
			return nil
		case expired:
			return nil
		}
		t.mu.Unlock()
		select {
		case <-wake:
		case <-deadline:
			expired = true
		}
		t.mu.Lock()
	}
}

// watch starts a wait. It needs mu.
func (t *eventTable) watch(records []kfd.EventData, wake chan struct{}) ([]watch, error) {
	watches := make([]watch, len(records))
	for i := range records {
		e, err := t.find(records[i].EventID)
		if err != nil {
			return nil, err
		}
		watches[i] = watch{event: e, wake: wake}
	}
	for i := range watches {
		w, e, seen := &watches[i], watches[i].event, *records[i].Age()
		w.fired = e.isSet || e.kind == kfd.EventSignal && seen != 0 && seen != e.age
		e.isSet = e.isSet && !e.autoReset
		if !w.fired {
			e.watches = append(e.watches, w)
		}
	}
	return watches, nil
}

func unwatch(watches []watch) {
	for i := range watches {
		e := watches[i].event
		e.watches = slices.DeleteFunc(e.watches, func(w *watch) bool { return w == &watches[i] })
	}
}

func judge(watches []watch, all bool) kfd.WaitResult {
	fired := 0
	for _, w := range watches {
		if w.event.destroyed {
			return kfd.WaitFail
		}
		if w.fired {
			if fired++; !all || fired == len(watches) {
				return kfd.WaitComplete
			}
		}
	}
	return kfd.WaitTimeout
}

func deliver(watches []watch, records []kfd.EventData) {
	for i, w := range watches {
		switch record := &records[i]; {
		case !w.fired:
		case w.event.kind == kfd.EventMemory:
			*record.MemoryException() = w.event.fault
		case w.event.kind == kfd.EventSignal && *record.Age() != 0:
			*record.Age() = w.event.age
		}
	}
}
