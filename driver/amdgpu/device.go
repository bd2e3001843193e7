package amdgpu

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/target"
)

// device is some of a runtime's GPUs.
type device struct {
	runtime hsa.Runtime
	options options
	target  target.ID
	// chip is the hardware itself, even if it is told to pass for another target.
	chip chip.Chip
	info hal.DeviceInfo
	gpus []gpu
	// all holds the runtime's index of each GPU.
	all      []int
	busReads atomic.Uint64
	// programs counts the command buffers ever made.
	programs atomic.Uint64

	// fault is set, once, when the device is lost.
	fault atomic.Pointer[hal.FaultError]
	// halted is set by a page fault or a reset. Unlike a queue's error, those stop DMA engines too.
	halted atomic.Bool
	// queueFailed is set by the error of a queue, unless that is confined.
	queueFailed atomic.Bool

	blits  blits
	gates  gatePool
	output output
	// reclaim frees the front's cached memory, and may be nil.
	reclaim func()

	mu sync.Mutex
	// sleepers must be woken when the device is lost.
	sleepers map[*sleeper]struct{}
	// orphans are the signals of closed queues that other queues may still read.
	orphans []hsa.Signal
}

type gpu struct {
	hsa.GPU
	// index is the runtime's, and reachers holds those of the GPUs that can
	// access this one's memory, its own first.
	index    int
	reachers []int
	// allocated counts this device's memory.
	allocated   atomic.Int64
	aperture    aperture
	kernargs    placement
	images      imageArena
	dma         gpuDMA
	heap        heap
	cooperative cooperativeQueue
}

func newDevice(runtime hsa.Runtime, chosen []int, o options) (*device, error) {
	d := &device{runtime: runtime, options: o, gpus: make([]gpu, len(chosen)), all: chosen, sleepers: make(map[*sleeper]struct{})}
	d.output.turn = make(chan struct{}, 1)
	visible := runtime.GPUs()
	for i, index := range chosen {
		g := &d.gpus[i]
		g.GPU, g.index, g.reachers = visible[index], index, []int{index}
		g.Peers, g.dma = 0, newGPUDMA(g.Handle)
		g.heap.device, g.heap.gpu = d, i
		g.cooperative.device, g.cooperative.gpu = d, g
		for j, other := range chosen {
			if j != i && visible[index].Peers&(1<<other) != 0 {
				g.Peers |= 1 << j
				g.reachers = append(g.reachers, other)
			}
		}
	}
	var err error
	if d.target, err = target.Parse(d.gpus[0].Target); err != nil {
		return nil, fmt.Errorf("the GPU's target: %w", err)
	}
	d.chip = d.target.Processor.Chip()
	if id, err := target.Parse(d.gpus[0].RealTarget); err == nil {
		d.chip = id.Processor.Chip()
	}
	if d.chip.TooOld { // Old releases of ROCr offer such GPUs.
		return nil, &hal.UnsupportedError{Feature: fmt.Sprintf("the %s at %s", cmp.Or(d.gpus[0].RealTarget, d.gpus[0].Target), d.gpus[0].PCI), Need: "gfx900 or later"}
	}
	for i := range d.gpus {
		if d.gpus[i].kernargs, err = d.placeKernargs(&d.gpus[i]); err != nil {
			return nil, err
		}
	}
	d.info = d.describe()
	d.target.Family = familyAmong(d.info.Hardware[0].ISAs)
	runtime.OnFault(func(index int, fault *hal.FaultError) {
		if _, ours := d.gpuOf(index); ours || index < 0 {
			d.halted.Store(true)
			d.lose(fault)
		}
	})
	return d, nil
}

// gpuOf returns the device's index for one of the runtime's.
func (d *device) gpuOf(index int) (int, bool) {
	for i := range d.gpus {
		if d.gpus[i].index == index {
			return i, true
		}
	}
	return 0, false
}

// lose records the first fault and wakes all who wait, as no signal will move again.
func (d *device) lose(fault *hal.FaultError) {
	d.fault.CompareAndSwap(nil, fault)
	d.mu.Lock()
	defer d.mu.Unlock()
	for s := range d.sleepers {
		s.wake.Store(0)
	}
}

// err returns the fault, if the device is lost.
func (d *device) err() error {
	if fault := d.fault.Load(); fault != nil {
		return fault
	}
	return nil
}

// SetReclaim implements [hal.Reclaimer].
func (d *device) SetReclaim(reclaim func()) { d.reclaim = reclaim }

// Info implements [hal.Device].
func (d *device) Info() hal.DeviceInfo { return d.info }

// Close implements [hal.Device].
func (d *device) Close() error {
	errs := []error{d.output.close(), d.blits.close(), d.gates.close()}
	for i := range d.gpus {
		g := &d.gpus[i]
		errs = append(errs, g.cooperative.close(), g.heap.close(), g.dma.close(), g.images.close(), g.aperture.close())
	}
	for _, signal := range d.orphans {
		errs = append(errs, signal.Close())
	}
	return errors.Join(append(errs, d.runtime.Close())...)
}
