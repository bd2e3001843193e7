package amdgpu_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// These tests have no front, whose wider fences would hide the lack of the driver's own.

// onEachPlacement runs test with the arguments in each kind of memory that the GPU caches.
func onEachPlacement(t *testing.T, test func(b *bare, q *bareQueue, x hal.Buffer)) {
	run := func(b *bare, _ rig.Platform) {
		q, x := b.queue(false), closing(b.T, rig.Must(b.dev.Allocate(hal.Allocation{Size: vectorSize}))(b))
		require.NoError(b, q.run(&hal.Command{Op: hal.OpFill, Target: whole(x)}))
		test(b, q, x)
	}
	for name, uri := range map[string]string{"host": "vgpu://gfx1100?kernargs=host", "device": "vgpu://gfx942?bar=large"} {
		t.Run(name, func(t *testing.T) { run(openBare(t, vgpu.New(), rig.Must(driver.ParseURI(uri))(t)), rig.Platform{}) })
	}
	t.Run("device with no register", func(t *testing.T) { onBare(t, "bar=large&kernargs=device&hdp=off", run) })
}

// private submits work for which only its own GPU's writes matter.
func (q *bareQueue) private(s hal.Submission) {
	s.Private = true
	require.NoError(q.b, q.Submit(&s))
	if s.Signal {
		q.signals++
		require.NoError(q.b, q.wait())
	}
}

// first returns the first word of x.
func (q *bareQueue) first(x hal.Buffer) uint32 {
	memory, words := q.b.pinned()
	require.NoError(q.b, q.run(q.b.command("add", 1, 0, memory, x)))
	return words[0]
}

func TestLinesOfLaunchesThatFollowEachOther(t *testing.T) {
	onEachPlacement(t, func(b *bare, q *bareQueue, x hal.Buffer) {
		for range 8 {
			q.private(hal.Submission{Command: b.command("count", 1, 0, x), Signal: true})
		}
		assert.EqualValues(b, 8, q.first(x))
	})
}

func TestLinesOfTheRingsSecondLap(t *testing.T) {
	onEachPlacement(t, func(b *bare, q *bareQueue, x hal.Buffer) {
		// An update's data travels with its arguments, so each of these takes a 32nd of the ring.
		large := closing(b.T, rig.Must(b.dev.Allocate(hal.Allocation{Size: hal.MaxUpdateBytes}))(b))
		update := &hal.Command{Op: hal.OpUpdate, Target: whole(large), Data: make([]byte, hal.MaxUpdateBytes)}
		var sum uint32
		for i := range uint32(70) {
			update.Data[0] = byte(i)
			q.private(hal.Submission{Command: update})
			q.private(hal.Submission{Command: b.command("add", 1, i, x, x), Signal: true})
			sum += i
		}
		assert.Equal(b, sum, q.first(x))
	})
}

func TestLinesOfAListWithNewBindings(t *testing.T) {
	onEachPlacement(t, func(b *bare, q *bareQueue, x hal.Buffer) {
		c := b.command("count", 1, 0, x)
		c.Bindings[0].Range = hal.Range{Length: 4} // of slot 0
		list := closing(b.T, rig.Must(b.dev.NewCommandBuffer(0, []hal.Command{*c}))(b))
		for i := range uint64(6) {
			word := hal.Range{Buffer: x, Address: x.Address() + 4*(i%2), Length: 4}
			q.private(hal.Submission{CommandBuffer: list, Table: []hal.Range{word}, Signal: true})
		}
		assert.EqualValues(b, 3, q.first(x))
	})
}

func TestLinesOfAListInThePlaceOfAClosedOne(t *testing.T) {
	onEachPlacement(t, func(b *bare, q *bareQueue, x hal.Buffer) {
		for i := range uint32(4) {
			list := rig.Must(b.dev.NewCommandBuffer(0, []hal.Command{*b.command("add", 1, i, x, x)}))(b)
			q.private(hal.Submission{CommandBuffer: list, Signal: true})
			require.NoError(b, list.Close())
		}
		assert.EqualValues(b, 0+1+2+3, q.first(x))
	})
}

func TestHeldLaunchesRunWithNoFurtherCall(t *testing.T) {
	const launches = 30
	onEachPlacement(t, func(b *bare, q *bareQueue, _ hal.Buffer) {
		memory, words := b.pinned()
		open := q.hold()
		for range launches {
			q.private(hal.Submission{Command: b.command("count", 1, 0, memory)})
		}
		open()
		assert.Eventually(b, func() bool { return atomic.LoadUint32(&words[0]) == launches }, rig.Patience, time.Millisecond,
			"launches were held for good")
	})
}

func TestHeldLaunchesAreFlushed(t *testing.T) {
	const launches = 30
	onEachPlacement(t, func(b *bare, q *bareQueue, x hal.Buffer) {
		open := q.hold()
		for range launches {
			require.NoError(b, q.start(b.command("count", 1, 0, x)))
		}
		open()
		require.NoError(b, q.wait())
		assert.EqualValues(b, launches, q.first(x))
	})
}
