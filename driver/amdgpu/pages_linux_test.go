package amdgpu_test

import (
	"context"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// exposedDriver lets a test call the device that the front has opened.
type exposedDriver struct {
	hal.Driver
	opened hal.Device
}

func (d *exposedDriver) Open(ctx context.Context, uri hal.URI) (_ hal.Device, err error) {
	d.opened, err = d.Driver.Open(ctx, uri)
	return d.opened, err
}

// reserving returns a rig, and the means to reserve addresses behind its front's back.
func reserving(t *testing.T, inner hal.Driver, uri hal.URI) (*rig.Rig, hal.Reserver) {
	t.Helper()
	d := &exposedDriver{Driver: inner}
	r := rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), d, uri, device.WithCloseGrace(0)))(t)))
	info := r.Dev.Info()
	require.Equal(t, r.Dev.Supports(hal.CapVirtualMemory), r.Dev.Supports(hal.CapSharedPages))
	if !r.Dev.Supports(hal.CapSharedPages) {
		assert.Contains(t, info.Needs[hal.CapSharedPages], "ROCm 6.1")
		return r, nil
	}
	reserver, _ := hal.Extension[hal.Reserver](d.opened)
	return r, reserver
}

func share(t *testing.T, target hal.Reservation, offset int64, source hal.Reservation, sourceOffset, size int64) {
	t.Helper()
	sharer, ok := hal.Extension[hal.PageSharer](target)
	require.True(t, ok)
	require.NoError(t, sharer.Share(offset, source, sourceOffset, size))
}

func TestTheCheckersTakeAliasesForOneMemory(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r, reserver := reserving(t, vgpu.New(), rig.Must(driver.ParseURI(p.URI("gpus=2&check=on")))(t))
		if reserver == nil {
			return
		}
		page := reserver.PageSize()
		first, second := rig.Must(reserver.Reserve(0, page))(t), closing(t, rig.Must(reserver.Reserve(0, 2*page))(t))
		r.OK(first.Map(0, page))
		share(t, second, 0, first, 0, page)
		share(t, second, page, second, 0, page)
		a, b, c := command.Pointer(first.Address()), command.Pointer(second.Address()), command.Pointer(second.Address()+uint64(page))
		add := func(e command.Encoder, target, source command.Arg) {
			r.OK(e.Dispatch(r.Ctx, r.Kernel("add"), rig.AllItems, target, source, command.Value(uint32(1))))
		}
		near, far := r.Stream(), r.Stream(device.OnGPU(1))
		result, values := r.Pinned()

		add(near, a, command.Buffer(r.Vector(0)))
		add(near, c, b)
		r.OK(near.Sync(r.Ctx))
		add(far, b, a)
		r.OK(far.Sync(r.Ctx))
		r.OK(first.Unmap(0, page))
		r.OK(first.Close())
		add(near, command.Buffer(result), c)
		r.OK(near.Sync(r.Ctx))
		assert.Equal(t, rig.Ramp(4), values)

		// A race is a race at any address.
		r.OK(near.Execute(r.Ctx, r.Record(func(e *command.Recorder) {
			add(e, b, command.Buffer(r.Vector(0)))
			add(e, command.Buffer(result), c)
		})))
		assert.Contains(t, r.Fault(near.Sync(r.Ctx)).Detail, "no barrier or wait between them")
		r.OK(second.Unmap(0, page))
		r.OK(second.Unmap(page, page))
	})
}

func TestPagesChangeWhileAKernelRunsAndAtAFixedCost(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		const pages = 200
		var calls atomic.Int64
		config := gpusOf(p.Target, p.Target)
		config.Intercept = func(request kfd.Request, _ unsafe.Pointer, next func() error) error {
			if request != kfd.WaitEvents && request != kfd.SetEvent {
				calls.Add(1)
			}
			return next()
		}
		machine, uri := machineFor(t, p, config)
		r, reserver := reserving(t, driverOn(machine, nil), uri)
		if reserver == nil {
			return
		}
		s := r.Stream()
		gate := r.Hold(s)
		gate.Await()

		page := reserver.PageSize()
		reservation := closing(t, rig.Must(reserver.Reserve(0, (pages+2)*page))(t))
		cost := func() int64 {
			before := calls.Load()
			r.OK(reservation.Map(0, page))
			share(t, reservation, page, reservation, 0, page)
			r.OK(reservation.Protect(0, page, hal.NoAccess))
			r.OK(reservation.Protect(0, page, hal.ReadWrite))
			r.OK(reservation.Unmap(0, page))
			r.OK(reservation.Unmap(page, page))
			return calls.Load() - before
		}
		few := cost()
		for i := range int64(pages) {
			r.OK(reservation.Map((2+i)*page, page))
		}
		assert.LessOrEqual(t, cost(), few)
		for i := range int64(pages) {
			r.OK(reservation.Unmap((2+i)*page, page))
		}
		gate.Open()
		r.OK(s.Sync(r.Ctx))
	})
}
