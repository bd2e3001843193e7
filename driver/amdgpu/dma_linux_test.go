package amdgpu_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

// onEngines runs test on each platform that has DMA engines.
func onEngines(t *testing.T, test func(*testing.T, rig.Platform)) {
	t.Helper()
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if !p.ROCr() {
			t.Skip("the native runtime uses no DMA engine")
		}
		test(t, p)
	})
}

var allByDMA = device.WithDMAThreshold(4 * rig.Items)

// countedDMA is a runtime that counts its copies and signals.
type countedDMA struct {
	hsa.Runtime
	copies, signals atomic.Int64
}

func (r *countedDMA) CopyDMA(c hsa.Copy) error {
	r.copies.Add(1)
	return r.Runtime.CopyDMA(c)
}

func (r *countedDMA) NewSignal(initial int64, interrupts bool) (hsa.Signal, error) {
	r.signals.Add(1)
	return r.Runtime.NewSignal(initial, interrupts)
}

func openCounted(t *testing.T, p rig.Platform) (*rig.Rig, *countedDMA) {
	t.Helper()
	machine, uri := machineFor(t, p, gpusOf(p.Target))
	counted := new(countedDMA)
	driver := driverOn(machine, func(r hsa.Runtime) hsa.Runtime {
		counted.Runtime = r
		return counted
	})
	return rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driver, uri, allByDMA))(t))), counted
}

// roundTrips adds 1 to host, a number of times, on the GPU.
func roundTrips(r *rig.Rig, s *device.Stream, host, onGPU *buffer.Buffer, times int) {
	for range times {
		r.OK(s.Copy(r.Ctx, onGPU, host))
		r.Add(s, onGPU, onGPU, 1)
		r.OK(s.Copy(r.Ctx, host, onGPU))
	}
}

func TestOrderOfAnEngineAndAQueue(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r := rig.Open(t, p.URI("check=on"), allByDMA)
		host, view := r.Pinned()
		copy(view, rig.Ramp(0))
		s, other, x := r.Stream(), r.Stream(), r.Vector(0)
		gate := r.Hold(s)
		roundTrips(r, s, host, x, 10)
		gate.Open()
		r.OK(other.Wait(r.Ctx, rig.Must(s.Mark(r.Ctx))(r)))
		roundTrips(r, other, host, x, 10)
		r.OK(other.Sync(r.Ctx))
		assert.Equal(t, rig.Ramp(20), view)
	})
}

func TestOrderOfAKernelAfterAnEngine(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r := rig.Open(t, p.URI(""), allByDMA)
		host, view := r.Pinned()
		copy(view, rig.Ramp(7))
		s, x := r.Stream(), r.Vector(0)
		gate := r.Hold(s)
		for range 5 {
			r.Add(s, x, x, 1)
			r.OK(s.Copy(r.Ctx, x, host))
			r.Add(s, x, x, 1)
		}
		gate.Open()
		assert.Equal(t, rig.Ramp(8), r.Read(s, x))
	})
}

// Each direction has an engine of its own.
func TestOrderOfTwoEngines(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r := rig.Open(t, p.URI(""), allByDMA)
		host, _ := r.Pinned()
		s, bystander, x, y := r.Stream(), r.Stream(), r.Vector(3), r.Vector(0)
		gate := r.Hold(s)
		for range 3 {
			r.OK(errors.Join(s.Copy(r.Ctx, host, x), s.Copy(r.Ctx, y, host)))
		}
		r.Read(bystander, r.Vector(0)) // The engines have time to go on.
		gate.Open()
		assert.Equal(t, rig.Ramp(3), r.Read(s, y))
	})
}

func TestGatesAreReused(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r, counted := openCounted(t, p)
		host, view := r.Pinned()
		copy(view, rig.Ramp(0))
		s, x := r.Stream(), r.Allocate(4*rig.Items, buffer.Params{})
		r.OK(s.Sync(r.Ctx))
		before := counted.signals.Load()
		for range 50 {
			roundTrips(r, s, host, x, 1)
			r.OK(s.Sync(r.Ctx))
		}
		assert.Equal(t, rig.Ramp(50), view)
		assert.EqualValues(t, 100, counted.copies.Load())
		assert.LessOrEqual(t, counted.signals.Load()-before, int64(4), "two copies have two gates each at most")
	})
}

// ROCr's call would block once an engine's ring is full, and the kernel that it waits for may never end.
func TestMoreCopiesThanAnEngineHoldsDoNotBlock(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		const copies = 1100
		r, counted := openCounted(t, p)
		host, view := r.Pinned()
		s, x := r.Stream(), r.Vector(3)
		gate := r.Hold(s)
		for range copies {
			r.OK(s.Copy(r.Ctx, host, x))
		}
		gate.Open()
		r.OK(s.Sync(r.Ctx))
		assert.Equal(t, rig.Ramp(3), view)
		assert.Less(t, counted.copies.Load(), int64(copies))
	})
}

func TestAWaitingCopyHoldsUpNoOtherDevice(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r, neighbour := rig.Open(t, p.URI(""), allByDMA), rig.Open(t, p.URI(""), allByDMA)
		pinned, _ := r.Pinned()
		stuck, onGPU := r.Stream(), r.Vector(0)
		for _, sides := range [][2]*buffer.Buffer{{onGPU, pinned}, {pinned, onGPU}} {
			gate := r.Hold(stuck)
			defer gate.Open()
			r.OK(stuck.Copy(r.Ctx, sides[0], sides[1]))

			host, view := neighbour.Pinned()
			s, x := neighbour.Stream(), neighbour.Vector(5)
			neighbour.OK(s.Copy(neighbour.Ctx, host, x))
			roundTrips(neighbour, s, host, x, 1)
			assert.Equal(t, rig.Ramp(6), neighbour.Read(s, x))
			assert.Equal(t, rig.Ramp(6), view)
			gate.Open()
			r.OK(stuck.Sync(r.Ctx))
		}
	})
}

