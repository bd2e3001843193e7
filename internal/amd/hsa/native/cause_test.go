//go:build linux

package native_test

import (
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

// overheard is a runtime that also keeps its first fault.
type overheard struct {
	hsa.Runtime
	faults chan *hal.FaultError
}

func (r overheard) OnFault(hear func(int, *hal.FaultError)) {
	r.Runtime.OnFault(func(gpu int, fault *hal.FaultError) {
		select {
		case r.faults <- fault:
		default:
		}
		hear(gpu, fault)
	})
}

func TestAPageFaultIsDescribedFromTheKernelsBits(t *testing.T) {
	const unmapped = "a write to a page that is not mapped on this GPU"
	want := map[string]string{
		"AnUnmappedAddress": unmapped, "AnUnmappedPageOfAReservation": unmapped, "AReadOnlyPage": "a write to a read-only page",
	}
	for _, c := range hsatest.Faults() {
		if detail, ok := want[c.Name]; ok {
			rt := overheard{open(t, newMachine(t, machineOf(sim.GPU{Target: "gfx942"}))), make(chan *hal.FaultError, 1)}
			t.Run(c.Name, func(t *testing.T) { c.Run(t, rt) })
			require.Len(t, rt.faults, 1)
			assert.Equal(t, detail, (<-rt.faults).Detail, c.Name)
			delete(want, c.Name)
		}
	}
	assert.Empty(t, want)
}

// The payload is that of kfd_signal_poison_consumed_event.
func TestAnECCErrorIsNoNullPointer(t *testing.T) {
	const poisonConsumed = 2
	config, fail := machineOf(sim.GPU{Target: "gfx942"}), make(chan uint32, 1)
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		if req != kfd.WaitEvents {
			return next()
		}
		if wait := (*kfd.WaitEventsArgs)(arg); wait.Count > 1 { // the wait for faults
			if gpuID, ok := <-fail; ok {
				*at[kfd.EventData](wait.Events).MemoryException() = kfd.MemoryException{GPUID: gpuID, ErrorType: poisonConsumed, Imprecise: 1}
				return nil
			}
		}
		return next()
	}
	rt, faults := open(t, newMachine(t, config)), make(chan *hal.FaultError, 1)
	rt.OnFault(func(_ int, fault *hal.FaultError) { faults <- fault })
	fail <- rt.GPUs()[0].DriverID
	close(fail)
	fault := <-faults
	assert.True(t, fault.AddressUnknown)
	assert.EqualError(t, fault, "device lost: memory fault: the GPU read memory with an uncorrectable ECC error")
}

func TestAnApertureViolationIsNoNullPointer(t *testing.T) {
	config, saveAreas := machineOf(sim.GPU{Target: "gfx90a"}), make(chan uint64, 1)
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		if req == kfd.CreateQueue {
			saveAreas <- (*kfd.CreateQueueArgs)(arg).SaveArea
		}
		return next()
	}
	machine := newMachine(t, config)
	faults := make(chan *hal.FaultError, 1)
	q, err := open(t, machine).NewQueue(hsa.QueueConfig{Packets: 64, OnError: func(fault *hal.FaultError) { faults <- fault }})
	require.NoError(t, err)
	defer func() { assert.NoError(t, q.Close()) }()

	// This is what the kernel does when the trap handler reports one.
	header := at[kfd.SaveAreaHeader](<-saveAreas)
	*at[uint64](header.ErrorPayload) = kfd.ExceptionWaveApertureViolation.Mask()
	fd, err := machine.Open(kfd.DevicePath)
	require.NoError(t, err)
	require.NoError(t, kfd.Call(machine, fd, &kfd.SetEventArgs{EventID: header.ErrorEventID}))
	require.NoError(t, machine.CloseFD(fd))
	fault := <-faults
	assert.True(t, fault.AddressUnknown)
	assert.EqualError(t, fault, "device lost: memory fault: a kernel used an address outside every address space")
}

// The errnos are those of Linux's kfd_ioctl_create_queue and what it calls.
func TestARefusedQueueNamesTheCause(t *testing.T) {
	for errno, cause := range map[syscall.Errno]string{
		syscall.EINVAL: `save area of \d+ bytes`,
		syscall.ENOSPC: "no more queues",
		syscall.EPERM:  "no more queues",
		syscall.EBUSY:  "no more queues",
		syscall.ETIME:  "scheduler does not answer",
		syscall.EIO:    "scheduler does not answer",
		syscall.ENOMEM: "out of memory",
	} {
		config := machineOf(sim.GPU{Target: "gfx90a"})
		config.Intercept = func(req kfd.Request, _ unsafe.Pointer, next func() error) error {
			if req == kfd.CreateQueue {
				return errno
			}
			return next()
		}
		_, err := open(t, newMachine(t, config)).NewQueue(hsa.QueueConfig{Packets: 64})
		require.ErrorIs(t, err, errno)
		assert.Regexp(t, cause, err)
		if errno != syscall.ENOMEM {
			assert.NotErrorIs(t, err, hal.ErrOutOfMemory)
		}
	}
}

// Linux says ENOSPC for a GPU's 128th queue, and ENOMEM for a process's 1,025th.
func TestTooManyQueuesAreNotALackOfMemory(t *testing.T) {
	for name, c := range map[string]struct{ gpus, queues int }{"on a GPU": {1, 127}, "in a process": {9, 1024}} {
		t.Run(name, func(t *testing.T) {
			if c.gpus > 1 {
				testenv.RequireFull(t)
			}
			rt := open(t, newMachine(t, machineOf(slices.Repeat([]sim.GPU{{Target: "gfx1036"}}, c.gpus)...)))
			for i := range c.queues {
				q, err := rt.NewQueue(hsa.QueueConfig{Packets: 64, QueueConfig: hal.QueueConfig{GPU: i % c.gpus}})
				require.NoError(t, err)
				t.Cleanup(func() { assert.NoError(t, q.Close()) })
			}
			_, err := rt.NewQueue(hsa.QueueConfig{Packets: 64})
			assert.ErrorContains(t, err, "no more queues")
			assert.NotErrorIs(t, err, hal.ErrOutOfMemory)
		})
	}
}
