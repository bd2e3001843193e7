package amdgpu_test

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/semaphore"
)

var faultCases = []struct {
	name, kernel string
	kind         hal.FaultKind
	cause        func(*rig.Rig, *device.Stream)
	check        func(*rig.Rig, *hal.FaultError)
}{
	{
		"bad address", "poke", hal.FaultMemory,
		func(r *rig.Rig, s *device.Stream) { r.PokeWildly(s) },
		func(r *rig.Rig, fault *hal.FaultError) {
			assert.Equal(r, uint64(rig.WildAddress), fault.Address)
			assert.Empty(r, fault.Buffer, "none is near")
			r.AssertSite(fault, "poke", "global_store_b")
		},
	},
	{
		"illegal instruction", "illegal", hal.FaultInstruction,
		func(r *rig.Rig, s *device.Stream) { r.OK(s.Dispatch(r.Ctx, r.Kernel("illegal"), rig.Harmful)) },
		func(r *rig.Rig, fault *hal.FaultError) { r.AssertSite(fault, "illegal", "ffffffff") },
	},
	{
		"trap", "trap", hal.FaultTrap,
		func(r *rig.Rig, s *device.Stream) { r.OK(s.Dispatch(r.Ctx, r.Kernel("trap"), rig.Harmful)) },
		func(r *rig.Rig, fault *hal.FaultError) { r.AssertSite(fault, "trap", "s_trap") },
	},
	{
		"indirect count past the limits", "count", hal.FaultTrap,
		func(r *rig.Rig, s *device.Stream) {
			counts := rig.Must(device.Upload(r.Ctx, r.Dev, []uint32{1, math.MaxUint32/2 + 1, 1}))(r)
			r.OK(s.Dispatch(r.Ctx, r.Kernel("count"), command.GroupsFrom(counts).Size(1, 2), command.Buffer(r.Vector(0))))
		},
		func(r *rig.Rig, fault *hal.FaultError) { assert.Contains(r, fault.Detail, "indirect") },
	},
}

func TestAFaultFailsAllThatIsUnfinished(t *testing.T) {
	for _, c := range faultCases {
		t.Run(c.name, func(t *testing.T) {
			rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
				uri := p.URI("vram=128MiB")
				r := rig.Open(t, uri)
				culprit, bystander, q := r.Stream(), r.Stream(), r.Queue()
				earlier, parked, dependent := newPoint(), newPoint(), newPoint()
				r.OK(q.Barrier(r.Ctx, device.Order{Signal: semaphore.Fence{earlier}}))
				r.OK(earlier.Wait(r.Ctx))
				r.Hold(bystander).Await()
				running := rig.Must(bystander.Mark(r.Ctx))(r)
				r.OK(q.Barrier(r.Ctx, between(newPoint(), parked)))
				r.OK(q.Call(r.Ctx, between(running, dependent), func(context.Context) error { return nil }))

				c.cause(r, culprit)
				// Nobody waits for the culprit, and yet the others hear of it.
				fault := r.Fault(parked.Wait(r.Ctx))
				assert.Equal(t, c.kind, fault.Kind, "%v", fault)
				assert.ElementsMatch(t, []string{c.kernel, "hold"}, fault.Kernels)
				c.check(r, fault)
				for _, err := range []error{culprit.Sync(r.Ctx), running.Wait(r.Ctx), dependent.Wait(r.Ctx)} {
					assert.Same(t, fault, r.Fault(err))
				}
				assert.NoError(t, earlier.Wait(r.Ctx))
				assertFailsFast(r, fault, bystander, q)
				r.OK(r.Dev.Close())

				if p.ROCr() && c.kind == hal.FaultMemory {
					_, err := device.Open(r.Ctx, uri)
					assert.ErrorIs(t, err, hal.ErrDeviceLost)
					assert.ErrorContains(t, err, "must be restarted")
				} else {
					rig.Open(t, uri).Works()
				}
			})
		})
	}
}

func assertFailsFast(r *rig.Rig, fault *hal.FaultError, s *device.Stream, q *device.Queue) {
	r.Helper()
	errorOf := func(_ any, err error) error { return err }
	for call, err := range map[string]error{
		"Err":         r.Dev.Err(),
		"Allocate":    errorOf(r.Dev.Allocate(r.Ctx, 1, buffer.Params{})),
		"Upload":      errorOf(device.Upload(r.Ctx, r.Dev, rig.Ramp(0))),
		"Load":        errorOf(r.Dev.Load(r.Ctx, executable.Bytes(rig.Probes))),
		"NewStream":   errorOf(r.Dev.NewStream()),
		"NewRecorder": errorOf(r.Dev.NewRecorder(command.Options{})),
		"Alloca":      errorOf(s.Alloca(r.Ctx, 1, buffer.Params{})),
		"Sync":        s.Sync(r.Ctx),
		"Barrier":     q.Barrier(r.Ctx, device.Order{}),
	} {
		assert.ErrorIs(r, err, fault, call)
	}
}

// The stream has nothing to signal when the fault comes, so only its device knows.
func TestAStreamPassesAFaultOnToWhatItSignalsLater(t *testing.T) {
	r := rig.Open(t, "vgpu")
	s, parked, later := r.Stream(), newPoint(), newPoint()
	r.OK(r.Queue().Barrier(r.Ctx, between(newPoint(), parked)))
	r.PokeWildly(s)
	fault := r.Fault(parked.Wait(r.Ctx))
	assert.Same(t, fault, r.Fault(s.Signal(r.Ctx, later)))
	_, err := later.Semaphore.Value()
	assert.ErrorIs(t, err, fault)
}

