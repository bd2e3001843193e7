package amdgpu_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/semaphore"
)

const workers = 64

// worker adds to a vector in many ways, and knows what it must then hold.
type worker struct {
	ctx    context.Context
	dev    *device.Device
	add    *executable.Function
	random *rand.Rand
	stream *device.Stream
	queue  *device.Queue
	// twice adds two to the vector in its slot.
	twice *command.List
	// contested is a buffer that any worker may be reading, and any may close and replace.
	contested *atomic.Pointer[buffer.Buffer]

	vector *buffer.Buffer
	first  uint32
	// operations counts those that a stream or a queue accepted.
	operations int
}

func newWorkers(r *rig.Rig) []*worker {
	contested := new(atomic.Pointer[buffer.Buffer])
	contested.Store(r.Vector(0))
	twice := r.Record(func(list *command.Recorder) {
		slot := rig.Must(list.Slot(4 * rig.Items))(r)
		r.Add(list, slot, slot, 1)
		r.OK(list.Barrier(r.Ctx))
		r.Add(list, slot, slot, 1)
	})
	all := make([]*worker, workers)
	for i := range all {
		gpu := device.OnGPU(i % len(r.Dev.Info().GPUs))
		all[i] = &worker{
			ctx: r.Context(), dev: r.Dev, add: r.Kernel("add"), random: rand.New(rand.NewPCG(1, uint64(i))),
			stream: r.Stream(gpu), queue: r.Queue(), twice: twice, contested: contested, vector: r.Vector(0),
		}
	}
	return all
}

var soakSteps = []func(*worker) error{
	(*worker).dispatch, (*worker).replay, (*worker).detour, (*worker).move, (*worker).overwrite, (*worker).park,
	(*worker).failAWait, (*worker).cancel, (*worker).contest, (*worker).replaceStream, (*worker).recordOnce, (*worker).verify,
}

// run takes random steps until the worker has made that many operations.
func (w *worker) run(operations int) error {
	for w.operations < operations {
		if err := soakSteps[w.random.IntN(len(soakSteps))](w); err != nil {
			return err
		}
	}
	return w.verify()
}

// did counts the operations that were accepted, and returns the errors of the others.
func (w *worker) did(results ...error) error {
	for _, err := range results {
		if err == nil {
			w.operations++
		}
	}
	return errors.Join(results...)
}

// increase sets target to source plus one.
func (w *worker) increase(e command.Encoder, target, source *buffer.Buffer) error {
	w.first++
	return e.Dispatch(w.ctx, w.add, rig.AllItems, rig.AddArgs(target, source, 1)...)
}

func (w *worker) dispatch() error { return w.did(w.increase(w.stream, w.vector, w.vector)) }

func (w *worker) replay() error {
	w.first += 2
	return w.did(w.stream.Execute(w.ctx, w.twice, w.vector))
}

func (w *worker) detour() error {
	transient, err := w.stream.Alloca(w.ctx, 4*rig.Items<<w.random.IntN(12), buffer.Params{})
	if err != nil {
		return err
	}
	return w.did(err, w.increase(w.stream, transient, w.vector), w.increase(w.stream, w.vector, transient),
		w.stream.Dealloca(w.ctx, transient))
}

// move closes the vector while a copy is still to read it.
func (w *worker) move() error {
	old, params := w.vector, buffer.Params{Type: []hal.MemoryType{hal.DeviceLocal, hal.HostPinned}[w.random.IntN(2)]}
	moved, err := w.dev.Allocate(w.ctx, old.Len(), params)
	if err != nil {
		return err
	}
	w.vector = moved
	return errors.Join(w.did(w.stream.Copy(w.ctx, moved, old)), old.Close())
}

func (w *worker) overwrite() error {
	if err := w.verify(); err != nil {
		return err
	}
	w.first = w.random.Uint32()
	return w.did(w.stream.Fill(w.ctx, w.vector, command.Repeat(byte(0xff))), device.Write(w.ctx, w.stream, w.vector, rig.Ramp(w.first)))
}

// park hands the vector to the queue and back, with each wait submitted before its signal.
func (w *worker) park() error {
	s := semaphore.New(0)
	w.first++
	return w.did(
		w.queue.Call(w.ctx, between(s.At(2), s.At(3)), func(context.Context) error { return nil }),
		w.queue.Dispatch(w.ctx, between(s.At(1), s.At(2)), w.add, rig.AllItems, rig.AddArgs(w.vector, w.vector, 1)...),
		w.stream.Signal(w.ctx, s.At(1)),
		w.stream.Wait(w.ctx, s.At(3)))
}

var errCalledOff = errors.New("called off")

// failAWait parks a fill that must never run.
func (w *worker) failAWait() error {
	start, end := newPoint(), newPoint()
	if err := w.did(w.queue.Fill(w.ctx, between(start, end), w.vector, command.Repeat(byte(0)))); err != nil {
		return err
	}
	start.Semaphore.Fail(errCalledOff)
	if err := end.Wait(w.ctx); !errors.Is(err, errCalledOff) {
		return fmt.Errorf("work whose wait failed ended with: %w", err)
	}
	return nil
}

