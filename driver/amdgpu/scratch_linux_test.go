package amdgpu_test

import (
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/fastpath"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

func TestCachedMemoryIsGivenBackForScratch(t *testing.T) {
	for _, options := range []string{"vram=256MiB", "vram=256MiB&check=on"} {
		t.Run(options, func(t *testing.T) {
			rig.Run(t, options, func(r *rig.Rig) {
				s, x := r.Stream(), r.Vector(0)
				r.Read(s, x)
				var all []*buffer.Buffer
				for {
					b, err := r.Dev.Allocate(r.Ctx, 2<<20, buffer.Params{})
					if err != nil {
						break
					}
					all = append(all, b)
				}
				for _, b := range all {
					r.OK(b.Close())
				}
				r.OK(s.Dispatch(r.Ctx, r.Kernel("deep"), command.Groups(1).Size(64), command.Buffer(x), command.Value(uint32(9))))
				assert.Equal(r, uint32(9), r.Read(s, x)[0])
			})
		})
	}
}

func TestALackOfScratchIsAnErrorOfSubmit(t *testing.T) {
	onBare(t, "vram=256MiB", func(b *bare, _ rig.Platform) {
		memory, words := b.pinned()
		q, deep := b.queue(false), b.command("deep", 64, 9, memory)
		list := closing(b.T, rig.Must(b.dev.NewCommandBuffer(0, []hal.Command{*b.command("count", 1, 0, memory), *deep}))(b))
		_, release := b.fill(blockBytes)
		assert.ErrorIs(b, q.start(deep), hal.ErrOutOfMemory)
		assert.ErrorIs(b, q.Queue.(fastpath.Queue).SubmitDispatch(deep, true, false), hal.ErrOutOfMemory)
		assert.ErrorIs(b, q.Submit(&hal.Submission{CommandBuffer: list}), hal.ErrOutOfMemory)
		require.NoError(b, q.run(nil))
		assert.Zero(b, words[0], "nothing was appended")
		release()
		require.NoError(b, q.run(deep))
		assert.Equal(b, uint32(9), words[0])
	})
}

func TestASubmittedKernelKeepsItsClaimOnScratch(t *testing.T) {
	onBare(t, "vram=512MiB", func(b *bare, _ rig.Platform) {
		memory, words := b.pinned()
		q := b.queue(false)
		open := q.hold()
		all := b.room(blockBytes)
		require.NoError(b, q.start(b.command("deep", 64, 9, memory)))
		rest, release := b.fill(blockBytes)
		assert.Less(b, rest, all)
		open()
		require.NoError(b, q.wait())
		assert.Equal(b, uint32(9), words[0])

		// The claim ends with the kernel, though the queue goes on.
		release()
		q.hold()
		assert.Eventually(b, func() bool { return b.room(blockBytes) == all }, rig.Patience, 1)
	})
}

// ROCr sets scratch aside on a GPU of over 1,120 MiB.
func TestROCrsReserveServesWhenMemoryIsFull(t *testing.T) {
	onBare(t, "vram=1280MiB", func(b *bare, p rig.Platform) {
		if p.Runtime != testenv.ROCr6 && p.Runtime != testenv.ROCr7 {
			b.Skip("this runtime has no reserve")
		}
		memory, words := b.pinned()
		first, second, third := b.queue(false), b.queue(false), b.queue(false)
		b.fill(blockBytes)
		first.adds("shallow", memory, words)
		// A small board's first scratch fits in what is left of a block, so it is this that takes the reserve.
		third.adds("shallow", memory, words)
		first.hold()
		require.NoError(b, first.start(b.command("shallow", rig.Items, 0, memory, memory)))
		assert.ErrorIs(b, second.start(b.command("deep", 64, 0, memory)), hal.ErrOutOfMemory)
	})
}

func TestIdleQueuesGiveUpTheirScratch(t *testing.T) {
	onBare(t, "vram=256MiB", func(b *bare, p rig.Platform) {
		if p.ROCr() && p.Runtime != testenv.ROCr7 {
			b.Skip("this runtime cannot take scratch from a queue")
		}
		memory, words := b.pinned()
		first, second := b.queue(false), b.queue(true)
		const piece = 512 << 10 // less than the scratch of the smallest board
		all := b.room(piece)
		for range 2 {
			first.adds("shallow", memory, words)
			second.adds("shallow", memory, words)
			assert.Equal(b, all, b.room(piece))
		}

		first.adds("shallow", memory, words)
		open := first.hold()
		require.NoError(b, first.start(b.command("shallow", rig.Items, 1, memory, memory)))
		assert.Less(b, b.room(piece), all, "scratch that a kernel will use was taken")
		open()
		require.NoError(b, first.wait())
		assert.Equal(b, rig.Ramp(8), words)
	})
}

// withRefusals returns a device whose kernel refuses device memory while refusing is set, as when
// another process has just taken it.
func withRefusals(t *testing.T, p rig.Platform) (b *bare, refusing *atomic.Bool) {
	t.Helper()
	refusing = new(atomic.Bool)
	machine, uri := machineFor(t, p, sim.Config{
		GPUs: []sim.GPU{{Target: p.Target, VRAM: 256 << 20}},
		Intercept: func(req kfd.Request, args unsafe.Pointer, next func() error) error {
			if req == kfd.AllocMemory && refusing.Load() && (*kfd.AllocMemoryArgs)(args).Flags&kfd.MemVRAM != 0 {
				return syscall.ENOMEM
			}
			return next()
		},
	})
	return openBare(t, driverOn(machine, nil), uri), refusing
}

func TestScratchThatIsRefusedLateFailsTheQueue(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		b, refusing := withRefusals(t, p)
		memory, _ := b.pinned()
		dedicated, shared, deep := b.queue(true), b.queue(false), b.command("deep", 64, 0, memory)
		refusing.Store(true)
		fault := b.fault(dedicated.run(deep))
		assert.ErrorIs(t, fault, hal.ErrQueueLost)
		assert.Equal(t, hal.FaultQueue, fault.Kind)
		assert.Contains(t, fault.Detail, "scratch")
		dedicated.close()
		assert.ErrorIs(t, shared.run(deep), hal.ErrDeviceLost)
	})
}

