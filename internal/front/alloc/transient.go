package alloc

import (
	"fmt"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Transient is memory that is allocated and freed in queue order.
//
// If only one queue has used it, its block is reusable from its dealloca on. That
// queue runs in order, so its next alloca can take the block while the earlier work
// is still in flight. Both then refer to the block: it is counted as the later
// one's, and freed when both have been destroyed.
type Transient struct {
	allocation
	// queue is the one that may reuse the block, after the dealloca.
	queue core.QueueID
	// reusableAt is the index in heap.reusable plus one, or zero if t is not there.
	reusableAt int32
	// charge is nil without a budget.
	charge *charge
	// inherited is the batch of the dealloca that gave t its block, if one did, and
	// deallocated that of its own.
	inherited, deallocated Batch
}

// Batch is a place in a queue's work.
type Batch struct {
	// Ended holds the number of the queue's latest batch that has ended.
	Ended  *atomic.Uint64
	Number uint64
}

// AwaitsEarlierWork implements [core.Heir].
func (t *Transient) AwaitsEarlierWork() bool {
	return t.inherited.Ended != nil && t.inherited.Ended.Load() < t.inherited.Number
}

// Alloca returns memory that has no address until Prepare. The caller drops the
// creator's reference, as after [core.Device.Register]. The budget may be nil.
func (a *Allocator) Alloca(request hal.Allocation, name string, budget *Budget) (*Transient, error) {
	switch {
	case request.Size == 0:
		return nil, fmt.Errorf("%w: a size of 0 bytes", hal.ErrInvalidArgument)
	case budget != nil && request.Size > budget.Capacity:
		return nil, fmt.Errorf("%w: %d bytes can never fit a budget of %d", hal.ErrOutOfMemory, request.Size, budget.Capacity)
	}
	t := new(Transient)
	if budget != nil {
		t.charge = &charge{budget: budget, bytes: request.Size}
	}
	t.Placement = core.Transient
	if err := a.describe(&t.allocation, request, name); err != nil {
		return nil, err
	}
	if err := a.device.Register(&t.Resource, t, core.Owned); err != nil {
		return nil, err
	}
	return t, nil
}

// Prepare gives t its memory, for work on queue. It never blocks: if the budget or
// the device has no room yet, it returns the point at which to call it again. Once t
// has memory it does nothing, since an issue may be tried again.
func (t *Transient) Prepare(queue core.QueueID) (timeline.Point, error) {
	if t.Base.Buffer != nil {
		return timeline.Point{}, nil
	}
	if t.charge != nil {
		grant := t.charge.request()
		if reached, _ := grant.Reached(); !reached {
			t.Device().Work.Hasten(func(r *core.Resource) bool { return r.Closed() && budgetOf(r) == t.charge.budget })
			return grant, nil
		}
	}
	if reused := t.reuseBlock(queue); !reused {
		if freed, err := t.newBlock(); err != nil || freed.Timeline != nil {
			return freed, err
		}
	}
	t.MarkAllocated(queue)
	return timeline.Point{}, nil
}

func (t *Transient) newBlock() (freed timeline.Point, err error) {
	if err = t.tryAllocate(); err != nil {
		freed, err = t.heap.allocator.retryOnce(t.request(), err, t.tryAllocate)
	}
	if err != nil {
		t.refund()
		return freed, fmt.Errorf("alloca: %w", err)
	}
	return freed, nil
}

func budgetOf(r *core.Resource) *Budget {
	if t, ok := r.Object().(*Transient); ok && t.charge != nil {
		return t.charge.budget
	}
	return nil
}

// FreeIsAwaited reports whether an alloca waits for the budget that m is charged to.
func FreeIsAwaited(m *core.Memory) bool {
	budget := budgetOf(&m.Resource)
	return budget != nil && budget.hasWaiting()
}

// reuseBlock takes a block that queue has lately deallocated, if one fits.
func (t *Transient) reuseBlock(queue core.QueueID) bool {
	if !t.pooled() {
		return false
	}
	h, size := t.heap, t.Whole.Length
	h.mu.Lock()
	best := h.bestReusable(queue, size)
	if best == nil {
		h.mu.Unlock()
		return false
	}
	best.removeReusable()
	t.take(best.block)
	t.inherited = best.deallocated
	t.block.ExtraRefs++
	if change := size - best.Whole.Length; change != 0 {
		h.account.use(change)
	}
	h.mu.Unlock()
	if t.Device().Log.On(debuglog.Memory) {
		logMemory("free", &best.Memory)
		logMemory("allocate", &t.Memory)
	}
	return true
}

// bestReusable returns the alloca with the tightest block for size bytes, among the
// latest that queue has deallocated, or nil. It wastes an eighth at most. mu is held.
func (h *heap) bestReusable(queue core.QueueID, size int64) (best *Transient) {
	const recent, wasteShift = 32, 3
	for i := len(h.reusable) - 1; i >= max(0, len(h.reusable)-recent); i-- {
		t := h.reusable[i]
		if t.queue != queue || t.block.Size() < size || t.Whole.Length-size > size>>wasteShift {
			continue
		}
		if best == nil || t.block.Size() < best.block.Size() {
			best = t
		}
		if t.Whole.Length == size {
			break
		}
	}
	return best
}

// Dealloca closes m in the order of a queue, whose open batch has a reference to it.
func Dealloca(m *core.Memory, queue core.QueueID, open Batch) {
	if t, ok := m.Object().(*Transient); ok {
		t.deallocate(queue, open)
	}
	m.Device().DeferError(m.Close())
}

func (t *Transient) deallocate(queue core.QueueID, open Batch) {
	user := t.MarkDeallocated()
	// Reuse a block before its work ends only if this queue alone used it and no budget counts it.
	if user != queue || t.block == nil || t.charge != nil {
		return
	}
	h := t.heap
	h.mu.Lock()
	h.reusable = append(h.reusable, t)
	t.queue, t.deallocated, t.reusableAt = queue, open, int32(len(h.reusable))
	h.mu.Unlock()
}

// removeReusable takes t out of heap.reusable. The heap's mu is held.
func (t *Transient) removeReusable() {
	reusable := t.heap.reusable
	last := reusable[len(reusable)-1]
	reusable[t.reusableAt-1], last.reusableAt = last, t.reusableAt
	reusable[len(reusable)-1], t.reusableAt = nil, 0
	t.heap.reusable = reusable[:len(reusable)-1]
}

// dropBlock ends t's claim to its block, and reports whether another alloca still
// has one.
func (t *Transient) dropBlock() (shared bool) {
	t.heap.mu.Lock()
	if t.reusableAt != 0 {
		t.removeReusable()
	}
	shared = t.block != nil && t.block.ExtraRefs > 0
	if shared {
		t.block.ExtraRefs--
	}
	t.heap.mu.Unlock()
	return shared
}

// Destroy implements [core.Object].
func (t *Transient) Destroy() (err error) {
	if shared := t.dropBlock(); !shared {
		err = t.allocation.Destroy()
	}
	t.refund()
	return err
}

func (t *Transient) refund() {
	if t.charge != nil {
		t.charge.end()
	}
}
