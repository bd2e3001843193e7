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
	queue core.User
	// spare is one more than the place in the heap's spares, or zero.
	spare int32
	// charge is nil without a budget.
	charge *charge
}

// Alloca returns memory with no address yet, for a queue to Place. The caller
// ends its creator's use, as after [core.Device.Adopt]. The budget may be nil.
func (a *Allocator) Alloca(request hal.Allocation, name string, queue core.User, budget *Budget) (*Transient, error) {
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
	if err := a.device.Adopt(&t.Resource, t, core.Owned); err != nil {
		return nil, err
	}
	return t, nil
}

// Prepare gives t its memory, or returns the point at which its budget will have room.
func (t *Transient) Prepare(ctx context.Context) (timeline.Point, error) {
	if t.charge != nil {
		turn := t.charge.make()
		if reached, _ := turn.Reached(); !reached {
			return turn, nil
		}
	}
	if !t.inherit() {
		if err := t.back(ctx); err != nil {
			t.repay()
			return timeline.Point{}, fmt.Errorf("alloca: %w", err)
		}
	}
	t.Place(t.queue)
	return timeline.Point{}, nil
}

// inherit takes the block of a recent spare of about the right size, if there is one.
func (t *Transient) inherit() bool {
	if !t.pooled() {
		return false
	}
	const recent, wasteShift = 32, 3
	h, size := t.heap, t.Whole.Length
	h.mu.Lock()
	defer h.mu.Unlock()
	var best *Transient
	for _, s := range slices.Backward(h.spares[max(0, len(h.spares)-recent):]) {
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
	best.unlist()
	t.take(best.block)
	t.block.Sharers++
	if change := size - best.Whole.Length; change != 0 {
		h.account.use(change)
	}
	logMemory("free", &best.Memory)
	logMemory("allocate", &t.Memory)
	return true
}

// Dealloca closes m at the present place in a queue, whose open batch holds it.
func Dealloca(m *core.Memory, queue core.User) {
	if t, ok := m.Object().(*Transient); ok {
		t.evict(queue)
	}
	m.Device().Defer(m.Close())
}

func (t *Transient) evict(queue core.User) {
	// A budget is a promise about bytes in use, so its blocks are not handed on.
	if t.Evict() != queue || t.block == nil || t.charge != nil {
		return
	}
	h := t.heap
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spares = append(h.spares, t)
	t.queue, t.spare = queue, int32(len(h.spares))
}

// unlist takes t off the spares. The heap's mu is held.
func (t *Transient) unlist() {
	spares := t.heap.spares
	last := spares[len(spares)-1]
	spares[t.spare-1], last.spare = last, t.spare
	spares[len(spares)-1], t.spare = nil, 0
	t.heap.spares = spares[:len(spares)-1]
}

// withdraw makes sure that nobody takes t's block from it any more, and reports
// whether others still share that block.
func (t *Transient) withdraw() (shared bool) {
	t.heap.mu.Lock()
	defer t.heap.mu.Unlock()
	if t.spare != 0 {
		t.unlist()
	}
	if shared = t.block != nil && t.block.Sharers > 0; shared {
		t.block.Sharers--
	}
	return shared
}

// Destroy implements [core.Object].
func (t *Transient) Destroy() (err error) {
	if !t.withdraw() {
		err = t.allocation.Destroy()
	}
	t.repay()
	return err
}

func (t *Transient) repay() {
	if t.charge != nil {
		t.charge.end()
	}
}
