package rocr_test

import (
	"io"
	"math"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const unmapped = 0x7e57_0000_0000

func TestAMemoryFaultEndsROCrButNotTheProcess(t *testing.T) {
	for _, c := range hsatest.Faults() {
		t.Run(c.Name, func(t *testing.T) {
			onEach(t, gpus(2), func(t *testing.T, r rig) {
				rt, bystander := r.open(t), r.open(t)
				told := make(chan int, 2)
				bystander.OnFault(func(gpu int, _ *hal.FaultError) {
					told <- gpu
					if gpu == 1 {
						panic("a handler's bug")
					}
				})
				c.Run(t, rt)
				assert.Equal(t, []int{0, 1}, []int{<-told, <-told})

				require.NoError(t, rt.Close())
				require.NoError(t, bystander.Close())
				_, err := r.lib.Open(r.machine)
				require.ErrorIs(t, err, hal.ErrDeviceLost)
				assert.ErrorContains(t, err, "must be restarted")
			})
		})
	}
}

// On hardware a wave that faults also enters the trap handler, which reports a memory violation to
// the wave's queue. ROCr can never destroy that queue.
func TestAQueueWithAMemoryViolationCloses(t *testing.T) {
	var saveArea atomic.Uint64
	config := gpus(1)
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		if req.Canonical() == kfd.CreateQueue {
			saveArea.Store((*kfd.CreateQueueArgs)(arg).SaveArea)
		}
		return next()
	}
	on(t, testenv.ROCr6, config, func(t *testing.T, r rig) {
		rt := r.open(t)
		q := own(rt.NewQueue(hsa.QueueConfig{Packets: 64}))(t)
		header := ffi.At[kfd.SaveAreaHeader](uintptr(saveArea.Load()))
		ffi.At[atomic.Uint64](uintptr(header.ErrorPayload)).Store(kfd.ExceptionWaveMemoryViolation.Mask())
		fd, err := r.machine.Open(kfd.DevicePath)
		require.NoError(t, err)
		require.NoError(t, kfd.Call(r.machine, fd, &kfd.SetEventArgs{EventID: header.ErrorEventID}))
		require.ErrorIs(t, hsatest.Fill(rt, unmapped, 0), hal.ErrDeviceLost)

		before := r.machine.Stats().Live.Queues
		require.NoError(t, q.Close())
		assert.Equal(t, before-1, r.machine.Stats().Live.Queues)
	})
}

// The virtual GPU never resets, so this answers ROCr's wait as Linux would.
func TestAResetLosesTheDevice(t *testing.T) {
	var resetEvent, gpuID atomic.Uint32
	var answered atomic.Bool
	reset := make(chan struct{})
	config := gpus(1)
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		if req == kfd.WaitEvents {
			wait := (*kfd.WaitEventsArgs)(arg)
			events := ffi.Array[kfd.EventData](uintptr(wait.Events), int(wait.Count))
			for i := range events {
				if id := resetEvent.Load(); id != 0 && events[i].EventID == id && !answered.Swap(true) {
					<-reset
					// kfd_hsa_hw_exception_data: the type and cause are 0, memory is lost, and the GPU.
					events[i].Payload[0], events[i].Payload[1] = 0, 1|uint64(gpuID.Load())<<32
					wait.Result = kfd.WaitComplete
					return nil
				}
			}
		}
		err := next()
		if req == kfd.CreateEvent && (*kfd.CreateEventArgs)(arg).Type == kfd.EventHWException {
			resetEvent.Store((*kfd.CreateEventArgs)(arg).EventID)
		}
		return err
	}
	on(t, testenv.ROCr6, config, func(t *testing.T, r rig) {
		rt := r.open(t)
		faults := make(chan *hal.FaultError, 1)
		rt.OnFault(func(gpu int, fault *hal.FaultError) {
			assert.Zero(t, gpu)
			faults <- fault
		})
		gpuID.Store(rt.GPUs()[0].DriverID)
		close(reset)
		assert.Equal(t, &hal.FaultError{Kind: hal.FaultQueue, Detail: "the GPU was reset after a hang"}, <-faults)
		_, err := rt.NewQueue(hsa.QueueConfig{Packets: 64})
		assert.ErrorIs(t, err, hal.ErrDeviceLost)
	})
}

// Dropping every wake-up between ROCr's threads for a while is the worst that its race can do.
func TestClosingSurvivesALostWakeUp(t *testing.T) {
	var deafUntil atomic.Int64
	config := gpus(1)
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		if req == kfd.SetEvent && time.Now().UnixNano() < deafUntil.Load() {
			return nil
		}
		return next()
	}
	on(t, testenv.ROCr5, config, func(t *testing.T, r rig) {
		rt := r.open(t)
		q := own(rt.NewQueue(hsa.QueueConfig{Packets: 64}))(t)
		for _, thing := range []io.Closer{q, rt} {
			time.Sleep(10 * time.Millisecond) // ROCr's thread spins before it sleeps.
			deafUntil.Store(time.Now().Add(20 * time.Millisecond).UnixNano())
			require.NoError(t, thing.Close())
		}
		assert.Zero(t, r.machine.Stats().Live.Queues)
	})
}

// The test forces the rare order in which ROCr's request to stop a handler lands after the handler's answer.
func TestClosingAQueueSurvivesAnOverwrittenAnswer(t *testing.T) {
	const request, answer = math.MinInt64, -1
	var inactive atomic.Pointer[aql.Signal]
	config := gpus(1)
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		cell := inactive.Load()
		if req != kfd.SetEvent || cell == nil || cell.Load() == 0 || !inactive.CompareAndSwap(cell, nil) {
			return next()
		}
		err := next()
		for !cell.Value.CompareAndSwap(answer, request) {
			time.Sleep(time.Millisecond)
		}
		return err
	}
	onEach(t, config, func(t *testing.T, r rig) {
		q := own(r.open(t).NewQueue(hsa.QueueConfig{Packets: 64}))(t)
		time.Sleep(10 * time.Millisecond) // ROCr sends an ioctl only once its thread waits for this queue.
		inactive.Store(ffi.At[aql.Signal](uintptr(q.Descriptor().InactiveSignal)))
		// Not t.Fatal: the test's clean-up would hang too.
		defer time.AfterFunc(20*time.Second, func() { panic("closing the queue hangs") }).Stop()
		require.NoError(t, q.Close())
		assert.Nil(t, inactive.Load(), "the answer was not overwritten")
	})
}
