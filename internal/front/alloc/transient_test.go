package alloc_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
)

func TestABlockInFlightIsReusedOnlyByItsOneQueue(t *testing.T) {
	const size = 8 << 10
	for name, tc := range map[string]struct {
		alsoUsedBy, next core.QueueID
		budget           *alloc.Budget
		nextSize         int64
		reused           bool
	}{
		"the same queue":      {1, 1, nil, size, true},
		"a little less":       {1, 1, nil, size - size/16, true},
		"much less":           {1, 1, nil, size / 2, false},
		"more":                {1, 1, nil, size + 1, false},
		"another queue":       {1, 2, nil, size, false},
		"used by another":     {2, 1, nil, size, false},
		"used by the host":    {core.ManyQueues, 1, nil, size, false},
		"counted by a budget": {1, 1, &alloc.Budget{Capacity: size}, size, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, fakedriver.Config{Pooled: true})
			defer r.close()
			first := r.alloca(1, size, tc.budget)
			r.use(tc.alsoUsedBy, first)
			r.dealloca(1, first)
			next := r.alloca(tc.next, tc.nextSize, nil)
			assert.Equal(t, tc.reused, next.Base.Address == first.Base.Address, "whether the block was reused")
		})
	}
}

func TestABudgetGrantsTheOldestThatFitsOnceWorkHasEnded(t *testing.T) {
	r := newRig(t, fakedriver.Config{Pooled: true})
	defer r.close()
	budget := &alloc.Budget{Capacity: 10}
	first := r.alloca(1, 8, budget)
	large, cancelled, medium := r.declare(9, budget), r.declare(3, budget), r.declare(5, budget)
	for _, waiting := range []*alloc.Transient{large, cancelled, medium} {
		assert.False(t, r.prepare(1, waiting))
	}
	assert.True(t, r.prepare(2, r.declare(1, budget)), "it fits, though others came first")

	r.dealloca(1, first)
	assert.True(t, alloc.FreeIsAwaited(first))
	assert.False(t, r.prepare(1, large), "the memory is still in use")
	r.step(1)
	assert.True(t, r.prepare(1, large), "smaller ones overtook the oldest")
	require.NoError(t, cancelled.Close())
	assert.False(t, r.prepare(1, medium))
	require.NoError(t, large.Close())
	assert.True(t, r.prepare(1, medium))
	assert.True(t, r.prepare(1, r.declare(4, budget)), "the cancelled one was granted")

	_, err := r.Alloca(hal.Allocation{Size: 11}, "", budget)
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
}

func TestAnAllocaThatFailsGivesItsBudgetBack(t *testing.T) {
	r := newRig(t, fakedriver.Config{Memory: 100})
	defer r.close()
	budget, hog := &alloc.Budget{Capacity: 60}, r.allocate(60)
	_, err := r.declare(60, budget).Prepare(1)
	require.ErrorIs(t, err, hal.ErrOutOfMemory)
	require.NoError(t, hog.Close())
	assert.True(t, r.prepare(1, r.declare(60, budget)))
}

// lease is memory beside what the test has done with it.
type lease struct {
	*core.Memory
	// queue is that of its alloca, or zero for an ordinary allocation.
	queue core.QueueID
	// shared is set once another queue has used it, and deallocated by its own queue's dealloca.
	shared, deallocated bool
}

// workload makes random calls on two queues.
type workload struct {
	rig *rig
	// leases holds the memory that is open or in use, oldest first.
	leases []*lease
}

var (
	anyQueue = rapid.SampledFrom([]core.QueueID{1, 2})
	anySize  = rapid.SampledFrom([]int64{4096, 4000, 3900, 256, 1})
)

func (w *workload) pick(t *rapid.T) *lease {
	open := slices.DeleteFunc(slices.Clone(w.leases), func(l *lease) bool { return l.Closed() })
	if len(open) == 0 {
		t.Skip()
	}
	return open[len(open)-1-rapid.IntRange(0, len(open)-1).Draw(t, "age")]
}

func (w *workload) Allocate(t *rapid.T) {
	w.leases = append(w.leases, &lease{Memory: w.rig.allocate(anySize.Draw(t, "size"))})
}

func (w *workload) Alloca(t *rapid.T) {
	queue := anyQueue.Draw(t, "queue")
	w.leases = append(w.leases, &lease{Memory: w.rig.alloca(queue, anySize.Draw(t, "size"), nil), queue: queue})
}

func (w *workload) Use(t *rapid.T) {
	l, queue := w.pick(t), anyQueue.Draw(t, "queue")
	w.rig.use(queue, l.Memory)
	l.shared = l.shared || queue != l.queue
}

func (w *workload) Dealloca(t *rapid.T) {
	l, queue := w.pick(t), anyQueue.Draw(t, "queue")
	w.rig.dealloca(queue, l.Memory)
	l.deallocated = queue == l.queue
}

func (w *workload) Close(t *rapid.T) { require.NoError(t, w.pick(t).Close()) }

func (w *workload) Step(t *rapid.T) { w.rig.step(anyQueue.Draw(t, "queue")) }

// Check allows two leases to overlap only if one queue runs all work on the older
// before any on the newer.
func (w *workload) Check(t *rapid.T) {
	w.leases = slices.DeleteFunc(w.leases, func(l *lease) bool {
		return l.Closed() && !slices.Contains(w.rig.inFlight[1], l.Memory) && !slices.Contains(w.rig.inFlight[2], l.Memory)
	})
	for i, newer := range w.leases {
		for _, older := range w.leases[:i] {
			a, b := older.Base, newer.Base
			if a.Address < b.Address+uint64(b.Length) && b.Address < a.Address+uint64(a.Length) {
				require.True(t, older.deallocated && !older.shared && older.queue == newer.queue, "%+v overlaps %+v", *newer, *older)
			}
		}
		if !newer.Closed() {
			found, offset := w.rig.Lookup(newer.Base.Address + uint64(newer.Base.Length) - 1)
			require.Same(t, newer.Memory, found)
			require.Equal(t, newer.Base.Length-1, offset)
		}
	}
}

func TestNoInterleavingHandsOutMemoryThatIsInUse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &workload{rig: newRig(t, fakedriver.Config{Pooled: true})}
		for range 4 { // Reuse takes several steps to come about.
			t.Repeat(rapid.StateMachineActions(w))
		}
		w.rig.close()
		usage := w.rig.Usage()[0]
		require.Equal(t, alloc.Usage{PeakInUse: usage.PeakInUse}, usage)
	})
}
