//go:build linux

package native

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// cooperativeSlot holds a GPU's cooperative queue. The kernel allows a process only one, so all sessions share it.
type cooperativeSlot struct {
	mu     sync.Mutex
	shared *sharedQueue // or nil
}

type sharedQueue struct {
	*queue

	usersMu sync.Mutex // guards the rest, and is taken after the slot's lock
	users   []*cooperativeQueue
	failed  bool
}

// cooperativeQueue is one use of a sharedQueue.
type cooperativeQueue struct {
	*sharedQueue
	hear func(*hal.FaultError)
}

func (s *session) joinCooperativeQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	d, err := s.device(config.GPU)
	if err != nil {
		return nil, err
	}
	if !d.Cooperative {
		return nil, &hal.UnsupportedError{Feature: "a cooperative queue", Need: hsa.NeedCooperative}
	}
	slot, user := &d.cooperative, &cooperativeQueue{hear: config.OnError}
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.shared != nil {
		if slot.shared.join(user) {
			return user, nil
		}
		// It has failed. Its users keep its buffers, but the kernel must be free to make another.
		if err := slot.shared.stop(); err != nil {
			return nil, err
		}
	}
	if slot.shared, err = s.newSharedQueue(config); err != nil {
		return nil, err
	}
	slot.shared.join(user)
	return user, nil
}

func (s *session) newSharedQueue(config hsa.QueueConfig) (shared *sharedQueue, err error) {
	shared = new(sharedQueue)
	config.OnError = shared.fail
	if shared.queue, err = s.newQueue(config); err != nil {
		return nil, err
	}
	shared.needsAllWaves = true
	if err = shared.start(config); err == nil {
		err = kfd.Call(s.sys, s.fd, &kfd.AllocQueueGWSArgs{QueueID: shared.id, Count: 1})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create the cooperative queue, which another runtime in this process may have: %w", err), shared.Close())
	}
	return shared, nil
}

// join adds a user, unless the queue has failed.
func (q *sharedQueue) join(user *cooperativeQueue) (joined bool) {
	q.usersMu.Lock()
	defer q.usersMu.Unlock()
	if !q.failed {
		user.sharedQueue, q.users = q, append(q.users, user)
	}
	return !q.failed
}

func (q *sharedQueue) fail(fault *hal.FaultError) {
	q.usersMu.Lock()
	q.failed = true
	users := slices.Clone(q.users)
	q.usersMu.Unlock()
	for _, user := range users {
		if user.hear != nil {
			user.hear(new(*fault))
		}
	}
}

// Close destroys the queue if this was its last use.
func (q *cooperativeQueue) Close() error {
	slot := &q.device.cooperative
	slot.mu.Lock()
	defer slot.mu.Unlock()
	q.usersMu.Lock()
	q.users = slices.DeleteFunc(q.users, func(user *cooperativeQueue) bool { return user == q })
	unused := len(q.users) == 0
	q.usersMu.Unlock()
	if !unused {
		return nil
	}
	if slot.shared == q.sharedQueue {
		slot.shared = nil
	}
	return q.queue.Close()
}
