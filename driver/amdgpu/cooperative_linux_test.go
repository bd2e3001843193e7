package amdgpu_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/sim"
)

func cooperative(c *hal.Command) *hal.Command {
	c.Launch.Cooperative = true
	return c
}

// addsCooperatively checks that a cooperative launch sees the host's writes, and the host its.
func (q *bareQueue) addsCooperatively() {
	memory, words := q.b.pinned()
	copy(words, rig.Ramp(0))
	require.NoError(q.b, q.run(cooperative(q.b.command("add", rig.Items, 7, memory, memory))))
	require.Equal(q.b, rig.Ramp(7), words)
}

func (q *bareQueue) holdCooperatively() gate {
	g := q.gate()
	require.NoError(q.b, q.start(cooperative(q.b.command("hold", 1, 0, g))))
	return g
}

func TestClosingAQueueStopsItsCooperativeLaunches(t *testing.T) {
	onBare(t, "", func(b *bare, _ rig.Platform) {
		running, waiting, dropped := b.queue(true), b.queue(true), b.queue(true)
		running.holdCooperatively().await()
		late, never := waiting.holdCooperatively(), dropped.holdCooperatively()
		dropped.close()
		assert.Zero(b, atomic.LoadUint32(&late.words[1]), "two cooperative launches ran at once")
		running.close()
		late.await()
		late.open()
		require.NoError(b, waiting.wait())
		waiting.addsCooperatively()
		assert.Zero(b, atomic.LoadUint32(&never.words[1]), "a closed queue's launch ran")
	})
}

// The kernel gives a process one cooperative queue on a GPU.
func TestDevicesShareTheCooperativeQueue(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		first, second := openBare(t, driverOn(machine, nil), uri).queue(true), openBare(t, driverOn(machine, nil), uri).queue(true)
		for range 3 {
			first.addsCooperatively()
			second.addsCooperatively()
		}

		// That queue cannot be destroyed under the other device, so the launch must end before its memory may go.
		held := first.holdCooperatively()
		held.await()
		var opened atomic.Bool
		time.AfterFunc(50*time.Millisecond, func() {
			opened.Store(true)
			held.open()
		})
		first.close()
		assert.True(t, opened.Load(), "the queue closed under its running kernel")
		second.addsCooperatively()
	})
}

func TestAnotherDevicesTrapLeavesCooperativeLaunchesWorking(t *testing.T) {
	machine := newMachine(t, gpusOf("gfx90a"))
	culprit, bystander := openBare(t, driverOn(machine, nil), nativeURI).queue(false), openBare(t, driverOn(machine, nil), nativeURI).queue(false)
	bystander.addsCooperatively()
	assert.ErrorIs(t, culprit.run(cooperative(culprit.b.command("trap", 1, 0))), hal.ErrDeviceLost)
	bystander.addsCooperatively()
}

func TestWithoutGWSThereIsNoCooperativeLaunch(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		machine, uri := machineFor(t, p, sim.Config{GPUs: []sim.GPU{{Target: p.Target, NoGWS: true}}})
		info := openBare(t, driverOn(machine, nil), uri).dev.Info()
		assert.ErrorContains(t, info.Require(hal.CapCooperative), "num_gws")
	})
}

// A cooperative launch takes two of its queue's slots, and faults on another queue.
func TestAFaultInAListWithCooperativeLaunchesNamesItsCommand(t *testing.T) {
	one := command.Groups(1).Size(1)
	for _, culprit := range []command.Grid{one, one.Cooperative()} {
		r := rig.Open(t, "vgpu://gfx942")
		counter, s := r.Allocate(4, buffer.Params{}), r.Stream()
		list := r.Record(func(recorder *command.Recorder) {
			for i := range 5 {
				if i == 2 {
					r.OK(recorder.Dispatch(r.Ctx, r.Kernel("trap"), culprit))
				} else {
					r.OK(recorder.Dispatch(r.Ctx, r.Kernel("count"), one.Cooperative(), command.Buffer(counter)))
				}
				r.OK(recorder.Barrier(r.Ctx))
			}
		})
		fault := r.Fault(errors.Join(s.Execute(r.Ctx, list), s.Sync(r.Ctx)))
		require.Len(t, fault.Commands, 1)
		assert.Equal(t, [2]int{2, 2}, [2]int{fault.Commands[0].First.Index, fault.Commands[0].Last.Index})
	}
}
