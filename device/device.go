// Package device opens devices and runs work on them.
//
// A [Device] allocates buffers, loads executables, and makes the [Stream] and
// [Queue] values that take work. A stream runs its work in order. A queue is
// ordered by semaphores alone.
//
// There is no current device and no thread affinity, and everything here is safe
// for concurrent use. A call returns errors in its arguments; errors in the work
// itself come through the semaphores that it signals. Both match the sentinels
// of package [hal].
//
// Drivers register themselves when they are imported:
//
//	import _ "github.com/gohal/gohal/driver/amdgpu"
package device

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/alloc"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/debuglog"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/transfer"
)

// Device is one GPU, several with one address space, or the CPU.
type Device struct {
	core      core.Device
	config    config
	allocator *alloc.Allocator
	scheduler *sched.Scheduler
	mover     *transfer.Mover
	// properties returns every query's answer that never changes.
	properties func() map[string]int64
	// submitters counts the queues and streams so far.
	submitters atomic.Int64
}

var errNilDevice = fmt.Errorf("%w: the device is nil, or was not made by Open", hal.ErrInvalidArgument)

// isNil reports whether d is nil or zero.
func (d *Device) isNil() bool { return d == nil || d.scheduler == nil }

// acquire keeps the driver's device open until d.core.Release.
func (d *Device) acquire() error {
	if d.isNil() {
		return errNilDevice
	}
	return d.core.Acquire()
}

// info returns the device's description, which is empty for a nil device.
func (d *Device) info() *hal.DeviceInfo {
	if d == nil {
		return new(hal.DeviceInfo)
	}
	return &d.core.Info
}

// Open opens the device that a URI names, such as "amdgpu", "amdgpu://1",
// "vgpu://gfx942" or "local". It never substitutes another.
func Open(ctx context.Context, uri string, options ...Option) (*Device, error) {
	parsed, drv, err := resolve(uri)
	if err == nil {
		var d *Device
		if d, err = OpenDriver(ctx, drv, parsed, options...); err == nil {
			return d, nil
		}
	}
	return nil, fmt.Errorf("open %s: %w", uri, err)
}

func resolve(uri string) (hal.URI, hal.Driver, error) {
	parsed, err := driver.ParseURI(uri)
	if err != nil {
		return parsed, nil, err
	}
	drv, err := driver.Lookup(parsed.Driver)
	return parsed, drv, err
}

// OpenDriver is [Open] for a driver that need not be registered.
func OpenDriver(ctx context.Context, drv hal.Driver, uri hal.URI, options ...Option) (*Device, error) {
	if drv == nil {
		return nil, fmt.Errorf("%w: the driver is nil", hal.ErrInvalidArgument)
	}
	d := &Device{config: defaultConfig}
	for _, option := range options {
		if option == nil {
			return nil, errNilOption
		}
		if err := option(&d.config); err != nil {
			return nil, err
		}
	}
	var err error
	if d.core.Log, err = debuglog.New(d.config.logger, os.Getenv(debuglog.Variable)); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if d.core.HAL, err = drv.Open(ctx, uri); err != nil {
		return nil, err
	}
	d.core.Info, d.core.TrackOrigins = d.core.HAL.Info(), d.config.trackLeaks
	if err := checkDriver(d.core.HAL, &d.core.Info); err != nil {
		return nil, errors.Join(err, d.core.HAL.Close())
	}
	d.properties = sync.OnceValue(d.collectProperties)
	d.allocator = alloc.New(&d.core)
	d.scheduler = sched.New(&d.core, d.allocator, d.config.queues)
	d.mover = transfer.New(&d.core, d.allocator, d.scheduler, d.config.transfer)
	d.core.Trim, d.core.Work = d.trim, d.scheduler
	d.core.JoinGPUs()
	if reclaimer, ok := hal.Extension[hal.Reclaimer](d.core.HAL); ok {
		reclaimer.SetReclaim(d.core.Reclaim)
	}
	if printer, ok := hal.Extension[hal.Printer](d.core.HAL); ok && d.config.output != nil {
		printer.SetOutput(d.config.output)
	}
	d.logCall("open", d.String())
	return d, nil
}

