package hal

import (
	"context"
	"time"
)

// Priority ranks a queue against the others of its GPU.
type Priority int8

// The priorities.
const (
	// PriorityLow yields to other queues.
	PriorityLow Priority = -1
	// PriorityNormal is the default.
	PriorityNormal Priority = 0
	// PriorityHigh is served first.
	PriorityHigh Priority = 1
)

// QueueConfig is a request for a queue.
type QueueConfig struct {
	GPU      int
	Priority Priority
	// ComputeUnits has a bit for each compute unit that the queue may use, 32
	// to a word, lowest first. Nil means all.
	ComputeUnits []uint32
	// Dedicated says that the queue serves one user, and that no other queue will wait
	// for it. With [CapConfinedFaults], a trap there need not lose the device: the
	// queue's Submit and its semaphore give a [FaultError] that is Confined instead.
	// The front then closes the queue, while others run.
	Dedicated bool
}

// Queue runs submissions in order: each starts after the one before has ended,
// and sees what that one wrote, what the host wrote before Submit, and what
// every signal that has been reached made visible.
type Queue interface {
	// Submit appends s and returns without waiting. Calls do not overlap, and
	// s and its slices are valid only during the call. After an error nothing
	// was appended.
	//
	// With no room, it returns [ErrQueueFull]. An idle queue has room for any
	// submission. One with no work, waits or stamp always has room after one
	// that did not signal.
	Submit(s *Submission) error
	// Semaphore returns the counter of this queue's signals.
	Semaphore() Semaphore
	// Close stops the queue, without waiting for unfinished work, but for copies
	// that a DMA engine cannot give back. Afterwards closing a buffer that the work
	// used must be harmless. No other call is in progress, and no queue that waits
	// for this one is given more work.
	Close() error
}

// Submission is one step of a queue: waits, then work, then a signal. Each
// part may be absent.
type Submission struct {
	// Waits holds signals that other queues of the device have been asked for
	// already. It has one entry for a queue at most. Without [CapDeviceWaits],
	// it holds only signals that an [AwaitableQueue] has made awaitable.
	Waits []Wait

	// Command is a single command whose ranges all name buffers.
	Command *Command
	// CommandBuffer stands in place of Command, with Table for its slots.
	CommandBuffer CommandBuffer
	Table         []Range
	// Scalars holds the values of the command buffer's scalar slots.
	Scalars []uint64
	// DMA asks that an engine do Command, a copy between pinned memory and that of the
	// queue's GPU. The queue may still copy in its usual way, and must if the engine is
	// waiting for another queue's work. It needs [CapOrderedDMA], and no dedicated queue gets it.
	// Later work sees what the engine wrote, even if it is Private.
	DMA bool

	// Private and Unread let a driver skip what would show other writers' data to the
	// work. It may ignore both.
	//
	// Private says that the work reads nothing that the host or another device has
	// written since the queue's last work that was not Private, other than what Waits
	// has made visible since.
	Private bool
	// Unread has a bit for each GPU whose [HostVisible] memory the work does not read.
	Unread uint64

	// Signal raises the queue's semaphore by one when this and all earlier
	// submissions have ended, and what they wrote is visible to the host and
	// to every queue.
	Signal bool
	// Timed asks a [TimedQueue] to time the commands. It comes with Signal.
	Timed bool
	// Stamp asks a [StampingQueue] to note the time once the waits are met and all
	// earlier submissions have ended. It comes with no work, and needs no Signal.
	Stamp bool
}

// Wait is met when Semaphore has reached Value.
type Wait struct {
	Semaphore Semaphore
	Value     uint64
}

// Semaphore counts the signals that a queue has reached, from zero. The
// timelines that applications use are built on it by the front.
type Semaphore interface {
	// Value returns the count. It is cheap enough to spin on, and safe for
	// concurrent use. An error matches [ErrDeviceLost] or [ErrQueueLost], is
	// permanent, and comes with the last count.
	Value() (uint64, error)
	// Wait blocks, using no CPU, until the count reaches value, the device is
	// lost or ctx is done. Calls do not overlap, so it may hold a thread.
	Wait(ctx context.Context, value uint64) error
}

// IsolatingQueue is a [Queue] whose submissions can fail one by one and leave
// it working. The front signals each of its submissions, and submits nothing
// to it that waits for unfinished work.
type IsolatingQueue interface {
	// Result returns the failure of the submission that raised the semaphore
	// to value, or nil. It is called once for each value reached, in order.
	Result(value uint64) error
}

// AwaitableQueue is a [Queue] of a device without [CapDeviceWaits], some of whose signals
// the device's other queues can wait for all the same.
type AwaitableQueue interface {
	// MakeAwaitable reports whether [Submission.Waits] may from now on hold the signal with
	// that value, which has been asked for. Such a wait must not wait for any later work.
	// It does not overlap Submit, and is not called on a dedicated queue.
	MakeAwaitable(value uint64) bool
}

// LocatingQueue is a [Queue] that can say how far it had got when a fault stopped it.
type LocatingQueue interface {
	// Suspects returns the indices of those of a command buffer's commands that may have caused
	// the fault, in any of its submissions to this queue, in ascending order. It does not overlap Submit.
	Suspects(commands CommandBuffer) []int
}

// TimedQueue is a [Queue] of a device with [CapTimestamps].
type TimedQueue interface {
	// Times returns one interval for each command of the timed submission
	// that raised the semaphore to value. It is called once for each, in
	// order, and does not overlap Submit.
	Times(value uint64) ([]Interval, error)
}

// StampingQueue is a [Queue] of a device with [CapStamps].
type StampingQueue interface {
	// Stamp returns the oldest time that was noted and not yet returned, by the clock
	// of [Interval]. It is called once for each, after a signal that follows it has
	// been reached, and does not overlap Submit.
	Stamp() (time.Time, error)
}

// Interval is when a command ran, by the device's clock set to the host's.
type Interval struct {
	Start, End time.Time
}
