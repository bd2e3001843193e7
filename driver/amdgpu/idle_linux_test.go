package amdgpu_test

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"gonum.org/v1/gonum/floats"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/semaphore"
)

// threadTimes returns the CPU time of each of the process's threads.
func threadTimes(t *testing.T) map[string]time.Duration {
	t.Helper()
	times := make(map[string]time.Duration)
	for _, thread := range rig.Must(os.ReadDir("/proc/self/task"))(t) {
		// This is the clock that pthread_getcpuclockid gives.
		const perThread, scheduler = 4, 2
		var now unix.Timespec
		if unix.ClockGettime(^int32(rig.Must(strconv.Atoi(thread.Name()))(t))<<3|perThread|scheduler, &now) == nil {
			times[thread.Name()] = time.Duration(now.Nano())
		}
	}
	require.NotEmpty(t, times)
	return times
}

// sharesOfACore sleeps, and returns what each thread used meanwhile, most first.
func sharesOfACore(t *testing.T, stretch time.Duration) (shares []float64) {
	t.Helper()
	before, start := threadTimes(t), time.Now()
	time.Sleep(stretch)
	for thread, used := range threadTimes(t) {
		shares = append(shares, float64(used-before[thread])/float64(time.Since(start)))
	}
	slices.Sort(shares)
	slices.Reverse(shares)
	return shares
}

// assertQuiet waits for the process to settle: for a stretch in which the observer counts nothing,
// and under 2% of a core is used. Whatever comes periodically leaves no such stretch.
func (o *observer) assertQuiet(t *testing.T, p rig.Platform, state string) {
	t.Helper()
	stretch := 400 * time.Millisecond
	if testenv.Full() {
		stretch = 2 * time.Second
	}
	debug.FreeOSMemory() // Or else the collector does it meanwhile.
	// Without interrupts, threads of ROCr's own spin whatever its user does, and our waits poll.
	spinning, limit := 0, 0.02
	if os.Getenv("HSA_ENABLE_INTERRUPT") == "0" {
		spinning, limit = 1, 0.04
		if p.Runtime == testenv.ROCr7 { // One handles signals, and another exceptions.
			spinning = 2
		}
	}
	var calls int64
	var shares []float64
	for range 10 {
		time.Sleep(stretch / 4)
		before := o.calls.Load()
		shares = sharesOfACore(t, stretch)
		if calls = o.calls.Load() - before; calls == 0 && floats.Sum(shares[spinning:]) < limit {
			break
		}
	}
	t.Logf("%s: %d calls, %d threads, %.2f%% of a core, and %.0f%% in ROCr's spinning threads",
		state, calls, len(shares), 100*floats.Sum(shares[spinning:]), 100*floats.Sum(shares[:spinning]))
	assert.Zero(t, calls, state)
	assert.Less(t, floats.Sum(shares[spinning:]), limit, state)
	assert.LessOrEqual(t, len(shares), 2*runtime.GOMAXPROCS(0)+16, state)
	assert.LessOrEqual(t, o.waits.Load(), int64(1), "%s: one wait in the runtime serves all", state)
}

// crowd has 10,000 goroutines wait for p. The result waits for them.
func crowd(r *rig.Rig, p semaphore.Point) (disperse func()) {
	var started, waiting sync.WaitGroup
	for range 10_000 {
		started.Add(1)
		waiting.Go(func() {
			started.Done()
			assert.NoError(r, p.Wait(r.Context()))
		})
	}
	started.Wait()
	return waiting.Wait
}

func testIdleness(t *testing.T, p rig.Platform) {
	r, o := observe(t, p)
	r.Ctx = t.Context()
	s, x := r.Stream(), r.Vector(0)
	r.Add(s, x, x, 1) // Nobody asks for its result.

	unsignalled, parked := newPoint(), newPoint()
	r.OK(r.Queue().Barrier(r.Ctx, between(unsignalled, parked)))
	disperse := crowd(r, parked)
	o.assertQuiet(t, p, "waiting for an unsignalled semaphore")
	r.OK(unsignalled.Semaphore.Signal(1))
	disperse()

	o.stall(true)
	r.Add(s, x, x, 1)
	disperse = crowd(r, rig.Must(s.Mark(r.Ctx))(r))
	o.assertQuiet(t, p, "waiting for a kernel")
	assert.Positive(t, o.waits.Load())
	o.stall(false)
	disperse()
	assert.Equal(t, rig.Ramp(2), r.Read(s, x))
}

func TestAnIdleDeviceCostsNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector multiplies the time and memory of each goroutine")
	}
	for _, p := range rig.Platforms[1:] {
		for _, interrupts := range []string{"1", "0"} {
			if !p.ROCr() && interrupts == "0" {
				continue
			}
			t.Run(p.String()+",interrupts="+interrupts, func(t *testing.T) {
				t.Parallel()
				environ := []string{"HSA_ENABLE_INTERRUPT=" + interrupts}
				if p.ROCr() {
					environ = append(environ, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, p.Runtime).Library)
				}
				if testenv.InSubprocess(t, environ...) {
					testIdleness(t, p)
				}
			})
		}
	}
}

func TestTheDoctorWarnsOfROCrWithoutInterrupts(t *testing.T) {
	if w, ok := newWorkstation(t, testenv.ROCr6, gpusOf("gfx942"), []string{"HSA_ENABLE_INTERRUPT=0"}); ok {
		assert.Equal(t, hal.SeverityNote, w.finding("HSA_ENABLE_INTERRUPT").Severity)
	}
}

func TestHardwareQueuesAreMadeOnUseAndCapped(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		dev := closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri, device.WithHardwareQueues(2)))(t))
		assert.Zero(t, machine.Stats().ComputeQueues, "opening makes none")
		r := rig.New(t, dev)
		x, _ := r.Pinned()
		// A runtime may keep a queue of its own, for loading code.
		loaded := machine.Stats().Live.Queues
		t.Logf("the runtime keeps %d after loading", loaded)
		var streams []*device.Stream
		for range 10 {
			streams = append(streams, r.Stream())
		}
		assert.Equal(t, loaded, machine.Stats().Live.Queues, "a stream that is not used needs none")
		for i, s := range streams {
			r.Add(s, x, x, 1)
			r.OK(s.Sync(r.Ctx))
			assert.Equal(t, loaded+min(i+1, 2), machine.Stats().Live.Queues)
		}
	})
}

func TestOneStreamUsesOneHardwareQueue(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		r := rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri))(t)))
		own := 0
		if p.ROCr() {
			own = machine.Stats().Live.Queues // ROCr never closes the queue that it loads code on.
		}
		assert.Equal(t, own, machine.Stats().Live.Queues, "after a load")
		x := r.Vector(0)
		assert.LessOrEqual(t, machine.Stats().Live.Queues, own+1, "after an upload")
		for i := range uint32(3) {
			s := r.Stream()
			r.OK(s.Fill(r.Ctx, r.Vector(0), command.Repeat(uint8(1))))
			r.Add(s, x, x, 1)
			assert.Equal(t, rig.Ramp(i+1), r.Read(s, x))
			r.OK(rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(rig.Probes)))(t).Close())
			assert.Equal(t, own+1, machine.Stats().Live.Queues)
			r.OK(s.Close())
		}
	})
}
