// Package local is the driver for the host's own cores. It works on every
// system, and importing it registers it as "local".
//
// Its kernels are Go functions that are called once for each workgroup, on all
// cores at once. [Kernel] declares one, and [Slice] and [Value] give it its
// arguments. A kernel that panics fails its own submission with a
// [KernelError], and the device goes on working.
//
// A list is faster than the same dispatches one by one, since the cores go from
// one to the next by themselves. A core that runs out of work spins for 100 µs.
//
// Each queue has goroutines of its own, so an endless kernel slows other queues down,
// as any busy goroutine would, and never stops them.
//
// Memory of every type is Go's heap, so the race detector sees what kernels do.
// Go cannot stop a goroutine: closing a device skips the workgroups that have
// not started, and leaves the running ones to end by themselves.
package local

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"strings"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
)

const (
	name   = "local"
	target = hal.FormatGo
)

// limits resemble a GPU's, so that launches carry over. They let a work-item's
// id fit in 32 bits, and the number of workgroups in 63.
var limits = hal.Limits{
	GroupItems:  1024,
	GroupSize:   [3]uint32{1024, 1024, 1024},
	Groups:      [3]uint32{math.MaxInt32, math.MaxUint16, math.MaxUint16},
	GridItems:   [3]uint64{math.MaxUint32, math.MaxUint32, math.MaxUint32},
	SharedBytes: 1 << 20,
}

func init() { driver.Register(name, New()) }

// New returns the driver, for use without the registry. The devices that it
// opens share seven eighths of the machine's memory, or of its container's.
func New() hal.Driver { return new(cpuDriver) }

type cpuDriver struct{ heap heap }

func (d *cpuDriver) Devices(_ context.Context, uri hal.URI) ([]hal.Listing, error) {
	if err := driver.CheckOptions(uri); err != nil {
		return nil, err
	}
	return []hal.Listing{{URI: name, GPU: d.describe()}}, nil
}

func (d *cpuDriver) Open(ctx context.Context, uri hal.URI) (hal.Device, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := driver.CheckOptions(uri); err != nil {
		return nil, err
	}
	if uri.Path != "" && uri.Path != "0" && uri.Path != "*" {
		return nil, fmt.Errorf("%w %q: all cores form one device, so open %q", hal.ErrNoDevice, uri.Path, name)
	}
	return &device{memory: memory{heap: &d.heap}, cpu: d.describe()}, nil
}

func (d *cpuDriver) describe() hal.GPUInfo {
	return hal.GPUInfo{
		Name:          fmt.Sprintf("CPU (%s/%s)", runtime.GOOS, runtime.GOARCH),
		Target:        target,
		ComputeUnits:  runtime.GOMAXPROCS(0),
		WavefrontSize: 1,
		Memory:        capacity(),
		Unified:       true,
		SharedMemory:  capacity(),
	}
}

// device gets its methods for buffers from memory.
type device struct {
	memory
	cpu hal.GPUInfo
}

func (d *device) Info() hal.DeviceInfo {
	return hal.DeviceInfo{
		ID:      name,
		Runtime: runtime.Version(),
		GPUs:    []hal.GPUInfo{d.cpu},
		Limits:  limits,
		Capabilities: hal.CapHostVisible | hal.CapUncached | hal.CapUncachedDevice | hal.CapPinHost | hal.CapIndirectDispatch |
			hal.CapGridOffset | hal.CapSharedParams | hal.CapTimestamps | hal.CapStamps | hal.CapScalarSlots |
			hal.CapConcurrentQueues | hal.CapConfinedFaults,
		Needs: map[hal.Capability]string{
			hal.CapAdoptPointer: "a GPU: a bare address cannot be checked on the CPU, so pin the memory as a slice",
			hal.CapCooperative:  "a GPU: on the CPU, a workgroup runs to its end before the next starts on that core",
		},
	}
}

func (*device) Accepts(format string) bool { return strings.EqualFold(format, target) }

func (d *device) NewQueue(hal.QueueConfig) (hal.Queue, error) {
	return newQueue(&d.memory, d.cpu.ComputeUnits), nil
}

func (*device) Close() error { return nil }
