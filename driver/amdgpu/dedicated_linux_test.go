package amdgpu_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestATrapFailsOnlyItsDedicatedQueue(t *testing.T) {
	for _, options := range []string{"", "check=on"} {
		t.Run(options, func(t *testing.T) {
			onBare(t, options, func(b *bare, _ rig.Platform) {
				require.True(b, b.dev.Info().Capabilities.Has(hal.CapConfinedFaults))
				memory, words := b.pinned()
				bystander := b.queue(false)
				open := bystander.hold()
				for kernel, kind := range map[string]hal.FaultKind{"trap": hal.FaultTrap, "illegal": hal.FaultInstruction} {
					q, used := b.queue(true), rig.Must(b.dev.Allocate(hal.Allocation{Size: 4}))(b)
					q.adds("add", memory, words)
					// The last kernel never runs, and its buffer is freed all the same.
					proceed := q.hold()
					require.NoError(b, q.start(b.command(kernel, 1, 0)))
					require.NoError(b, q.start(b.command("count", 1, 0, used)))
					proceed()
					fault := b.fault(q.wait())
					assert.Equal(b, kind, fault.Kind)
					assert.ErrorIs(b, fault, hal.ErrQueueLost)
					assert.NotErrorIs(b, fault, hal.ErrDeviceLost)
					count, err := q.Semaphore().Value()
					assert.Equal(b, uint64(2), count)
					assert.Same(b, fault, b.fault(err))
					assert.Same(b, fault, b.fault(q.start(nil)))
					assert.NoError(b, q.Semaphore().Wait(b.ctx, 1), "work that had ended")
					q.close()
					assert.NoError(b, used.Close())
				}
				open()
				require.NoError(b, bystander.wait())
				bystander.adds("add", memory, words)
			})
		})
	}
}

func TestOtherFaultsLoseTheDevice(t *testing.T) {
	poke := func(at uint32) func(*bare) *hal.Command {
		return func(b *bare) *hal.Command {
			memory, _ := b.pinned()
			return b.command("poke", 1, at, memory)
		}
	}
	for name, c := range map[string]struct {
		options   string
		dedicated bool
		kind      hal.FaultKind
		cause     func(*bare) *hal.Command
	}{
		"a trap on a shared queue": {"", false, hal.FaultTrap, func(b *bare) *hal.Command { return b.command("trap", 1, 0) }},
		"a page fault":             {"", true, hal.FaultMemory, func(b *bare) *hal.Command { return b.command("count", 1, 0) }},
		"a bad packet":             {"", true, hal.FaultQueue, func(b *bare) *hal.Command { return b.command("trap", 2048, 0) }},
		"a finding":                {"check=on", true, hal.FaultCheck, poke(4 * rig.Items)},
	} {
		t.Run(name, func(t *testing.T) {
			onBare(t, c.options, func(b *bare, _ rig.Platform) {
				cause, bystander := c.cause(b), b.queue(true)
				bystander.hold()
				fault := b.fault(b.queue(c.dedicated).run(cause))
				assert.Equal(b, c.kind, fault.Kind)
				assert.ErrorIs(b, fault, hal.ErrDeviceLost)
				assert.Same(b, fault, b.fault(bystander.wait()))
			})
		})
	}
}

func TestQueuesThatTrapAtOnceEachGetTheirOwnSite(t *testing.T) {
	onBare(t, "", func(b *bare, _ rig.Platform) {
		kernels := []string{"trap", "illegal"}
		for range 3 {
			var queues []*bareQueue
			for range 4 {
				queues = append(queues, b.queue(true))
			}
			for i, q := range queues {
				require.NoError(b, q.start(b.command(kernels[i%2], uint32(i+1), 0)))
			}
			for i, q := range queues {
				site := b.fault(q.wait()).Site
				require.NotNil(b, site)
				assert.Equal(b, kernels[i%2], site.Kernel)
				assert.Equal(b, uint32(i), site.WorkItem[0])
				q.close()
			}
		}
	})
}

func TestTrapsLeaveNothingBehind(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		traps := 12
		if testenv.Full() {
			traps = 300
		}
		t.Run("traps", func(t *testing.T) {
			b := openBare(t, driverOn(machine, nil), uri)
			memory, words := b.pinned()
			trap := func() {
				q := b.queue(true)
				defer q.close()
				q.adds("shallow", memory, words)
				require.ErrorIs(b, q.run(b.command("trap", 1, 0)), hal.ErrQueueLost)
			}
			trap() // Runtimes keep what their first use opened.
			live, before := machine.Stats().Live, baselineOf(t)
			for range traps {
				trap()
			}
			// ROCr's thread lets go of a queue's event a moment after the queue has closed.
			assert.EventuallyWithT(t, func(t *assert.CollectT) {
				now := machine.Stats().Live
				now.Events = max(now.Events, live.Events)
				assert.Equal(t, live, now)
			}, rig.Patience, time.Millisecond)
			assertNoLeak(t, before)
		})
		b := openBare(t, driverOn(machine, nil), uri)
		memory, words := b.pinned()
		b.queue(true).adds("shallow", memory, words)
	})
}

func TestFaultsAreNotConfinedWithoutDebugFirmware(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		config := gpusOf(p.Target)
		config.GPUs[0].NoDebugFirmware = true
		machine, uri := machineFor(t, p, config)
		b := openBare(t, driverOn(machine, nil), uri)
		assert.False(t, b.dev.Info().Capabilities.Has(hal.CapConfinedFaults))
		assert.Contains(t, b.dev.Info().Needs[hal.CapConfinedFaults], "firmware")
		assert.ErrorIs(t, b.queue(true).run(b.command("trap", 1, 0)), hal.ErrDeviceLost)
	})
}

func TestNothingWaitsForAnotherQueuesEndlessKernel(t *testing.T) {
	onBare(t, "vram=512MiB", func(b *bare, _ rig.Platform) {
		memory, words := b.pinned()
		endless := b.queue(true)
		endless.holdWith("hold_scratch")

		q := b.queue(true)
		q.adds("shallow", memory, words)
		require.NoError(b, q.run(b.command("deep", 1, 5, memory)))
		assert.Equal(b, uint32(5), words[0])
		require.NoError(b, b.load().Close())
		assert.Positive(b, b.room(blockBytes))
		q.close()
		b.queue(false).adds("add", memory, words)
		assert.Zero(b, rig.Must(endless.Semaphore().Value())(b))
	})
}

// Each queue spins until the next has been let go, and then lets go of the one before.
func TestManyQueuesThatWaitForEachOtherAllMakeProgress(t *testing.T) {
	onBare(t, "", func(b *bare, _ rig.Platform) {
		const queues = 12
		var all []*bareQueue
		var last gate
		for i := range queues {
			q := b.queue(true)
			g := q.gate()
			require.NoError(b, q.start(b.command("hold", 1, 0, g)))
			if i > 0 {
				require.NoError(b, q.start(b.command("count", 1, 0, last)))
			}
			g.await()
			all, last = append(all, q), g
		}
		last.open()
		for _, q := range all {
			require.NoError(b, q.wait())
		}
	})
}
