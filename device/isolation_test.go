package device_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/fakedriver"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

// In these tests the driver's first queue is never stepped, as if it ran an endless kernel.

func TestANewStreamAvoidsTheQueueOfAClosedOneThatStillRuns(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		stuck := f.stream()
		f.dispatch(stuck)
		f.ok(stuck.Close())
		for range 8 {
			s := f.stream()
			f.dispatch(s)
			done := f.mark(s)
			f.run(1, 2, 3)
			assert.Equal(t, "reached", state(done))
		}
	})
}

func TestOnlyAnIdleStreamLeavesABusyQueue(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		// The odd streams have the second queue.
		var streams []*device.Stream
		for range 5 {
			streams = append(streams, f.stream())
		}
		stuck, idle, busy := streams[0], streams[2], streams[4]
		f.dispatch(idle)
		f.run(0)
		f.dispatch(streams[1])
		f.dispatch(busy)
		f.dispatch(stuck)
		f.run(1)
		f.dispatch(idle)
		f.dispatch(busy)
		moved, stayed := f.mark(idle), f.mark(busy)
		f.run(1)
		assert.Equal(t, "reached", state(moved))
		assert.Equal(t, "pending", state(stayed), "the stream overtook its own work")
	}, device.WithHardwareQueues(2))
}

func TestAStreamThatInheritsABlockStaysBehindItsEarlierUser(t *testing.T) {
	onFake(t, fakedriver.Config{Pooled: true}, func(t *testing.T, f *fake) {
		earlier, other, heir := f.stream(), f.stream(), f.stream()
		f.dispatch(heir)
		f.run(0)
		f.dispatch(other)
		first := rig.Must(earlier.Alloca(f.ctx, 64, buffer.Params{}))(t)
		f.dispatchOn(earlier, command.Buffer(first))
		address := rig.Must(first.Address())(t)
		f.ok(earlier.Dealloca(f.ctx, first))
		inherited := rig.Must(heir.Alloca(f.ctx, 64, buffer.Params{}))(t)
		require.Equal(t, address, rig.Must(inherited.Address())(t))
		f.run(1)
		f.dispatchOn(heir, command.Buffer(inherited))
		done := f.mark(heir)
		f.run(1)
		assert.Equal(t, "pending", state(done), "the block has two users at once")
	}, device.WithHardwareQueues(2))
}

func TestAQueueLeavesAHardwareQueueThatAnotherKeepsBusy(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		stuck, _, q := f.stream(), f.stream(), rig.Must(f.NewQueue())(t)
		f.dispatch(stuck)
		done := semaphore.New(0).At(1)
		f.ok(q.Fill(f.ctx, device.Order{Signal: semaphore.Fence{done}}, f.word, command.Pattern{}))
		f.run(1)
		assert.Equal(t, "reached", state(done))
	}, device.WithHardwareQueues(2))
}

func TestAWaitForAStalledQueueBlocksNoOther(t *testing.T) {
	onFake(t, fakedriver.Config{Capabilities: hal.CapDeviceWaits}, func(t *testing.T, f *fake) {
		stuck := f.stream()
		f.dispatch(stuck)
		tail := f.mark(stuck)
		for range 6 {
			s := f.stream()
			f.ok(s.Wait(f.ctx, tail))
			f.dispatch(s)
			tail = f.mark(s)
			f.run(1, 2, 3)
		}
		unrelated := f.stream()
		f.dispatch(unrelated)
		done := f.mark(unrelated)
		f.run(1, 2, 3)
		assert.Equal(t, []string{"reached", "pending"}, []string{state(done), state(tail)})
		assert.NotEmpty(t, f.queue(1).Submitted()[0].Waits, "the first wait is the device's")
		f.run(0, 1, 2, 3)
		assert.Equal(t, "reached", state(tail))
	})
}