func TestTheNativeRuntimeReclaimsWhenScratchIsRefusedLate(t *testing.T) {
	b, refusing := withRefusals(t, rig.Platform{Runtime: "native", Target: "gfx942"})
	b.dev.(hal.Reclaimer).SetReclaim(func() { refusing.Store(false) })
	memory, words := b.pinned()
	q := b.queue(false)
	refusing.Store(true)
	q.adds("shallow", memory, words)
}

func TestAFullGPURefusesQueuesAndCodeForLackOfMemory(t *testing.T) {
	onBare(t, "vram=64MiB", func(b *bare, p rig.Platform) {
		if p.Runtime == testenv.ROCr5 {
			b.Skip("this runtime takes memory only in large blocks, so the GPU cannot be filled")
		}
		_, release := b.fill(blockBytes)
		for {
			crumb, err := b.dev.Allocate(hal.Allocation{Size: kfd.PageSize})
			if err != nil {
				break
			}
			closing(b.T, crumb)
		}
		if p.Target != "gfx942" { // Its queues take no device memory.
			_, err := b.dev.NewQueue(hal.QueueConfig{})
			assert.ErrorIs(b, err, hal.ErrOutOfMemory)
		}
		_, err := b.dev.Load(b.ctx, probesSource())
		assert.ErrorIs(b, err, hal.ErrOutOfMemory)
		release()
		memory, words := b.pinned()
		b.queue(false).adds("shallow", memory, words)
	})
}

func TestTheQuarantineIsGivenUpForQueuesAndCode(t *testing.T) {
	onBare(t, "vram=32MiB&check=on", func(b *bare, _ rig.Platform) {
		for _, call := range []func(){func() { b.queue(false) }, func() { closing(b.T, b.load()) }} {
			var all []hal.Buffer
			for size := int64(16 << 20); size >= kfd.PageSize/2; {
				if memory, err := b.dev.Allocate(hal.Allocation{Size: size}); err == nil {
					all = append(all, memory)
				} else {
					size /= 2
				}
			}
			for _, memory := range all {
				require.NoError(b, memory.Close())
			}
			call()
		}
	})
}
