package amdgpu_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// observer counts what the front asks of a driver's semaphores, and the driver of its runtime and
// of Linux. It can also keep doorbells and DMA copies from the machine: to the driver that is work
// that takes long, and unlike simulated work it takes none of the process's time.
type observer struct {
	t *testing.T
	// calls counts those that an idle device must not make, and waits those in progress.
	calls, waits      atomic.Int64
	doorbells, copies atomic.Int64
	// pinned is all the host memory that was ever allocated or pinned for data, in bytes.
	pinned atomic.Int64
	// onlyDMA lets doorbells through a stall.
	onlyDMA atomic.Bool

	mu       sync.Mutex
	stalled  bool
	withheld []func()
	// onStall, if set, hears of all that is withheld.
	onStall func()
}

// observe returns a rig on an observed driver.
func observe(t *testing.T, p rig.Platform, options ...device.Option) (*rig.Rig, *observer) {
	t.Helper()
	o, config := &observer{t: t}, gpusOf(p.Target)
	config.Intercept = o.intercept
	machine, uri := machineFor(t, p, config)
	driver := observedDriver{driverOn(machine, func(r hsa.Runtime) hsa.Runtime { return observedRuntime{r, o} }), o}
	return rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driver, uri, options...))(t))), o
}

func (o *observer) intercept(_ kfd.Request, _ unsafe.Pointer, next func() error) error {
	o.calls.Add(1)
	return next()
}

// stall starts or ends the withholding of work. At its end the machine gets what was withheld.
func (o *observer) stall(stalled bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stalled = stalled; !stalled {
		for _, start := range o.withheld {
			start()
		}
		o.withheld = nil
	}
}

// pass calls start now, or when the stall ends.
func (o *observer) pass(start func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.stalled {
		start()
		return
	}
	o.withheld = append(o.withheld, start)
	if o.onStall != nil {
		o.onStall()
	}
}

// cancelOnDoorbell returns a context that ends once a copy has been submitted and held back.
func (o *observer) cancelOnDoorbell(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stalled, o.onStall = true, cancel
	return ctx
}

type (
	observedDriver struct {
		hal.Driver
		*observer
	}
	observedDevice struct {
		hal.Device
		*observer
	}
	observedQueue struct {
		hal.Queue
		*observer
	}
	observedSemaphore struct {
		hal.Semaphore
		*observer
	}
	observedRuntime struct {
		hsa.Runtime
		*observer
	}
	observedRing struct {
		hsa.Queue
		*observer
	}
)

func (d observedDriver) Open(ctx context.Context, uri hal.URI) (hal.Device, error) {
	inner, err := d.Driver.Open(ctx, uri)
	return observedDevice{inner, d.observer}, err
}

func (d observedDevice) Unwrap() hal.Device { return d.Device }

func (d observedDevice) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	inner, err := d.Device.NewQueue(config)
	return observedQueue{inner, d.observer}, err
}

func (q observedQueue) Semaphore() hal.Semaphore {
	return observedSemaphore{q.Queue.Semaphore(), q.observer}
}

func (s observedSemaphore) Unwrap() hal.Semaphore { return s.Semaphore }

func (s observedSemaphore) Value() (uint64, error) {
	s.calls.Add(1)
	return s.Semaphore.Value()
}

func (r observedRuntime) Wait(conditions []hsa.Below) error {
	r.calls.Add(1)
	r.waits.Add(1)
	defer r.waits.Add(-1)
	return r.Runtime.Wait(conditions)
}

func (r observedRuntime) Allocate(request hsa.Request) (hsa.Memory, error) {
	if request.Pool == hsa.FineHost {
		r.pinned.Add(request.Size)
	}
	return r.Runtime.Allocate(request)
}

func (r observedRuntime) Pin(host []byte, flags hal.MemoryFlags, gpus []int) (hsa.Memory, error) {
	m, err := r.Runtime.Pin(host, flags, gpus)
	if err == nil {
		r.pinned.Add(m.Size())
	}
	return m, err
}

func (r observedRuntime) CopyDMA(c hsa.Copy) error {
	r.copies.Add(1)
	r.pass(func() { assert.NoError(r.t, r.Runtime.CopyDMA(c)) })
	return nil
}

func (r observedRuntime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	inner, err := r.Runtime.NewQueue(config)
	return observedRing{inner, r.observer}, err
}

func (q observedRing) Doorbell(index uint64) {
	q.doorbells.Add(1)
	if q.onlyDMA.Load() {
		q.Queue.Doorbell(index)
		return
	}
	q.pass(func() { q.Queue.Doorbell(index) })
}