func TestAQueueStallsAgainAfterABatchHasEnded(t *testing.T) {
	onFake(t, fakedriver.Config{Capabilities: hal.CapDeviceWaits}, func(t *testing.T, f *fake) {
		slow, waiter := f.stream(), f.stream()
		f.dispatch(slow)
		f.mark(slow)
		f.dispatch(slow)
		tail := f.mark(slow)
		f.run()
		f.step(0, 2)
		f.run()
		f.ok(waiter.Wait(f.ctx, tail))
		assert.Empty(t, f.queue(1).Submitted(), "the wait went to the device")
	})
}

func TestUnmapWaitsOnlyForWorkThatMayUseItsPages(t *testing.T) {
	const page = fakedriver.PageSize
	type use func(f *fake, s *device.Stream, part *buffer.Buffer)
	execute := func(bound bool, arg func(*buffer.Buffer) command.Arg) use {
		return func(f *fake, s *device.Stream, part *buffer.Buffer) {
			list := rig.Must(f.Record(command.Options{}, func(r *command.Recorder) error {
				if slot := rig.Must(r.Slot(part.Len()))(f.t); bound {
					f.dispatchOn(r, arg(slot))
				} else {
					f.dispatchOn(r, arg(part))
				}
				return nil
			}))(f.t)
			f.ok(s.Execute(f.ctx, list, part))
		}
	}
	pointer := func(b *buffer.Buffer) command.Arg { return command.Pointer(rig.Must(b.Address())(t)) }
	for name, tc := range map[string]struct {
		use
		holdsAllPages bool
	}{
		"argument":         {use: func(f *fake, s *device.Stream, b *buffer.Buffer) { f.dispatchOn(s, command.Buffer(b)) }},
		"transfer":         {use: func(f *fake, s *device.Stream, b *buffer.Buffer) { f.ok(s.Fill(f.ctx, b, command.Pattern{})) }},
		"recorded":         {use: execute(false, command.Buffer)},
		"slot":             {use: execute(true, command.Buffer)},
		"pointer":          {func(f *fake, s *device.Stream, b *buffer.Buffer) { f.dispatchOn(s, pointer(b)) }, true},
		"recorded pointer": {execute(false, pointer), true},
	} {
		t.Run(name, func(t *testing.T) {
			onFake(t, fakedriver.Config{Capabilities: hal.CapVirtualMemory}, func(t *testing.T, f *fake) {
				r := rig.Must(f.Reserve(f.ctx, 3*page, device.ReserveParams{PageSize: page}))(t)
				f.ok(r.Map(f.ctx, 0, 3*page))
				f.dispatch(f.stream())
				tc.use(f, f.stream(), rig.Must(r.Buffer().Subspan(2*page-4, 4))(t))
				var unmapped [3]func() error
				for i := range unmapped {
					unmapped[i] = start(func() error { return r.Unmap(f.ctx, int64(i)*page, page) })
				}
				f.run()
				require.ErrorIs(t, unmapped[1](), errPending, "pages were unmapped under work")
				assert.Equal(t, []bool{tc.holdsAllPages, tc.holdsAllPages}, []bool{unmapped[0]() != nil, unmapped[2]() != nil})
				f.run(1)
				assert.NoError(t, errors.Join(unmapped[0](), unmapped[1](), unmapped[2]()))
			})
		})
	}
}