// checkDriver refuses a device whose description the front could not rely on.
func checkDriver(device hal.Device, info *hal.DeviceInfo) error {
	const mostGPUs = 64
	if len(info.GPUs) == 0 || len(info.GPUs) > mostGPUs {
		return fmt.Errorf("%w: a device has 1 to %d GPUs, and the driver describes %d", hal.ErrOutOfRange, mostGPUs, len(info.GPUs))
	}
	if n := len(info.Hardware); n != 0 && n != len(info.GPUs) {
		return fmt.Errorf("%w: the driver describes %d GPUs, and the hardware of %d", hal.ErrInvalidArgument, len(info.GPUs), n)
	}
	for capability, implemented := range map[hal.Capability]bool{
		hal.CapPinHost:       implements[hal.HostImporter](device),
		hal.CapAdoptPointer:  implements[hal.PointerImporter](device),
		hal.CapDMABuf:        implements[hal.DMABufSharer](device),
		hal.CapIPC:           implements[hal.IPCSharer](device),
		hal.CapVirtualMemory: implements[hal.Reserver](device),
		hal.CapDMA:           implements[hal.DMACopier](device),
		hal.CapLedger:        implements[hal.LedgerKeeper](device),
		hal.CapPrintf:        implements[hal.Printer](device),
	} {
		if info.Capabilities.Has(capability) && !implemented {
			return core.Unimplemented(capability)
		}
	}
	return nil
}

func implements[T any](device hal.Device) bool {
	_, ok := hal.Extension[T](device)
	return ok
}

func (d *Device) logCall(call, subject string) {
	if d.core.Log.On(debuglog.API) {
		d.core.Log.Print(debuglog.API, call, slog.String("subject", subject))
	}
}

// Info describes the device.
func (d *Device) Info() hal.DeviceInfo {
	info := *d.info()
	info.GPUs, info.Needs, info.Properties = slices.Clone(info.GPUs), maps.Clone(info.Needs), maps.Clone(info.Properties)
	info.Hardware = cloneHardware(info.Hardware)
	return info
}

// Supports reports whether the device has all of the capabilities.
func (d *Device) Supports(c hal.Capability) bool { return d.info().Capabilities.Has(c) }

// String describes the device in a line.
func (d *Device) String() string {
	if d.isNil() {
		return "no device"
	}
	info := &d.core.Info
	description := fmt.Sprintf("%s: %s (%s)", info.ID, info.GPUs[0].Name, info.GPUs[0].Target)
	if len(info.GPUs) > 1 {
		description += fmt.Sprintf(" and %d more", len(info.GPUs)-1)
	}
	if info.Runtime != "" {
		description += " on " + info.Runtime
	}
	return description
}

// Err returns why the device runs no more work: a [*hal.FaultError], or
// [hal.ErrClosed]. It is nil for a working device.
func (d *Device) Err() error {
	if d.isNil() {
		return errNilDevice
	}
	return d.scheduler.Err()
}

// Close closes the device and all that it made. Open mappings and exports keep
// their memory until they are released. Close is safe twice.
//
// Work that the device has been given gets a moment to end: see
// [WithCloseGrace]. All other work is abandoned, and its semaphores fail with
// [hal.ErrClosed]. So wait for the results that you want first.
func (d *Device) Close() error {
	if d.isNil() {
		return nil
	}
	d.logCall("close", d.core.Info.ID)
	return d.core.Close(func() error { return d.scheduler.Close(d.config.closeGrace) })
}

// Leak is an object that the application has not closed.
type Leak struct {
	// Object describes it.
	Object string
	// Stack is the call that made it, if the device was opened [WithLeakTracking].
	Stack string
}

// Leaks lists the open buffers, mappings, exports, executables, lists, queues
// and streams of the device, oldest first.
func (d *Device) Leaks() []Leak {
	if d.isNil() {
		return nil
	}
	var leaks []Leak
	for _, leak := range d.core.Leaks() {
		leaks = append(leaks, Leak(leak))
	}
	return leaks
}
