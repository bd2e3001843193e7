//go:build linux

package sim_test

import (
	"math"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/kfd"
)

func TestQueuesThatLinuxRefuses(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	q, twoPages := r.prepareQueue(0, kfd.QueueComputeAQL), r.alloc(2*page, pinned)
	type args = kfd.CreateQueueArgs
	for want, spoil := range map[string]func(*args){
		"percentage":       func(a *args) { a.Percentage = 101 },
		"priority":         func(a *args) { a.Priority = 16 },
		"power of two":     func(a *args) { a.RingSize = 3 * page },
		"type 0":           func(a *args) { a.Type = kfd.QueueCompute },
		"no GPU":           func(a *args) { a.GPUID = 1 },
		"not mapped":       func(a *args) { a.RingBase = 1 << 40 },
		"ring at":          func(a *args) { a.RingSize /= 2 },
		"executable":       func(a *args) { a.RingBase, a.RingSize = twoPages.addr, 2*page },
		"write pointer":    func(a *args) { a.WritePointer = twoPages.addr },
		"read pointer":     func(a *args) { a.ReadPointer = twoPages.addr + 128 },
		"queue descriptor": func(a *args) { a.ReadPointer -= 64 },
		"control stack":    func(a *args) { a.ControlStackSize += page },
		"save area must":   func(a *args) { a.SaveAreaSize -= page },
		"save area at":     func(a *args) { a.SaveArea = twoPages.addr },
		"EOP buffer must":  func(a *args) { a.EOPBuffer, a.EOPBufferSize = twoPages.addr, 2*page },
		"EOP buffer at":    func(a *args) { a.EOPBuffer, a.EOPBufferSize = twoPages.addr, page },
	} {
		spoiled := q.args
		spoil(&spoiled)
		err := try(r, &spoiled)
		assert.ErrorIs(t, err, syscall.EINVAL, want)
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, r.m.Stats().ComputeQueues)

	q.create()
	assert.ErrorIs(t, try(r, &kfd.SetCUMaskArgs{QueueID: q.args.QueueID, Bits: 33, Mask: twoPages.addr}), syscall.EINVAL)
	must(r, &kfd.SetCUMaskArgs{QueueID: q.args.QueueID, Bits: 64, Mask: twoPages.addr})
	assert.ErrorIs(t, r.unmap(q.ring.handle), syscall.EBUSY)
	must(r, &kfd.DestroyQueueArgs{QueueID: q.args.QueueID})
	assert.NoError(t, r.unmap(q.ring.handle))
	assert.Equal(t, 1, r.m.Stats().ComputeQueues)
}

func TestSuspendedQueueWaits(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	q := r.queue(0)
	q.setPercentage(0)
	done := q.submit(barrier(aql.TypeBarrierAnd, safe))
	r.requirePending(done)
	q.setPercentage(100)
	r.await(done)
}

// As in Linux's mqd_symmetrically_map_cu_mask, bit i belongs to XCC i mod 8 of an MI300X.
func TestAMaskMustReachEveryXCD(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	out, mask := r.alloc(page, vram), r.alloc(page, pinned)
	dispatchOn := func(units ...int) (*queue, *aql.Signal) {
		clear(mask.data)
		for _, unit := range units {
			mask.words()[unit/32] |= 1 << (unit % 32)
		}
		q := r.queue(0)
		must(r, &kfd.SetCUMaskArgs{QueueID: q.args.QueueID, Bits: 320, Mask: mask.addr})
		return q, q.submit(q.dispatch(safe, "put", out.addr, 0, 0))
	}
	_, done := dispatchOn(0, 9, 18, 27, 36, 45, 54, 303)
	r.await(done)
	for want, units := range map[string][]int{"XCD 2": {0, 1}, "XCD 0": {}, "XCD 7": {0, 1, 2, 3, 4, 5, 6, 8, 311}} {
		q, _ := dispatchOn(units...)
		_, fault := q.awaitError()
		assert.ErrorContains(t, fault, "mask leaves "+want+" with no unit")
	}
}

func TestEndlessKernelStallsNothingElse(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	stuck := r.queue(0)
	_, never, _ := stuck.startAwait()

	q, out := r.queue(0), r.alloc(page, pinned)
	q.run(q.dispatch(safe, "put", out.addr, 0, 3))
	require.NoError(t, r.unmap(out.handle))
	must(r, &kfd.DestroyQueueArgs{QueueID: stuck.args.QueueID})
	assert.EqualValues(t, 1, never.Load())
	assert.Nil(t, r.m.LastFault())
}

func TestExecOffSkipsOnlyUsersKernels(t *testing.T) {
	config := gpus("gfx942")
	config.ExecOff = true
	r := newRig(t, config)
	q, out := r.queue(0), r.alloc(page, pinned)
	object := r.kernel(0, "count").object
	r.m.AddUserKernel(object, "count", math.MaxUint16)
	q.push(q.dispatch(safe, "put", out.addr, 0, 3))
	q.run(q.dispatch(safe, "count", out.addr, 0, 1))
	assert.EqualValues(t, 3, out.words()[0])
	assert.EqualValues(t, 2, r.m.Stats().Dispatches)

	r.m.RemoveUserKernel(object)
	q.run(q.dispatch(safe, "count", out.addr, 0, 1))
	assert.EqualValues(t, 3+lanes, out.words()[0])
}

func benchmarkQueue(b *testing.B, execOff bool) (*queue, aql.Packet) {
	b.Helper()
	config := gpus("gfx942")
	config.ExecOff = execOff
	r := newRig(b, config)
	q := r.queue(0)
	r.m.AddUserKernel(r.kernel(0, "put").object, "put", math.MaxUint16)
	return q, q.dispatch(ordered(agent, agent), "put", r.alloc(page, vram).addr, 0, 1)
}

var execModes = map[string]bool{"exec=off": true, "exec=on": false}

// BenchmarkPacket is the time that the packet processor takes for each of a ringful of dispatches.
func BenchmarkPacket(b *testing.B) {
	for name, execOff := range execModes {
		b.Run(name, func(b *testing.B) {
			q, p := benchmarkQueue(b, execOff)
			var busy time.Duration
			for b.Loop() {
				for range ringSlots {
					q.push(p)
				}
				start := time.Now()
				q.ringDoorbell()
				for q.descriptor.ReadIndex.Load() != q.descriptor.WriteIndex && q.m.LastFault() == nil {
					runtime.Gosched()
				}
				busy += time.Since(start)
			}
			require.Nil(b, q.m.LastFault())
			b.ReportMetric(float64(busy)/float64(b.N*ringSlots), "ns/op")
		})
	}
}

func BenchmarkLaunchAndWait(b *testing.B) {
	for name, execOff := range execModes {
		b.Run(name, func(b *testing.B) {
			q, p := benchmarkQueue(b, execOff)
			done := q.signal(0)
			p.Completion = done.Handle()
			for b.Loop() {
				done.Add(1)
				q.push(p)
				q.ringDoorbell()
				for done.Load() != 0 && q.m.LastFault() == nil {
					runtime.Gosched()
				}
			}
			require.Nil(b, q.m.LastFault())
		})
	}
}

// BenchmarkIdle is the share of a core that a process uses with eight idle queues.
func BenchmarkIdle(b *testing.B) {
	r := newRig(b, gpus("gfx90a"))
	for range 8 {
		r.queue(0).run(barrier(aql.TypeBarrierAnd, safe))
	}
	cpuTime := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start := cpuTime()
	for b.Loop() {
		time.Sleep(2 * time.Second)
	}
	b.ReportMetric(100*float64(cpuTime()-start)/float64(b.Elapsed()), "%core")
}
