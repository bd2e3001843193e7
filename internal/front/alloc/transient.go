package alloc

import (
	"context"
	"fmt"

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
	// queue is that of the alloca. After the dealloca, it is the one that may reuse the block.
	queue core.QueueID
	// reusableAt is the index in heap.reusable plus one, or zero if t is not there.
	reusableAt int32
	// charge is nil without a budget.
	charge *charge
}

// Alloca returns memory that has no address until Prepare. The caller drops the
// creator's reference, as after [core.Device.Register]. The budget may be nil.
func (a *Allocator) Alloca(request hal.Allocation, name string, queue core.QueueID, budget *Budget) (*Transient, error) {
	switch {
	case request.Size == 0:
		return nil, fmt.Errorf("%w: a size of 0 bytes", hal.ErrInvalidArgument)
	case budget != nil && request.Size > budget.Capacity:
		return nil, fmt.Errorf("%w: %d bytes can never fit a budget of %d", hal.ErrOutOfMemory, request.Size, budget.Capacity)
	}
	t := &Transient{queue: queue}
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

// Prepare gives t its memory, or returns the point at which its budget will have
// room. Once t has memory it does nothing, since an issue may be tried again.
func (t *Transient) Prepare(ctx context.Context) (timeline.Point, error) {
	if t.Base.Buffer != nil {
		return timeline.Point{}, nil
	}
	if t.charge != nil {
		grant := t.charge.request()
		if reached, _ := grant.Reached(); !reached {
			return grant, nil
		}
	}
	if reused := t.reuseBlock(); !reused {
		if err := t.allocate(ctx); err != nil {
			t.refund()
			return timeline.Point{}, fmt.Errorf("alloca: %w", err)
		}
	}
	t.MarkAllocated(t.queue)
	return timeline.Point{}, nil
}

// reuseBlock takes a block that t's queue has lately deallocated, if one fits.
func (t *Transient) reuseBlock() bool {
	if !t.pooled() {
		return false
	}
	h, size := t.heap, t.Whole.Length
	h.mu.Lock()
	best := h.bestReusable(t.queue, size)
	if best == nil {
		h.mu.Unlock()
		return false
	}
	best.removeReusable()
	t.take(best.block)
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
func Dealloca(m *core.Memory, queue core.QueueID) {
	if t, ok := m.Object().(*Transient); ok {
		t.deallocate(queue)
	}
	m.Device().DeferError(m.Close())
}

func (t *Transient) deallocate(queue core.QueueID) {
	user := t.MarkDeallocated()
	// Reuse a block before its work ends only if this queue alone used it and no budget counts it.
	if user != queue || t.block == nil || t.charge != nil {
		return
	}
	h := t.heap
	h.mu.Lock()
	h.reusable = append(h.reusable, t)
	t.queue, t.reusableAt = queue, int32(len(h.reusable))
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
