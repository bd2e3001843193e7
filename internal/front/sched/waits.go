package sched

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// resolve reports whether op's waits let it be issued now. It lists in
// op.deviceWaits those that the device must wait for.
func (q *HardwareQueue) resolve(op *Op) (ready bool, failure error) {
	ready, op.deviceWaits = true, op.deviceWaits[:0]
	for _, wait := range op.Waits {
		reached, err := wait.Reached()
		if !reached && err == nil && ready {
			if promise, ok := wait.Promise(); ok && q.leaveToDevice(op, promise) {
				if producer, _ := promise.Producer.(*HardwareQueue); producer != q {
					op.deviceWaits = append(op.deviceWaits, deviceWait{producer, promise.Epoch})
				}
				continue
			}
			ready, err = wait.Poll()
		}
		if err != nil {
			return false, err
		}
	}
	return ready, nil
}

// leaveToDevice arranges, if it can, for op to be issued before a promised signal has come: the
// same queue runs in order, and for another the device may be able to wait. No queue's mu is held.
func (q *HardwareQueue) leaveToDevice(op *Op, promise timeline.Promise) bool {
	producer, ok := promise.Producer.(*HardwareQueue)
	if !ok || op.Host != nil || producer.scheduler != q.scheduler || q.Isolating() || producer.Isolating() {
		return false
	}
	switch {
	case producer == q:
		return true
	case producer.config.Dedicated: // It may stop by itself, and would leave this queue stuck.
		return false
	case producer.stalled.Load(): // Beside so long a wait the host's delay is nothing, and this queue stays free.
		return false
	}
	return q.scheduler.device.Info.Capabilities.Has(hal.CapDeviceWaits) || producer.makeAwaitable(promise.Epoch)
}

// makeAwaitable reports whether the driver has let other queues wait for the end of an epoch.
func (q *HardwareQueue) makeAwaitable(epoch uint64) bool {
	if q.awaitable == nil {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.Err() == nil && q.awaitable.MakeAwaitable(epoch)
}

// selectWaits puts one wait for each other queue into the submission: for the latest
// epoch that op needs, unless this queue has already waited for it.
func (q *HardwareQueue) selectWaits(op *Op) {
	s := &q.submission
	s.Waits = s.Waits[:0]
nextWait:
	for _, needed := range op.deviceWaits {
		for core.QueueID(len(q.waitedFor)) <= needed.queue.id {
			q.waitedFor = append(q.waitedFor, 0)
		}
		if needed.epoch <= q.waitedFor[needed.queue.id] {
			continue
		}
		for i := range s.Waits {
			if wait := &s.Waits[i]; wait.Semaphore == needed.queue.semaphore {
				wait.Value = max(wait.Value, needed.epoch)
				continue nextWait
			}
		}
		s.Waits = append(s.Waits, hal.Wait{Semaphore: needed.queue.semaphore, Value: needed.epoch})
	}
}