// cancel gives up a dispatch and a read at some point. A call that is refused must have no effect.
func (w *worker) cancel() error {
	ctx, cancel := context.WithTimeout(w.ctx, time.Duration(w.random.IntN(1<<w.random.IntN(22))))
	defer cancel()
	err := w.did(w.stream.Dispatch(ctx, w.add, rig.AllItems, rig.AddArgs(w.vector, w.vector, 1)...))
	if err == nil {
		w.first++
		err = w.expect(ctx, w.vector, w.first)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// contest reads a buffer that others close, which either works or is refused.
func (w *worker) contest() (err error) {
	if w.random.IntN(2) == 0 {
		fresh, err := device.Upload(w.ctx, w.dev, rig.Ramp(0))
		if err != nil {
			return err
		}
		return w.contested.Swap(fresh).Close()
	}
	source := w.contested.Load()
	runtime.Gosched()
	err = w.did(w.stream.Dispatch(w.ctx, w.add, rig.AllItems, rig.AddArgs(w.vector, source, w.first)...))
	if errors.Is(err, hal.ErrClosed) {
		return w.dev.Err()
	}
	return err
}

func (w *worker) replaceStream() error {
	old := w.stream
	end, err := old.Mark(w.ctx)
	if err != nil {
		return err
	}
	next, err := w.dev.NewStream(device.OnGPU(w.random.IntN(len(w.dev.Info().GPUs))))
	if err != nil {
		return err
	}
	w.stream = next
	return errors.Join(old.Close(), w.did(next.Wait(w.ctx, end)))
}

func (w *worker) recordOnce() error {
	list, err := w.dev.Record(command.Options{OneShot: true}, func(r *command.Recorder) error { return w.increase(r, w.vector, w.vector) })
	if err != nil {
		return err
	}
	return w.did(w.stream.Execute(w.ctx, list))
}

func (w *worker) verify() error { return w.expect(w.ctx, w.vector, w.first) }

func (w *worker) expect(ctx context.Context, b *buffer.Buffer, first uint32) error {
	got := make([]uint32, rig.Items)
	if err := w.did(device.Read(ctx, w.stream, b, got)); err != nil {
		return err
	}
	if !slices.Equal(got, rig.Ramp(first)) {
		return fmt.Errorf("read %v, and not %v", got, rig.Ramp(first))
	}
	return nil
}

// footprint is what must stay flat.
type footprint struct{ heap, resident, reserved, buffers int64 }

func footprintOf(r *rig.Rig) footprint {
	runtime.GC()
	debug.FreeOSMemory() // Its second collection empties the sync.Pools.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	f, stats := footprint{heap: int64(memory.HeapAlloc)}, r.Dev.MemoryStats()
	_, err := fmt.Sscan(string(rig.Must(os.ReadFile("/proc/self/statm"))(r)), new(int64), &f.resident)
	r.OK(err)
	f.resident *= int64(os.Getpagesize())
	for _, usage := range append(stats.GPUs, stats.Host) {
		f.reserved, f.buffers = f.reserved+usage.Reserved, f.buffers+usage.Buffers
	}
	return f
}

func soak(r *rig.Rig) {
	const rounds = 10
	operations := 5_000
	if testenv.Full() {
		operations = 1_000_000
	}
	all, footprints := newWorkers(r), make([]footprint, rounds)
	for round := range rounds {
		var running sync.WaitGroup
		for _, w := range all {
			running.Go(func() { assert.NoError(r, w.run((operations*(round+1)/rounds+workers-1)/workers)) })
		}
		running.Wait()
		require.False(r, r.Failed())
		footprints[round] = footprintOf(r)
	}
	// The first rounds fill caches. At the full length, the margin is three bytes for each operation.
	early, last := footprints[2], footprints[rounds-1]
	r.Logf("after 30%% of %d operations: %+v; at the end: %+v", operations, early, last)
	assert.Less(r, last.heap, early.heap+2<<20)
	assert.LessOrEqual(r, last.reserved, 2*early.reserved)
	if testenv.Full() && !testenv.Race { // A short run is still touching its rings for the first time.
		assert.Less(r, last.resident, early.resident+16<<20)
	}
	const staging = 4
	assert.LessOrEqual(r, last.buffers, int64(2*workers+staging), "each worker has a vector, and may just have let go of another")
}

// onEachDriver runs test on the local driver and on each platform.
func onEachDriver(t *testing.T, test func(*testing.T, string)) {
	t.Helper()
	t.Run("local", func(t *testing.T) { test(t, "local") })
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) { test(t, p.URI("gpus=2")) })
}

func TestSoak(t *testing.T) {
	onEachDriver(t, func(t *testing.T, uri string) { soak(rig.Open(t, uri)) })
}

func TestClosingADeviceUnderLoadEndsEveryCallAndLeaksNothing(t *testing.T) {
	rounds := 2
	if testenv.Full() {
		rounds = 100
	}
	onEachDriver(t, func(t *testing.T, uri string) {
		require.NoError(t, rig.Open(t, uri).Dev.Close()) // ROCr keeps what its first use opened.
		before := baselineOf(t)
		for round := range rounds {
			r := rig.Open(t, uri)
			var warm, running sync.WaitGroup
			for _, w := range newWorkers(r) {
				warm.Add(1)
				running.Go(func() {
					err := w.run(round % 10)
					for warm.Done(); err == nil; {
						err = w.run(w.operations + 10)
					}
					assert.ErrorIs(t, err, hal.ErrClosed)
				})
			}
			warm.Wait()
			for range 2 {
				running.Go(func() { assert.NoError(t, r.Dev.Close()) })
			}
			running.Wait()
		}
		assertNoLeak(t, before)
	})
}
