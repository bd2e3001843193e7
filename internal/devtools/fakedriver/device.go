// Package fakedriver is a driver whose queues do nothing until a test steps them,
// so that the test chooses the order in which work ends. It fails the test when
// the front breaks the contract of package hal, as by freeing memory in use.
package fakedriver

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
)

// T is the part of a test that hears of a broken contract.
type T interface {
	Errorf(format string, args ...any)
}

// Config describes a device. Its zero value is one GPU with 1 GiB.
type Config struct {
	// GPUs counts the GPUs, none of which can access another's memory.
	GPUs   int
	Memory int64
	// UUID is that of each GPU.
	UUID string
	// QueueBytes and CodeBytes are the memory that must be free to make a queue and to load code.
	QueueBytes, CodeBytes int64
	// Unload, if set, is called when an executable is closed.
	Unload func()
	// Depth bounds the unfinished submissions of a queue. Zero means no bound.
	Depth int
	// Capabilities may hold CapDeviceWaits, CapIndirectDispatch, CapGridOffset, CapCooperative,
	// CapTimestamps, CapDMA, CapOrderedDMA, CapVirtualMemory, CapConcurrentQueues and CapConfinedFaults.
	Capabilities hal.Capability
	// Awaitable gives it queues that can make the signal of their latest submission awaitable.
	Awaitable bool
	// Isolating gives it queues on which a submission can fail by itself.
	Isolating bool
	// NoFastPath gives it queues that take all work through Submit.
	NoFastPath bool
	// Pooled lets the front pool memory. Without it, the driver sees every free.
	Pooled bool
	// Pin, if set, gives it CapPinHost. It is called before memory is pinned, and may refuse.
	Pin func(host []byte) error
	// SlowPins keeps it from saying that it pins quickly.
	SlowPins bool
}

// Device implements [hal.Device], and [hal.Driver] by opening itself.
type Device struct {
	t      T
	config Config

	// mu guards the rest, and all that the device has made.
	mu sync.Mutex
	// changed is closed and replaced whenever a queue changes.
	changed     chan struct{}
	fault       error
	closed      bool
	queues      []*Queue
	buffers     []*buffer
	nextAddress uint64
	ran         []Submission
	dmaCopies   int
}

// New returns a device that reports to t.
func New(t T, config Config) *Device {
	config.GPUs = max(config.GPUs, 1)
	if config.Memory == 0 {
		config.Memory = 1 << 30
	}
	return &Device{t: t, config: config, changed: make(chan struct{}), nextAddress: 1 << 60}
}

// Devices implements [hal.Driver].
func (d *Device) Devices(context.Context, hal.URI) ([]hal.Listing, error) {
	return nil, hal.ErrUnsupported
}

// Open implements [hal.Driver].
func (d *Device) Open(context.Context, hal.URI) (hal.Device, error) { return d, nil }

// Info implements [hal.Device].
func (d *Device) Info() hal.DeviceInfo {
	const most = 1 << 10
	capabilities := d.config.Capabilities
	if d.config.Pin != nil {
		capabilities |= hal.CapPinHost
	}
	return hal.DeviceInfo{
		ID: "fake", Capabilities: capabilities, Unpooled: !d.config.Pooled, PinsQuickly: !d.config.SlowPins,
		GPUs: slices.Repeat([]hal.GPUInfo{{Memory: d.config.Memory, UUID: d.config.UUID}}, d.config.GPUs),
		Limits: hal.Limits{
			GroupItems: most, GroupSize: [3]uint32{most, most, most}, SharedBytes: most,
			Groups: [3]uint32{most, most, most}, GridItems: [3]uint64{most * most, most * most, most * most},
		},
	}
}

// Accepts implements [hal.Device]. Every source loads as the same [Executable].
func (d *Device) Accepts(string) bool { return true }

// Load implements [hal.Device].
func (d *Device) Load(context.Context, hal.Source) (hal.Executable, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.free(0) < d.config.CodeBytes {
		return nil, hal.ErrOutOfMemory
	}
	return &Executable{device: d}, nil
}

type commandBuffer struct {
	device   *Device
	commands []hal.Command
	closed   bool
}

// NewCommandBuffer implements [hal.Device].
func (d *Device) NewCommandBuffer(_ int, commands []hal.Command) (hal.CommandBuffer, error) {
	return &commandBuffer{device: d, commands: commands}, nil
}

func (c *commandBuffer) Close() error { return c.device.close(&c.closed, "a command buffer") }

// close sets the flag of something that may be closed only once.
func (d *Device) close(closed *bool, what string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if *closed {
		d.t.Errorf("%s was closed twice", what)
	}
	*closed = true
	return nil
}

// Close implements [hal.Device].
func (d *Device) Close() error {
	if open := d.OpenBuffers(); open > 0 {
		d.t.Errorf("the device was closed before %d of its buffers", open)
	}
	return d.close(&d.closed, "the device")
}

// Closed reports whether the front has closed the device.
func (d *Device) Closed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.closed
}

// Lose stops every queue with a memory fault at address.
func (d *Device) Lose(address uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = &hal.FaultError{Kind: hal.FaultMemory, Address: address}
	d.notify()
}

// notify wakes all who wait for a change. mu is held.
func (d *Device) notify() {
	close(d.changed)
	d.changed = make(chan struct{})
}

// await calls done, with mu held, after each change until it reports true or ctx ends.
func (d *Device) await(ctx context.Context, done func() bool) error {
	for {
		d.mu.Lock()
		ok, changed := done(), d.changed
		d.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Executable has a kernel of every name. Each takes a uint32 and a buffer, and does nothing.
type Executable struct {
	device *Device
	closed bool
}

type function struct {
	executable *Executable
	name       string
}

// Names implements [hal.Executable].
func (e *Executable) Names() ([]string, error) { return nil, hal.ErrUnsupported }

// Function implements [hal.Executable].
func (e *Executable) Function(name string) (hal.Function, error) { return function{e, name}, nil }

// Global implements [hal.Executable].
func (e *Executable) Global(name string, _ int) (hal.Buffer, error) {
	return nil, fmt.Errorf("the variable %q: %w", name, hal.ErrNotFound)
}

// Close implements [hal.Executable].
func (e *Executable) Close() error {
	if unload := e.device.config.Unload; unload != nil {
		unload()
	}
	return e.device.close(&e.closed, "an executable")
}

func (f function) Info() hal.FunctionInfo {
	return hal.FunctionInfo{
		Name: f.name, ArgumentBytes: 12, GroupSize: [3]uint32{1, 1, 1},
		Params: []hal.Param{{Kind: hal.ParamValue, Size: 4, Offset: 8}, {Kind: hal.ParamBuffer, Size: 8}},
	}
}

// CooperativeGroups is how many workgroups of any kernel are resident at once.
const CooperativeGroups = 8

func (function) MaxCooperativeGroups(_, _ uint32) (int, error) { return CooperativeGroups, nil }
