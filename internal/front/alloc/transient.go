package alloc

import (
	"context"
	"fmt"
	"slices"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Transient is memory that is allocated and freed in queue order.
//
// If only one queue has used it, its block is a spare from its dealloca on:
// that queue runs in order, so its next alloca can have the block while the
// work that used it is still in flight. The two then share the block: it counts
// as the later one's, and is free when both have ended.
type Transient struct {
	allocation
	// queue is the alloca's, and then the one that may take the block.
	queue core.QueueID
	// spare is one more than the place in the heap's spares, or zero.
	reusableAt int32
	// charge is nil without a budget.
	charge *charge
}

// Alloca returns memory with no address yet, for a queue to Place. The caller
// ends its creator's use, as after [core.Device.Register]. The budget may be nil.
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
	if !t.reuseBlock() {
		if err := t.allocate(ctx); err != nil {
			t.refund()
			return timeline.Point{}, fmt.Errorf("alloca: %w", err)
		}
	}
	t.MarkAllocated(t.queue)
	return timeline.Point{}, nil
}

// reuseBlock takes the block of a recent spare of about the right size, if there is one.
func (t *Transient) reuseBlock() bool {
	if !t.pooled() {
		return false
	}
	const recent, wasteShift = 32, 3
	h, size := t.heap, t.Whole.Length
	h.mu.Lock()
	defer h.mu.Unlock()
	var best *Transient
	for _, s := range slices.Backward(h.reusable[max(0, len(h.reusable)-recent):]) {
		fits := s.queue == t.queue && s.block.Size() >= size && s.Whole.Length-size <= size>>wasteShift
		if fits && (best == nil || s.block.Size() < best.block.Size()) {
			best = s
		}
		if fits && s.Whole.Length == size {
			break
		}
	}
	if best == nil {
		return false
	}
	best.removeReusable()
	t.take(best.block)
	t.block.ExtraRefs++
	if change := size - best.Whole.Length; change != 0 {
		h.account.use(change)
	}
	logMemory("free", &best.Memory)
	logMemory("allocate", &t.Memory)
	return true
}

// Dealloca closes m at the present place in a queue, whose open batch holds it.
func Dealloca(m *core.Memory, queue core.QueueID) {
	if t, ok := m.Object().(*Transient); ok {
		t.evict(queue)
	}
	m.Device().DeferError(m.Close())
}

func (t *Transient) evict(queue core.QueueID) {
	// A budget is a promise about bytes in use, so its blocks are not handed on.
	if t.MarkDeallocated() != queue || t.block == nil || t.charge != nil {
		return
	}
	h := t.heap
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reusable = append(h.reusable, t)
	t.queue, t.reusableAt = queue, int32(len(h.reusable))
}

// removeReusable takes t off the spares. The heap's mu is held.
func (t *Transient) removeReusable() {
	reusable := t.heap.reusable
	last := reusable[len(reusable)-1]
	reusable[t.reusableAt-1], last.reusableAt = last, t.reusableAt
	reusable[len(reusable)-1], t.reusableAt = nil, 0
	t.heap.reusable = reusable[:len(reusable)-1]
}

// dropBlock makes sure that nobody takes t's block from it any more, and reports
// whether others still share that block.
func (t *Transient) dropBlock() (shared bool) {
	t.heap.mu.Lock()
	defer t.heap.mu.Unlock()
	if t.reusableAt != 0 {
		t.removeReusable()
	}
	if shared = t.block != nil && t.block.ExtraRefs > 0; shared {
		t.block.ExtraRefs--
	}
	return shared
}

// Destroy implements [core.Object].
func (t *Transient) Destroy() (err error) {
	if !t.dropBlock() {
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
