package amdgpu_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// withoutBarrierValue opens a chip that has no packet to wait for a counter.
func withoutBarrierValue(t *testing.T) *bare {
	t.Helper()
	b := openBare(t, vgpu.New(), rig.Must(driver.ParseURI("vgpu://gfx1100?gpus=2"))(t))
	require.False(t, b.dev.Info().Capabilities.Has(hal.CapDeviceWaits))
	return b
}

func (q *bareQueue) makeAwaitable(value uint64) bool {
	awaitable, _ := hal.Extension[hal.AwaitableQueue](q.Queue)
	return awaitable.MakeAwaitable(value)
}

// startAfter is start, behind the latest signal of each producer.
func (q *bareQueue) startAfter(c *hal.Command, producers ...*bareQueue) {
	s := hal.Submission{Command: c, Signal: true}
	for _, producer := range producers {
		require.True(q.b, producer.makeAwaitable(producer.signals))
		s.Waits = append(s.Waits, hal.Wait{Semaphore: producer.Semaphore(), Value: producer.signals})
	}
	require.NoError(q.b, q.Submit(&s))
	q.signals++
}

// assertWaits checks that the queue's last signal does not come while another queue goes on.
func (q *bareQueue) assertWaits(bystander *bareQueue) {
	for range 3 {
		require.NoError(q.b, bystander.run(nil))
	}
	assert.Less(q.b, rig.Must(q.Semaphore().Value())(q.b), q.signals, "the wait was skipped")
}

func TestOrderOfTwoQueuesThroughGates(t *testing.T) {
	b := withoutBarrierValue(t)
	memory, words := b.pinned()
	copy(words, rig.Ramp(0))
	add := b.command("add", rig.Items, 1, memory, memory)
	from, to := b.queue(false), b.queue(false)
	for range 3 { // The later rounds reuse the gates.
		open := from.hold()
		for range 10 {
			to.startAfter(add, from)
			from, to = to, from
		}
		open()
		require.NoError(t, from.wait())
	}
	assert.Equal(t, rig.Ramp(30), words)
}

func TestOrderOfAGateAfterItsKernel(t *testing.T) {
	b := withoutBarrierValue(t)
	producer, consumer, bystander := b.queue(false), b.queue(false), b.queue(false)
	// The seed decides whether a packet that may overtake does, so it gets several chances.
	for range 6 {
		openFirst, second := producer.hold(), producer.gate()
		require.NoError(t, producer.start(b.command("hold", 1, 0, second)))
		consumer.startAfter(nil, producer)
		openFirst()
		second.await()
		consumer.assertWaits(bystander)
		second.open()
		require.NoError(t, consumer.wait())
	}
}

// The work is private but for what the wait makes visible, and a wait that is met needs no packet.
func TestOrderOfAGPUAfterAnothersGate(t *testing.T) {
	b := withoutBarrierValue(t)
	shared := closing(t, rig.Must(b.dev.Allocate(hal.Allocation{Size: 4 * rig.Items}))(t))
	host, words := b.pinned()
	producer, consumer := b.queue(false), &bareQueue{Queue: closing(t, rig.Must(b.dev.NewQueue(hal.QueueConfig{GPU: 1}))(t)), b: b}
	consumer.adds("add", host, words)
	for _, met := range []bool{true, false} {
		copy(words, rig.Ramp(0))
		open := producer.hold()
		require.NoError(t, producer.start(b.command("add", rig.Items, 1, shared, host)))
		if met {
			open()
			require.NoError(t, producer.wait())
		}
		consumer.startAfter(nil, producer)
		require.NoError(t, consumer.Submit(&hal.Submission{Command: b.command("add", rig.Items, 1, host, shared), Private: true}))
		open()
		require.NoError(t, consumer.run(nil))
		assert.Equal(t, rig.Ramp(2), words)
	}
}

// A packet holds five signals.
func TestOrderOfAQueueAfterManyGates(t *testing.T) {
	b := withoutBarrierValue(t)
	bystander, consumer := b.queue(false), b.queue(false)
	var producers []*bareQueue
	for range 7 {
		producers = append(producers, b.queue(false))
	}
	for _, slow := range []int{0, 6} {
		open := producers[slow].hold()
		for _, q := range producers {
			require.NoError(t, q.start(nil))
		}
		consumer.startAfter(nil, producers...)
		consumer.assertWaits(bystander)
		open()
		require.NoError(t, consumer.wait())
	}
}

func TestAGateWaitsForNoMoreThanItsSignal(t *testing.T) {
	b := withoutBarrierValue(t)
	producer, early, late := b.queue(false), b.queue(false), b.queue(false)
	open := producer.hold()
	early.startAfter(nil, producer)
	gated := producer.signals
	require.NoError(t, producer.start(nil))
	require.NoError(t, producer.Submit(&hal.Submission{Command: b.command("hold", 1, 0, producer.gate())}))

	assert.False(t, producer.makeAwaitable(producer.signals), "a gate would come after the later kernel")
	assert.ErrorIs(t, late.Submit(&hal.Submission{Waits: []hal.Wait{{Semaphore: producer.Semaphore(), Value: producer.signals}}}), hal.ErrInvalidArgument)
	require.True(t, producer.makeAwaitable(gated))
	require.NoError(t, late.Submit(&hal.Submission{Waits: []hal.Wait{{Semaphore: producer.Semaphore(), Value: gated}}}))
	open()
	assert.NoError(t, early.wait())
	assert.NoError(t, late.run(nil))
}

// The producer is done with a gate long before a busy consumer comes to it.
func TestAGateStaysOpenUntilItsLastWaiterHasPassed(t *testing.T) {
	b := withoutBarrierValue(t)
	producer, consumer, other := b.queue(false), b.queue(false), b.queue(false)
	openConsumer, openProducer := consumer.hold(), producer.hold()
	consumer.startAfter(nil, producer)
	openProducer()
	require.NoError(t, producer.run(nil))
	for range 2 { // These take gates, which stay closed.
		require.NoError(t, producer.start(b.command("hold", 1, 0, producer.gate())))
		other.startAfter(nil, producer)
	}
	openConsumer()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	assert.NoError(t, consumer.Semaphore().Wait(ctx, consumer.signals))
}