func TestAFaultNamesTheNearestBuffer(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		s := r.Stream()
		if !r.Dev.Supports(hal.CapVirtualMemory) {
			return
		}
		weights := rig.Must(r.Dev.Reserve(r.Ctx, 2<<20, device.ReserveParams{Name: "weights"}))(r) // None of it is mapped.
		address := rig.Must(weights.Buffer().Address())(r)
		r.OK(s.Dispatch(r.Ctx, r.Kernel("poke"), rig.Harmful, command.Pointer(address), command.Value(int64(5))))
		assert.Regexp(r, fmt.Sprintf(`^offset 5 of the .* "weights" of 2097152 bytes at %#x$`, address), r.Fault(s.Sync(r.Ctx)).Buffer)
	})
}

func TestANullPointerIsAFault(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		s := r.Stream()
		r.OK(s.Dispatch(r.Ctx, r.Kernel("poke"), rig.Harmful, command.Null(), command.Value(int64(0))))
		assert.ErrorContains(r, s.Sync(r.Ctx), "memory fault at address 0x0")
	})
}

// Unlike a vgpu URI, a workstation keeps its machine from one device to the next.
func TestAPageFaultEndsTheProcesssUseOfTheGPU(t *testing.T) {
	onWorkstation(t, gpusOf("gfx90a", "gfx90a"), nil, func(w workstation) {
		r := rig.New(w.T, w.open("0"))
		s := r.Stream()
		r.OK(s.Dispatch(r.Ctx, r.Kernel("trap"), rig.Harmful))
		assert.Equal(r, hal.FaultTrap, r.Fault(s.Sync(r.Ctx)).Kind)
		r.OK(r.Dev.Close())

		r = rig.New(w.T, w.open("0"))
		r.Works()
		s = r.Stream()
		r.PokeWildly(s)
		fault := r.Fault(s.Sync(r.Ctx))
		assert.Equal(r, uint64(rig.WildAddress&^0xfff), fault.Address, "hardware reports the page")
		assert.Equal(r, []string{"poke"}, fault.Kernels)
		assert.Nil(r, fault.Site)
		r.OK(r.Dev.Close())

		if w.runtime == "native" {
			_, err := w.open("0").Load(r.Ctx, executable.Bytes(rig.Probes))
			assert.ErrorIs(r, err, hal.ErrDeviceLost)
			rig.New(w.T, w.open("1")).Works()
		} else {
			assert.ErrorIs(r, w.refusal("0"), hal.ErrDeviceLost)
			assert.ErrorIs(r, w.refusal("1"), hal.ErrDeviceLost)
		}
	})
}

// lateDMA is a runtime whose DMA engines wait for the test.
type lateDMA struct {
	hsa.Runtime
	copies chan func() error
	closed chan struct{}
}

func (r *lateDMA) CopyDMA(c hsa.Copy) error {
	r.copies <- func() error { return r.Runtime.CopyDMA(c) }
	return nil
}

func (r *lateDMA) Close() error {
	defer close(r.closed)
	return r.Runtime.Close()
}

// A trap stops no DMA engine. If the engine's memory were freed, its page fault would end ROCr.
func TestACopyThatOutlastsATrapKeepsItsMemory(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if !p.ROCr() {
			t.Skip("the native runtime uses no DMA engine")
		}
		machine, uri := machineFor(t, p, gpusOf(p.Target))
		late := &lateDMA{copies: make(chan func() error), closed: make(chan struct{})}
		driver := driverOn(machine, func(r hsa.Runtime) hsa.Runtime {
			late.Runtime = r
			return late
		})
		r := rig.New(t, rig.Must(device.OpenDriver(t.Context(), driver, uri, device.WithDMAThreshold(1)))(t))
		copier, culprit := r.Stream(device.Dedicated()), r.Stream() // The host orders a dedicated stream's copies.
		r.OK(copier.Copy(r.Ctx, r.Allocate(1, buffer.Params{}), r.Allocate(1, buffer.Params{Type: hal.HostPinned})))
		copied, runCopy := rig.Must(copier.Mark(r.Ctx))(r), <-late.copies
		r.OK(culprit.Dispatch(r.Ctx, r.Kernel("trap"), rig.Harmful))
		require.ErrorIs(t, copied.Wait(r.Ctx), hal.ErrDeviceLost)
		r.OK(r.Dev.Close())
		select {
		case <-late.closed:
			t.Fatal("all was freed while the copy was under way")
		case <-time.After(50 * time.Millisecond):
		}
		r.OK(runCopy())
		<-late.closed
		rig.New(t, closing(t, rig.Must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri))(t))).Works()
	})
}

func TestAnEndlessKernelHangsNeitherItsWaiterNorClose(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r := rig.Open(t, p.URI(""), device.WithCloseGrace(10*time.Millisecond))
		s := r.Stream()
		r.Hold(s).Await()
		endless := rig.Must(s.Mark(r.Ctx))(r)
		ctx, cancel := context.WithTimeout(r.Ctx, 10*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, endless.Wait(ctx), context.DeadlineExceeded)
		assert.NoError(t, r.Dev.Err())

		waiter := endless.Done(r.Ctx)
		r.OK(r.Dev.Close())
		assert.ErrorIs(t, <-waiter, hal.ErrClosed)
		rig.Open(t, p.URI("")).Works()
	})
}
