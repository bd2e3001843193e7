package alloc_test

import (
	"context"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
)

const mebibyte = 1 << 20

// rig is an allocator on a fake driver, with two queues that the test steps by hand.
type rig struct {
	*alloc.Allocator
	t      require.TestingT
	ctx    context.Context
	fake   *fakedriver.Device
	device core.Device
	// inFlight holds, by queue, the memory that unfinished work uses, oldest first.
	inFlight map[core.QueueID][]*core.Memory
	// waits counts the times that the allocator wanted work to end.
	waits int
}

func newRig(t require.TestingT, config fakedriver.Config) *rig {
	r := &rig{t: t, ctx: context.Background(), fake: fakedriver.New(t, config), inFlight: make(map[core.QueueID][]*core.Memory)}
	r.device.HAL, r.device.Info = r.fake, r.fake.Info()
	r.Allocator = alloc.New(&r.device)
	r.device.Trim, r.device.Work = r.Trim, r
	return r
}

// Hasten implements [core.Work]. It leaves the stepping to the test.
func (r *rig) Hasten(wanted func(*core.Resource) bool) {
	for _, work := range r.inFlight {
		for _, m := range work {
			if wanted(&m.Resource) {
				r.waits++
			}
		}
	}
}

// AwaitUsers implements [core.Work].
func (r *rig) AwaitUsers(context.Context, core.Span) error { return r.finish() }

// close closes the device, which must give everything back to the driver.
func (r *rig) close() {
	require.NoError(r.t, r.device.Close(r.finish))
	require.True(r.t, r.fake.Closed(), "something still holds the device")
}

// use does what the scheduler does when it issues work on m.
func (r *rig) use(queue core.QueueID, m *core.Memory) {
	require.NoError(r.t, m.Retain())
	require.NoError(r.t, m.Use(queue))
	r.inFlight[queue] = append(r.inFlight[queue], m)
}

// step ends the oldest work of a queue, if it has any.
func (r *rig) step(queue core.QueueID) {
	if work := r.inFlight[queue]; len(work) > 0 {
		r.inFlight[queue] = work[1:]
		work[0].Release()
	}
}

func (r *rig) finish() error {
	for queue, work := range r.inFlight {
		for range work {
			r.step(queue)
		}
	}
	return nil
}

func (r *rig) allocate(size int64) *core.Memory {
	m, err := r.Allocate(r.ctx, hal.Allocation{Size: size}, "", core.Owned)
	require.NoError(r.t, err)
	return m
}

// declare returns an alloca that has no memory yet.
func (r *rig) declare(size int64, budget *alloc.Budget) *alloc.Transient {
	t, err := r.Alloca(hal.Allocation{Size: size}, "", budget)
	require.NoError(r.t, err)
	t.Release()
	return t
}

// prepare reports whether t has its memory now.
func (r *rig) prepare(queue core.QueueID, t *alloc.Transient) bool {
	room, err := t.Prepare(queue)
	require.NoError(r.t, err)
	return room.Timeline == nil
}

func (r *rig) alloca(queue core.QueueID, size int64, budget *alloc.Budget) *core.Memory {
	t := r.declare(size, budget)
	require.True(r.t, r.prepare(queue, t))
	return &t.Memory
}

func (r *rig) dealloca(queue core.QueueID, m *core.Memory) {
	r.use(queue, m)
	alloc.Dealloca(m, queue, alloc.Batch{})
}
