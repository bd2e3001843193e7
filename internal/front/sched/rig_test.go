package sched_test

import (
	"context"
	"encoding/binary"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	_ "github.com/gohal/gohal/internal/devtools/testenv/seeded"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
)

// The numbers that docs/architecture.md promises.
const (
	maxBatchSize = 1024
	flushPeriod  = 2 * time.Millisecond
)

// rig is a scheduler with two hardware queues on a fake driver. It lives in a synctest
// bubble, so time passes and the device advances only when the test says so.
type rig struct {
	t         require.TestingT
	ctx       context.Context
	fake      *fakedriver.Device
	device    core.Device
	allocator *alloc.Allocator
	scheduler *sched.Scheduler
	clients   [2]sched.Client
	queues    [2]*sched.HardwareQueue
	driver    []*fakedriver.Queue
	kernel    *core.Function
}

func withRig(t *testing.T, config fakedriver.Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config)
		defer r.close()
		test(t, r)
	})
}

func newRig(t require.TestingT, config fakedriver.Config) *rig {
	r := &rig{t: t, ctx: context.Background(), fake: fakedriver.New(t, config)}
	r.device.HAL, r.device.Info = r.fake, r.fake.Info()
	r.allocator = alloc.New(&r.device)
	r.scheduler = sched.New(&r.device, r.allocator, len(r.queues))
	r.device.Trim, r.device.Work = r.allocator.Trim, r.scheduler
	for i := range r.queues {
		require.NoError(t, r.scheduler.Acquire(&r.clients[i], hal.QueueConfig{}))
		r.queues[i] = r.clients[i].Queue()
		require.NoError(t, r.queues[i].Admit(r.ctx))
	}
	r.driver, r.kernel = r.fake.Queues(), r.load("kernel")
	return r
}

// close closes the device, which must let go of everything. It is safe twice.
func (r *rig) close() {
	require.NoError(r.t, r.device.Close(func() error { return r.scheduler.Close(time.Second) }))
	synctest.Wait()
	require.True(r.t, r.fake.Closed(), "something still holds the device")
}

func (r *rig) load(name string) *core.Function {
	loaded, err := r.fake.Load(r.ctx, hal.Source{})
	require.NoError(r.t, err)
	executable := &core.Executable{HAL: loaded}
	require.NoError(r.t, r.device.Register(&executable.Resource, executable, core.Owned))
	executable.Release()
	f, err := loaded.Function(name)
	require.NoError(r.t, err)
	return core.NewFunction(executable, f, f.Info(), nil)
}

const bufferBytes = 16

func (r *rig) buffer() *core.Buffer {
	m, err := r.allocator.Allocate(r.ctx, hal.Allocation{Size: bufferBytes}, "data", core.Owned)
	require.NoError(r.t, err)
	return &m.Whole
}

// barrier returns an operation with no work.
func (r *rig) barrier() *sched.Op {
	op := new(sched.Op)
	op.Device = &r.device
	op.Reset()
	return op
}

func arguments(id uint32, b *core.Buffer) []encode.Arg {
	return []encode.Arg{encode.NumberArg(4, uint64(id), 0), encode.BufferArg(encode.ArgBuffer, b, 0, 0)}
}

// dispatch and fill return an operation that ran will list by its id.
func (r *rig) dispatch(id uint32, b *core.Buffer) *sched.Op {
	op, grid := r.barrier(), encode.NewGrid([]int{1})
	require.NoError(r.t, op.Dispatch(r.kernel, &grid, arguments(id, b)))
	return op
}

func (r *rig) fill(id uint32, b *core.Buffer) *sched.Op {
	op := r.barrier()
	require.NoError(r.t, op.Fill(b, encode.Pattern{Bits: id, Size: 4}))
	return op
}

// execute returns the execution of a new list that fills b count times, through a
// slot, and a function that closes the list.
func (r *rig) execute(id uint32, b *core.Buffer, count int) (op *sched.Op, closeList func()) {
	recorder, err := encode.NewRecorder(&r.device, true, false)
	require.NoError(r.t, err)
	slot, err := recorder.Slot(bufferBytes)
	require.NoError(r.t, err)
	for range count {
		require.NoError(r.t, recorder.Record(func(b *encode.Builder) error { return b.Fill(slot, encode.Pattern{Bits: id, Size: 4}) }))
	}
	op = r.barrier()
	op.Recording, err = recorder.Finish()
	require.NoError(r.t, err)
	require.NoError(r.t, op.BindBuffers(op.Recording, nil, 1, func(int) *core.Buffer { return b }))
	return op, func() { require.NoError(r.t, op.Recording.Close()) }
}

// alloca returns an operation that allocates the buffer.
func (r *rig) alloca(budget *alloc.Budget) (*sched.Op, *core.Buffer) {
	t, err := r.allocator.Alloca(hal.Allocation{Size: bufferBytes}, "", budget)
	require.NoError(r.t, err)
	t.Release()
	op := r.barrier()
	op.Alloca = t
	return op, &t.Whole
}

func (r *rig) dealloca(b *core.Buffer) *sched.Op {
	op := r.barrier()
	op.Use(b.Span, 0)
	op.Dealloca = true
	return op
}

func newPoint() timeline.Point { return timeline.Point{Timeline: new(timeline.Timeline), Value: 1} }

// submit submits op with no signal, and lets the scheduler's goroutines catch up.
func (r *rig) submit(queue int, op *sched.Op, waits ...timeline.Point) {
	op.Waits = append(op.Waits, waits...)
	require.NoError(r.t, r.queues[queue].Submit(op))
	synctest.Wait()
}

// signal is submit for an operation that signals the point it returns.
func (r *rig) signal(queue int, op *sched.Op, waits ...timeline.Point) timeline.Point {
	point := newPoint()
	op.Signals = append(op.Signals, point)
	r.submit(queue, op, waits...)
	return point
}

// raise signals a point from the host.
func (r *rig) raise(p timeline.Point) {
	p.Timeline.Raise(p.Value)
	synctest.Wait()
}

func (r *rig) step(queue int) bool {
	defer synctest.Wait()
	return r.driver[queue].Step()
}

func (r *rig) sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// finish runs the device and the clock until nothing more happens. It never polls.
func (r *rig) finish() {
	for stepped := true; stepped; {
		r.sleep(2 * flushPeriod)
		stepped = false
		for queue := range r.driver {
			for r.step(queue) {
				stepped = true
			}
		}
	}
}

// ran returns the id of each submission that the device has run, in order.
func (r *rig) ran() (ids []uint32) {
	for _, s := range r.fake.Ran() {
		switch {
		case len(s.Commands) == 0:
		case s.Commands[0].Op == hal.OpDispatch:
			ids = append(ids, binary.LittleEndian.Uint32(s.Commands[0].Data[8:]))
		default:
			ids = append(ids, s.Commands[0].Pattern)
		}
	}
	return ids
}

// reached polls a point that has not failed.
func (r *rig) reached(p timeline.Point) bool {
	reached, err := p.Poll()
	require.NoError(r.t, err)
	return reached
}

func failure(p timeline.Point) error {
	_, err := p.Poll()
	return err
}