func TestAnAllocationWaitsOnlyForTheWorkThatHoldsItsMemory(t *testing.T) {
	const memory = 64 << 20
	for name, use := range map[string]func(*fake, *device.Stream, *buffer.Buffer){
		"directly": func(f *fake, s *device.Stream, b *buffer.Buffer) { f.dispatchOn(s, command.Buffer(b)) },
		"through a list": func(f *fake, s *device.Stream, b *buffer.Buffer) {
			f.ok(s.Execute(f.ctx, rig.Must(f.Record(command.Options{OneShot: true}, func(r *command.Recorder) error {
				return r.Fill(f.ctx, rig.Must(b.Subspan(0, 4))(f.t), command.Pattern{})
			}))(f.t)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFake(t, fakedriver.Config{Memory: memory}, func(t *testing.T, f *fake) {
				f.dispatch(f.stream())
				s, large := f.stream(), f.allocate(memory*3/4, buffer.Params{})
				use(f, s, large)
				f.ok(large.Close())
				allocated := start(func() error { _, err := f.Allocate(f.ctx, memory/3, buffer.Params{}); return err })
				waiting := f.stream()
				rig.Must(waiting.Alloca(f.ctx, memory/3, buffer.Params{}))(t)
				ready := f.mark(waiting)
				f.run(2)
				require.ErrorIs(t, allocated(), errPending)
				require.Equal(t, "pending", state(ready))
				f.run(1, 2)
				require.NoError(t, allocated())
				assert.Equal(t, "reached", state(ready))
			})
		})
	}
}

func TestAnAllocationStopsWaitingWhenOtherMemoryIsClosedOrTheDeviceIsLost(t *testing.T) {
	const memory = 64 << 20
	onFake(t, fakedriver.Config{Memory: memory}, func(t *testing.T, f *fake) {
		held, idle := f.allocate(memory/3, buffer.Params{}), f.allocate(memory/2, buffer.Params{})
		f.dispatchOn(f.stream(), command.Buffer(held))
		f.ok(held.Close())
		allocate := func() error { _, err := f.Allocate(f.ctx, memory/2-4, buffer.Params{}); return err }
		first := start(allocate)
		require.ErrorIs(t, first(), errPending)
		f.ok(idle.Close())
		require.NoError(t, first())
		second := start(allocate)
		require.ErrorIs(t, second(), errPending)
		f.driver.Lose(0)
		assert.ErrorIs(t, second(), hal.ErrOutOfMemory)
	})
}

// No time passes here, so only a signal that was asked for at once lets a round end.
func TestAFullBudgetDoesNotWaitForTheTimer(t *testing.T) {
	onFake(t, fakedriver.Config{}, func(t *testing.T, f *fake) {
		budget := device.WithBudget(device.NewBudget(64))
		first, second := f.stream(budget), f.stream(budget)
		step := func() {
			for slices.ContainsFunc(f.driver.Queues(), (*fakedriver.Queue).Step) {
				f.ok(nil)
			}
		}
		// The dealloca comes before the alloca that needs it, and then after.
		f.ok(first.Dealloca(f.ctx, rig.Must(first.Alloca(f.ctx, 64, buffer.Params{}))(t)))
		held := rig.Must(first.Alloca(f.ctx, 64, buffer.Params{}))(t)
		step()
		_, err := held.Address()
		require.NoError(t, err)
		waiting := rig.Must(second.Alloca(f.ctx, 64, buffer.Params{}))(t)
		f.ok(first.Dealloca(f.ctx, held))
		step()
		_, err = waiting.Address()
		assert.NoError(t, err)
	})
}

func TestAProfileWaitsOnlyForItsOwnWork(t *testing.T) {
	onFake(t, fakedriver.Config{Capabilities: hal.CapTimestamps}, func(t *testing.T, f *fake) {
		f.dispatch(f.stream())
		f.ok(f.StartProfile())
		f.dispatch(f.stream())
		events := 0
		stopped := start(func() error {
			p, err := f.StopProfile(f.ctx)
			events = len(p.Events)
			return err
		})
		require.ErrorIs(t, stopped(), errPending)
		f.run(1)
		require.NoError(t, stopped())
		assert.Equal(t, 1, events)
	})
}

func TestDestructorsHoldUpNoWork(t *testing.T) {
	const destructors = time.Hour
	onFake(t, fakedriver.Config{Unload: func() { time.Sleep(destructors) }}, func(t *testing.T, f *fake) {
		s, began := f.stream(), time.Now()
		exe, kernel := f.load()
		f.ok(s.Dispatch(f.ctx, kernel, command.Groups(1), command.Value(uint32(0)), command.Null()))
		f.ok(exe.Close())
		done := f.mark(s)
		f.step(0, 2)
		assert.Equal(t, "reached", state(done))
		assert.Less(t, time.Since(began), destructors, "the caller ran the destructors")
		f.ok(f.Close())
		assert.True(t, f.driver.Closed(), "the device's Close left them running")
	})
}

func TestQueuesAndCodeTakeCachedMemoryBack(t *testing.T) {
	const memory = 8 << 20
	onFake(t, fakedriver.Config{Memory: memory, Pooled: true, QueueBytes: memory / 2, CodeBytes: memory / 2}, func(t *testing.T, f *fake) {
		for _, need := range []func(){func() { f.dispatch(f.stream()) }, func() { f.load() }} {
			f.ok(f.allocate(memory*3/4, buffer.Params{}).Close())
			require.Less(t, rig.Must(f.driver.FreeMemory(0))(t), int64(memory/2), "nothing is cached")
			need()
		}
	})
}

func TestAShortageEmptiesTheCachesOfOtherDevicesOnTheGPU(t *testing.T) {
	const memory = 8 << 20
	onFake(t, fakedriver.Config{Memory: memory, UUID: t.Name()}, func(t *testing.T, f *fake) {
		neighbour := openFake(t, fakedriver.Config{Pooled: true, UUID: t.Name()})
		stranger := openFake(t, fakedriver.Config{Pooled: true, UUID: "another"})
		f.ok(errors.Join(neighbour.allocate(4, buffer.Params{}).Close(), stranger.allocate(4, buffer.Params{}).Close()))
		_, err := f.Allocate(f.ctx, memory, buffer.Params{})
		require.ErrorIs(t, err, hal.ErrOutOfMemory)
		assert.Equal(t, []int{1, 2}, []int{neighbour.driver.OpenBuffers(), stranger.driver.OpenBuffers()})
	})
}

var confining = fakedriver.Config{Capabilities: hal.CapConcurrentQueues | hal.CapConfinedFaults | hal.CapDeviceWaits}

func TestATrapFailsOnlyADedicatedStreamAndThoseThatWaitForIt(t *testing.T) {
	onFake(t, confining, func(t *testing.T, f *fake) {
		s, used := f.stream(device.Dedicated()), f.allocate(4, buffer.Params{})
		f.dispatchOn(s, command.Buffer(used))
		f.ok(used.Close())
		waiter, other := f.stream(), f.stream()
		f.ok(waiter.Wait(f.ctx, f.mark(s)))
		f.dispatch(waiter)
		f.dispatch(other)
		doomed, done := f.mark(waiter), f.mark(other)
		f.run()
		f.queue(0).Trap()
		f.run(1, 2)

		const fault = "queue lost: trap; kernels in flight: kernel"
		assert.Equal(t, []string{fault, "reached"}, []string{state(doomed), state(done)})
		require.EqualError(t, s.Sync(f.ctx), fault)
		require.NoError(t, f.Err())
		assert.True(t, f.queue(0).Closed())
		assert.Equal(t, 1, f.driver.OpenBuffers(), "the lost work still holds its memory")
	})
}

func TestATrapOnASharedQueueLosesTheDevice(t *testing.T) {
	onFake(t, confining, func(t *testing.T, f *fake) {
		f.dispatch(f.stream())
		f.queue(0).Trap()
		f.run()
		assert.ErrorIs(t, f.Err(), hal.ErrDeviceLost)
	})
}

func TestADedicatedQueueLastsUntilItsClosedStreamsWorkHasEnded(t *testing.T) {
	onFake(t, confining, func(t *testing.T, f *fake) {
		s, gate := f.stream(device.Dedicated()), semaphore.New(0).At(1)
		f.ok(s.Wait(f.ctx, gate))
		f.dispatch(s)
		done := f.mark(s)
		f.ok(s.Close())
		f.run(0)
		f.ok(gate.Semaphore.Signal(1))
		f.run()
		require.False(t, f.queue(0).Closed())
		f.run(0)
		assert.Equal(t, "reached", state(done))
		assert.True(t, f.queue(0).Closed())
	})
}

func TestDedicatedQueuesAreBoundedAndClosingOneMakesRoom(t *testing.T) {
	onFake(t, confining, func(t *testing.T, f *fake) {
		var last *device.Stream
		for range 31 {
			last = f.stream(device.Dedicated())
		}
		_, err := f.NewStream(device.Dedicated())
		require.ErrorIs(t, err, hal.ErrOutOfRange)
		f.stream()
		require.NoError(t, last.Close())
		f.stream(device.Dedicated())
	})
}