// An engine that was left waiting would never copy again, and one that used freed memory would end ROCr.
func TestClosingFinishesTheCopiesThatWaitOnAnEngine(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		for _, cause := range []error{hal.ErrClosed, hal.ErrDeviceLost} {
			r := rig.Open(t, p.URI(""), allByDMA, device.WithCloseGrace(time.Millisecond))
			host, _ := r.Pinned()
			s, culprit, x := r.Stream(), r.Stream(), r.Vector(0)
			r.Hold(s).Await()
			roundTrips(r, s, host, x, 3)
			end := rig.Must(s.Mark(r.Ctx))(r)
			if errors.Is(cause, hal.ErrDeviceLost) {
				r.OK(culprit.Dispatch(r.Ctx, r.Kernel("trap"), rig.Harmful))
				require.ErrorIs(t, end.Wait(r.Ctx), cause)
			}
			r.OK(r.Dev.Close())
			require.ErrorIs(t, end.Wait(r.Ctx), cause)

			next := rig.Open(t, p.URI(""), allByDMA)
			assert.Equal(t, rig.Ramp(4), next.Read(next.Stream(), next.Vector(4)))
		}
	})
}

func TestAnOrderedCopyHasItsPlaceInTime(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r := rig.Open(t, p.URI(""), allByDMA)
		host, _ := r.Pinned()
		s, x := r.Stream(), r.Vector(0)
		r.OK(r.Dev.StartProfile())
		gate := r.Hold(s)
		roundTrips(r, s, host, x, 1)
		gate.Open()
		r.OK(s.Sync(r.Ctx))
		events := rig.Must(r.Dev.StopProfile(r.Ctx))(r).Events
		var kinds []string
		for i, e := range events {
			kinds = append(kinds, e.Kind)
			assert.True(t, e.End.After(e.Start), "event %d takes no time", i)
			assert.False(t, i > 0 && e.Start.Before(events[i-1].End), "event %d starts before the last has ended", i)
		}
		assert.Equal(t, []string{"dispatch", "copy", "dispatch", "copy"}, kinds)
	})
}

func TestOrderOfASignalAfterAnEngine(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r, o := observe(t, p, allByDMA)
		s, q, bystander, x, y := r.Stream(), r.Queue(), r.Stream(), r.Vector(9), r.Vector(0)
		o.onlyDMA.Store(true)
		defer o.stall(false)
		for name, copyAndSignal := range map[string]func(host *buffer.Buffer, end semaphore.Point) error{
			"by itself": func(host *buffer.Buffer, end semaphore.Point) error {
				return errors.Join(s.Copy(r.Ctx, host, x), s.Signal(r.Ctx, end))
			},
			"with the copy": func(host *buffer.Buffer, end semaphore.Point) error {
				return q.Copy(r.Ctx, device.Order{Signal: semaphore.Fence{end}}, host, x)
			},
		} {
			host, view := r.Pinned()
			end := semaphore.Fence{newPoint()}
			o.stall(true)
			r.OK(copyAndSignal(host, end[0]))
			for range 5 { // The device has time to go on.
				r.Add(bystander, y, y, 1)
				r.OK(bystander.Sync(r.Ctx))
			}
			assert.False(t, rig.Must(end.Reached())(r), "%s, the signal came before the copy", name)
			o.stall(false)
			r.OK(end.Wait(r.Ctx))
			assert.Equal(t, rig.Ramp(9), view)
		}
	})
}

func TestClosingWaitsForACopyOnAnEngine(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		r, o := observe(t, p, allByDMA, device.WithCloseGrace(0))
		host, _ := r.Pinned()
		s, x := r.Stream(), r.Vector(0)
		o.onlyDMA.Store(true)
		o.stall(true)
		r.OK(s.Copy(r.Ctx, host, x))
		closed := make(chan error)
		go func() { closed <- r.Dev.Close() }()
		select {
		case <-closed:
			t.Fatal("all was freed while the copy was under way")
		case <-time.After(200 * time.Millisecond):
		}
		o.stall(false)
		assert.NoError(t, <-closed)
	})
}

func TestEachGPUHasItsOwnCopiesInFlight(t *testing.T) {
	onEngines(t, func(t *testing.T, p rig.Platform) {
		const gpus = 3
		machine, uri := machineFor(t, p, gpusOf(p.Target, p.Target, p.Target))
		late := &lateDMA{copies: make(chan func() error, 2*gpus), closed: make(chan struct{})}
		driver := driverOn(machine, func(r hsa.Runtime) hsa.Runtime {
			late.Runtime = r
			return late
		})
		b := openBare(t, driver, uri)
		copier, _ := hal.Extension[hal.DMACopier](b.dev)
		results := make(chan error)
		for i := range 2 * gpus {
			host, _ := b.pinned()
			onGPU := closing(t, rig.Must(b.dev.Allocate(hal.Allocation{GPU: i % gpus, Size: host.Size()}))(t))
			go func() { results <- copier.CopyDMA(b.ctx, i%gpus, whole(onGPU), whole(host)) }()
		}
		assert.Eventually(t, func() bool { return len(late.copies) == 2*gpus }, rig.Patience, time.Millisecond)
		for range 2 * gpus {
			assert.NoError(t, errors.Join((<-late.copies)(), <-results))
		}
	})
}
