package sched_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/core"
)

// The fake driver fails the test if it runs anything that has been freed.
func TestWorkKeepsWhatItUsesUntilItEnds(t *testing.T) {
	for name, submit := range map[string]func(*rig, *core.Buffer) (start func()){
		"fast path": func(r *rig, b *core.Buffer) func() {
			r.submit(0, r.dispatch(1, b))
			require.Equal(r.t, 1, r.driver[0].FastCalls())
			return func() {}
		},
		"general path": func(r *rig, b *core.Buffer) func() {
			r.submit(0, r.dispatch(1, b), r.signal(1, r.barrier()))
			require.Zero(r.t, r.driver[0].FastCalls())
			return func() {}
		},
		"list": func(r *rig, b *core.Buffer) func() {
			op, closeList := r.execute(1, b, 1)
			r.submit(0, op)
			closeList()
			return func() {}
		},
		"parked": func(r *rig, b *core.Buffer) func() {
			gate := newPoint()
			r.submit(0, r.dispatch(1, b), gate)
			return func() { r.raise(gate) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fakedriver.Config{Capabilities: hal.CapDeviceWaits}, func(t *testing.T, r *rig) {
				b := r.buffer()
				start := submit(r, b)
				require.NoError(t, b.Close())
				require.NoError(t, r.kernel.Executable.Close())
				start()
				r.finish()
				assert.Equal(t, []uint32{1}, r.ran())
				assert.Zero(t, r.fake.OpenBuffers(), "the buffer was never freed")
				assert.Error(t, r.kernel.Executable.Retain(), "the executable was never freed")
			})
		})
	}
}

func TestEachBatchKeepsItsOwnReference(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		b := r.buffer()
		first := r.signal(0, r.dispatch(1, b))
		r.submit(0, r.dispatch(2, b))
		r.submit(1, r.dispatch(3, b))
		require.NoError(t, b.Close())
		require.NoError(t, r.kernel.Executable.Close())
		r.step(0)
		require.True(t, r.reached(first))
		r.finish()
		assert.Equal(t, []uint32{1, 2, 3}, r.ran())
		assert.Zero(t, r.fake.OpenBuffers())
	})
}

// probe is an object that runs a function when it is destroyed.
type probe struct {
	core.Memory
	onDestroy func()
}

func (p *probe) Destroy() error {
	p.onDestroy()
	return nil
}

func TestMemoryIsFreeBeforeTheSignalIsSeen(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		done, destroyed := newPoint(), false
		p := &probe{onDestroy: func() {
			reached, _ := done.Reached()
			assert.False(t, reached, "the signal came before the free")
			destroyed = true
		}}
		require.NoError(t, r.device.Register(&p.Resource, p, core.Owned))
		p.Release()
		p.Describe(&r.device, hal.Allocation{})
		op := r.dealloca(&p.Whole)
		op.Signals = append(op.Signals, done)
		r.submit(0, op)
		assert.False(t, destroyed)
		r.step(0)
		assert.True(t, r.reached(done))
		assert.True(t, destroyed)
	})
}

func TestWorkOnAnAllocaNeedsItsMemory(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		alloca, b := r.alloca(nil)
		early, late := r.dispatch(1, b), r.dispatch(3, b)
		require.ErrorIs(t, r.queues[0].Submit(early), hal.ErrState)
		r.submit(0, alloca)
		r.submit(0, r.dispatch(2, b))
		r.submit(0, r.dealloca(b))
		require.ErrorIs(t, r.queues[0].Submit(late), hal.ErrClosed)
		r.finish()
		assert.Equal(t, []uint32{2}, r.ran())
		assert.Zero(t, r.fake.OpenBuffers())
	})
}

func TestCloseFailsAllUnfinishedWorkAndFreesItsMemoryLast(t *testing.T) {
	withRig(t, fakedriver.Config{}, func(t *testing.T, r *rig) {
		call, ended := r.barrier(), make(chan struct{})
		call.Host = func(ctx context.Context) error {
			defer close(ended)
			<-ctx.Done()
			return ctx.Err()
		}
		b := r.buffer()
		finished, running := r.signal(0, r.fill(1, r.buffer())), r.signal(0, r.dispatch(2, b))
		parked, onHost := r.signal(1, r.fill(3, r.buffer()), newPoint()), r.signal(1, call)
		require.NoError(t, b.Close())
		r.step(0)

		r.close()
		<-ended
		assert.True(t, r.reached(finished))
		assert.ErrorIs(t, failure(running), hal.ErrClosed)
		assert.ErrorIs(t, failure(parked), hal.ErrClosed)
		assert.ErrorIs(t, failure(onHost), hal.ErrClosed)
	})
}
