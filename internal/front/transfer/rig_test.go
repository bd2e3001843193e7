package transfer_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
	"github.com/gohal/gohal/internal/front/transfer"
)

const (
	slotBytes = 100
	// patience turns a hang into a failure. No test that passes waits for it.
	patience = 20 * time.Second
)

// rig is a mover on a fake driver with two GPUs that are not peers. It cannot live in
// a synctest bubble, since a wait for a copy spins until some real time has passed.
type rig struct {
	*transfer.Mover
	t         *testing.T
	ctx       context.Context
	random    *rand.Rand
	fake      *fakedriver.Device
	device    core.Device
	allocator *alloc.Allocator
	scheduler *sched.Scheduler
}

func newRig(t *testing.T, seed uint64, capabilities hal.Capability, config transfer.Config) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	r := &rig{t: t, ctx: ctx, random: rand.New(rand.NewPCG(seed, 0)), fake: fakedriver.New(t, fakedriver.Config{GPUs: 2, Capabilities: capabilities})}
	r.device.HAL, r.device.Info = r.fake, r.fake.Info()
	r.allocator = alloc.New(&r.device)
	r.scheduler = sched.New(&r.device, r.allocator, 1)
	config.SlotBytes = slotBytes
	r.Mover = transfer.New(&r.device, r.allocator, r.scheduler, config)
	r.device.Trim, r.device.Work = r.allocator.Trim, r.scheduler
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, r.device.Close(func() error { return r.scheduler.Close(0) }))
		assert.True(t, r.fake.Closed(), "something still holds the device")
	})
	return r
}

func (r *rig) randomBytes(length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(r.random.Uint32())
	}
	return data
}

// span returns random bytes at an odd offset into new memory.
func (r *rig) span(length int, kind hal.MemoryType, gpu int) core.Span {
	m, err := r.allocator.Allocate(r.ctx, hal.Allocation{Size: int64(length) + 3, Type: kind, GPU: gpu}, "", core.Owned)
	require.NoError(r.t, err)
	span := m.Whole.Part(3, int64(length))
	copy(contents(span), r.randomBytes(length))
	return span
}

func contents(s core.Span) []byte { return fakedriver.Contents(s.Range()) }

// file is an [io.WriterAt] into a slice that is long enough.
type file []byte

func (f file) WriteAt(p []byte, offset int64) (int, error) { return copy(f[offset:], p), nil }

// job is a transfer in the background.
type job struct {
	// running ends with the transfer.
	running context.Context
	result  chan error
}

func (r *rig) start(transfer func() error) job {
	running, end := context.WithCancel(r.ctx)
	j := job{running, make(chan error, 1)}
	go func() {
		defer end()
		j.result <- transfer()
	}()
	return j
}

// finish steps random queues until a transfer has ended, and returns its error.
func (r *rig) finish(j job) error {
	for j.running.Err() == nil {
		if ready := r.fake.AwaitWork(j.running); len(ready) > 0 {
			ready[r.random.IntN(len(ready))].Step()
		}
	}
	return <-j.result
}

// awaitCopies waits until the first queue has been given count submissions.
func (r *rig) awaitCopies(count int) *fakedriver.Queue {
	require.Eventually(r.t, func() bool {
		queues := r.fake.Queues()
		return len(queues) > 0 && len(queues[0].Submitted()) >= count
	}, patience, 100*time.Microsecond)
	return r.fake.Queues()[0]
}

func (r *rig) client(gpu int) *sched.Client {
	client := new(sched.Client)
	assert.NoError(r.t, r.scheduler.Acquire(client, hal.QueueConfig{GPU: gpu}))
	return client
}

// copy is a queue's Copy on a GPU, and the wait for it.
func (r *rig) copy(gpu int, to, from core.Span) error {
	op := &sched.Op{Client: r.client(gpu)}
	queue := op.Client.Queue()
	op.Reset()
	op.CopySpans(to, from)
	r.Route(op, gpu)
	op.Signals = append(op.Signals, newPoint())
	if err := queue.Admit(r.ctx); err != nil {
		return err
	}
	if err := queue.Submit(op); err != nil {
		return err
	}
	return op.Signals[0].Wait(r.ctx)
}

func newPoint() timeline.Point { return timeline.Point{Timeline: new(timeline.Timeline), Value: 1} }
