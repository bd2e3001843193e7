package amdgpu_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// observer counts what the front asks of a driver's semaphores, and the driver of its runtime and
// of Linux. It can also keep doorbells from the machine: to the driver that is a kernel that takes
// long, and unlike a simulated one it takes none of the process's time.
type observer struct {
	calls, waits atomic.Int64

	mu       sync.Mutex
	stalled  bool
	withheld func()
	// onStall, if set, hears of each doorbell that is withheld.
	onStall func()
}

// observe returns a rig on an observed driver.
func observe(t *testing.T, p rig.Platform, options ...device.Option) (*rig.Rig, *observer) {
	t.Helper()
	o, config := new(observer), gpusOf(p.Target)
	config.Intercept = o.intercept
	machine, uri := machineFor(t, p, config)
	driver := observedDriver{driverOn(machine, func(r hsa.Runtime) hsa.Runtime { return observedRuntime{r, o} }), o}
	return rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driver, uri, options...))(t))), o
}

func (o *observer) intercept(_ kfd.Request, _ unsafe.Pointer, next func() error) error {
	o.calls.Add(1)
	return next()
}

func (o *observer) stall(stalled bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stalled = stalled; !stalled {
		o.withheld()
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

func (r observedRuntime) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	inner, err := r.Runtime.NewQueue(config)
	return observedRing{inner, r.observer}, err
}

func (q observedRing) Doorbell(index uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.withheld = func() { q.Queue.Doorbell(index) }; !q.stalled {
		q.withheld()
	} else if q.onStall != nil {
		q.onStall()
	}
}
