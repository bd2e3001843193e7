package rocr_test

import (
	"io"
	"log"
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
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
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
	onModern(t, config, func(t *testing.T, r rig) {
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

// failure makes up one report of Linux, for what the virtual GPU never does.
type failure struct {
	event   kfd.EventType
	id      atomic.Uint32
	taken   atomic.Bool
	payload chan [4]uint64
}

// failing returns a machine of two GPUs, in which ROCr's wait for an event ends with the payload sent.
func failing(event kfd.EventType) (sim.Config, *failure) {
	config, f := gpus(2), &failure{event: event, payload: make(chan [4]uint64)}
	config.Intercept = f.intercept
	return config, f
}

func (f *failure) intercept(req kfd.Request, arg unsafe.Pointer, next func() error) error {
	if req == kfd.WaitEvents {
		wait := (*kfd.WaitEventsArgs)(arg)
		events := ffi.Array[kfd.EventData](uintptr(wait.Events), int(wait.Count))
		for i := range events {
			if id := f.id.Load(); id != 0 && events[i].EventID == id && !f.taken.Swap(true) {
				events[i].Payload, wait.Result = <-f.payload, kfd.WaitComplete
				return nil
			}
		}
	}
	err := next()
	if req == kfd.CreateEvent && (*kfd.CreateEventArgs)(arg).Type == f.event {
		f.id.Store((*kfd.CreateEventArgs)(arg).EventID)
	}
	return err
}

// hang is a kfd_hsa_hw_exception_data: the type and cause are 0, memory is lost, and the GPU.
func hang(gpuID uint32) [4]uint64 { return [4]uint64{0, 1 | uint64(gpuID)<<32} }

// badECC is the kfd_hsa_memory_exception_data of a reset for ECC: imprecise, no address, the GPU, and in SRAM.
func badECC(gpuID uint32) [4]uint64 { return [4]uint64{0, 1 << 32, 0, uint64(gpuID) | 1<<32} }

// wildStore is that of a store to an unmapped page, which is both not present and read-only.
func wildStore(gpuID uint32) [4]uint64 { return [4]uint64{1 | 1<<32, 0, unmapped, uint64(gpuID)} }

// nullLoad is that of a load from address 0.
func nullLoad(gpuID uint32) [4]uint64 { return [4]uint64{1, 0, 0, uint64(gpuID)} }

func TestWhatLinuxReportsLosesTheDevice(t *testing.T) {
	for name, tc := range map[string]struct {
		event   kfd.EventType
		payload func(gpuID uint32) [4]uint64
		says    string
	}{
		"reset":      {kfd.EventHWException, hang, "queue error: the GPU was reset after a hang"},
		"ECC":        {kfd.EventMemory, badECC, "memory fault: ECC error in SRAM"},
		"wild store": {kfd.EventMemory, wildStore, "memory fault at address 0x7e5700000000: the page is not mapped"},
		"null load":  {kfd.EventMemory, nullLoad, "memory fault at address 0x0: the page is not mapped"},
	} {
		t.Run(name, func(t *testing.T) {
			config, f := failing(tc.event)
			onModern(t, config, func(t *testing.T, r rig) {
				rt := r.open(t)
				faults := make(chan *hal.FaultError, 1)
				rt.OnFault(func(gpu int, fault *hal.FaultError) {
					if gpu == 0 {
						faults <- fault
					}
				})
				f.payload <- tc.payload(rt.GPUs()[0].DriverID)
				assert.EqualError(t, <-faults, "device lost: "+tc.says)
				_, err := rt.NewQueue(hsa.QueueConfig{Packets: 64})
				assert.ErrorIs(t, err, hal.ErrDeviceLost)
			})
		})
	}
}

func TestAnApertureViolationIsNoNullPointer(t *testing.T) {
	const apertureViolation = 41 // from hsa_ext_amd.h
	on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) {
		fault := rocr.StopQueue(r.open(t), apertureViolation)
		assert.Equal(t, hal.FaultMemory, fault.Kind)
		assert.NotContains(t, fault.Error(), "0x0")
	})
}

// lines is a writer that passes on what it is given.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAHiddenGPUFailsAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		event   kfd.EventType
		payload func(gpuID uint32) [4]uint64
	}{"reset": {kfd.EventHWException, hang}, "ECC": {kfd.EventMemory, badECC}} {
		t.Run(name, func(t *testing.T) {
			config, f := failing(tc.event)
			onModern(t, config, func(t *testing.T, r rig) {
				told := make(lines, 1)
				log.SetOutput(told)
				rt := r.open(t)
				rt.OnFault(func(_ int, fault *hal.FaultError) { told <- fault.Error() })
				f.payload <- tc.payload(discovery.Survey(r.machine).Hidden[0].DriverID)
				require.Contains(t, <-told, "a hidden GPU failed")
				assert.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil))
			}, "ROCR_VISIBLE_DEVICES=1")
		})
	}
}

// Dropping every wake-up between ROCr's threads for a while is the worst that its race can do.
func TestClosingSurvivesALostWakeUp(t *testing.T) {
	var deafUntil atomic.Int64
	config := gpus(1)
	config.InterfaceMinor = 13 // The last whose events have no age.
	config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
		if req == kfd.SetEvent && time.Now().UnixNano() < deafUntil.Load() {
			return nil
		}
		return next()
	}
	onEach(t, config, func(t *testing.T, r rig) {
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
