package vgpu_test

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
	"github.com/gohal/gohal/semaphore"
)

// wildAddress lies below all that a runtime maps.
const wildAddress = 0x10_0000_0123

// harmful is a grid whose last work-item, which does a probe's harm, is number 4 of workgroup 2.
var harmful = command.Groups(3).Size(5)

func (r *rig) pokeWildly(e command.Encoder) {
	r.ok(e.Dispatch(r.ctx, r.kernel("poke"), harmful, command.Pointer(wildAddress), command.Value(int64(0))))
}

// exhaustScratch causes a queue error that the runtime finds, and not the machine.
func (r *rig) exhaustScratch(s *device.Stream) {
	x, deep := r.vector(0), r.kernel("deep")
	r.add(s, x, x, 0) // The queue needs memory too.
	r.ok(s.Sync(r.ctx))
	for err := error(nil); err == nil; {
		_, err = r.dev.Allocate(r.ctx, 2<<20, buffer.Params{})
	}
	r.ok(s.Dispatch(r.ctx, deep, command.Groups(1).Size(256), command.Buffer(x), command.Value(uint32(1))))
}

func (r *rig) assertSite(fault *hal.FaultError, kernel, instruction string) {
	r.Helper()
	require.NotNil(r, fault.Site, "%v", fault)
	assert.Equal(r, kernel, fault.Site.Kernel)
	assert.Contains(r, fault.Site.Instruction, instruction)
	assert.Positive(r, fault.Site.Offset)
	assert.Equal(r, [2][3]uint32{{2, 0, 0}, {4, 0, 0}}, [2][3]uint32{fault.Site.Group, fault.Site.WorkItem})
}

var faultCases = []struct {
	name, kernel string
	kind         hal.FaultKind
	cause        func(*rig, *device.Stream)
	check        func(*rig, *hal.FaultError)
}{
	{
		"bad address", "poke", hal.FaultMemory,
		func(r *rig, s *device.Stream) { r.pokeWildly(s) },
		func(r *rig, fault *hal.FaultError) {
			assert.Equal(r, uint64(wildAddress), fault.Address)
			assert.Regexp(r, `^\d+ bytes before the .* buffer`, fault.Buffer)
			r.assertSite(fault, "poke", "global_store_b")
		},
	},
	{
		"illegal instruction", "illegal", hal.FaultInstruction,
		func(r *rig, s *device.Stream) { r.ok(s.Dispatch(r.ctx, r.kernel("illegal"), harmful)) },
		func(r *rig, fault *hal.FaultError) { r.assertSite(fault, "illegal", "ffffffff") },
	},
	{
		"trap", "trap", hal.FaultTrap,
		func(r *rig, s *device.Stream) { r.ok(s.Dispatch(r.ctx, r.kernel("trap"), harmful)) },
		func(r *rig, fault *hal.FaultError) { r.assertSite(fault, "trap", "s_trap") },
	},
	{
		"no room for scratch", "deep", hal.FaultQueue, (*rig).exhaustScratch,
		func(r *rig, fault *hal.FaultError) { assert.Contains(r, fault.Detail, "scratch") },
	},
	{
		"indirect count past the limits", "count", hal.FaultTrap,
		func(r *rig, s *device.Stream) {
			counts := must(device.Upload(r.ctx, r.dev, []uint32{1, math.MaxUint32/2 + 1, 1}))(r)
			r.ok(s.Dispatch(r.ctx, r.kernel("count"), command.GroupsFrom(counts).Size(1, 2), command.Buffer(r.vector(0))))
		},
		func(r *rig, fault *hal.FaultError) { assert.Contains(r, fault.Detail, "indirect") },
	},
}

func TestAFaultFailsAllThatIsUnfinished(t *testing.T) {
	for _, c := range faultCases {
		t.Run(c.name, func(t *testing.T) {
			onPlatforms(t, func(t *testing.T, p platform) {
				uri := p.uri("vram=128MiB")
				r := openRig(t, uri)
				culprit, bystander, q := r.stream(), r.stream(), r.queue()
				earlier, parked, dependent := newPoint(), newPoint(), newPoint()
				r.ok(q.Barrier(r.ctx, device.Order{Signal: semaphore.Fence{earlier}}))
				r.ok(earlier.Wait(r.ctx))
				r.hold(bystander).await()
				running := must(bystander.Mark(r.ctx))(r)
				r.ok(q.Barrier(r.ctx, between(newPoint(), parked)))
				r.ok(q.Call(r.ctx, between(running, dependent), func(context.Context) error { return nil }))

				c.cause(r, culprit)
				// Nobody waits for the culprit, and yet the others hear of it.
				fault := r.fault(parked.Wait(r.ctx))
				assert.Equal(t, c.kind, fault.Kind, "%v", fault)
				assert.ElementsMatch(t, []string{c.kernel, "hold"}, fault.Kernels)
				c.check(r, fault)
				for _, err := range []error{culprit.Sync(r.ctx), running.Wait(r.ctx), dependent.Wait(r.ctx)} {
					assert.Same(t, fault, r.fault(err))
				}
				assert.NoError(t, earlier.Wait(r.ctx))
				r.assertFailsFast(fault, bystander, q)
				r.ok(r.dev.Close())

				if p.rocr() && c.kind == hal.FaultMemory {
					_, err := device.Open(r.ctx, uri)
					assert.ErrorIs(t, err, hal.ErrDeviceLost)
					assert.ErrorContains(t, err, "must be restarted")
				} else {
					openRig(t, uri).works()
				}
			})
		})
	}
}

func (r *rig) assertFailsFast(fault *hal.FaultError, s *device.Stream, q *device.Queue) {
	r.Helper()
	errorOf := func(_ any, err error) error { return err }
	for call, err := range map[string]error{
		"Err":         r.dev.Err(),
		"Allocate":    errorOf(r.dev.Allocate(r.ctx, 1, buffer.Params{})),
		"Upload":      errorOf(device.Upload(r.ctx, r.dev, ramp(0))),
		"Load":        errorOf(r.dev.Load(r.ctx, executable.Bytes(probes))),
		"NewStream":   errorOf(r.dev.NewStream()),
		"NewRecorder": errorOf(r.dev.NewRecorder(command.Options{})),
		"Alloca":      errorOf(s.Alloca(r.ctx, 1, buffer.Params{})),
		"Sync":        s.Sync(r.ctx),
		"Barrier":     q.Barrier(r.ctx, device.Order{}),
	} {
		assert.ErrorIs(r, err, fault, call)
	}
}

// The stream has nothing to signal when the fault comes, so only its device knows.
func TestAStreamPassesAFaultOnToWhatItSignalsLater(t *testing.T) {
	r := openRig(t, "vgpu")
	s, parked, later := r.stream(), newPoint(), newPoint()
	r.ok(r.queue().Barrier(r.ctx, between(newPoint(), parked)))
	r.pokeWildly(s)
	fault := r.fault(parked.Wait(r.ctx))
	assert.Same(t, fault, r.fault(s.Signal(r.ctx, later)))
	_, err := later.Semaphore.Value()
	assert.ErrorIs(t, err, fault)
}

func TestAFaultNamesTheNearestBuffer(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		s := r.stream()
		address := must(r.allocate(100, buffer.Params{Name: "weights"}).Address())(r)
		r.pokeWildly(s)
		want := fmt.Sprintf(`%d bytes before the device-local buffer "weights" of 100 bytes at %#x`, address-wildAddress, address)
		assert.Equal(r, want, r.fault(s.Sync(r.ctx)).Buffer)
	})
}

func TestANullPointerIsAFault(t *testing.T) {
	onRigs(t, "", func(r *rig) {
		s := r.stream()
		r.ok(s.Dispatch(r.ctx, r.kernel("poke"), harmful, command.Null(), command.Value(int64(0))))
		assert.ErrorContains(r, s.Sync(r.ctx), "memory fault at address 0x0")
	})
}

// Unlike a vgpu URI, a workstation keeps its machine from one device to the next.
func TestAPageFaultEndsTheProcesssUseOfTheGPU(t *testing.T) {
	onWorkstation(t, gpusOf("gfx90a", "gfx90a"), nil, func(w workstation) {
		r := newRig(w.T, w.open("0"))
		s := r.stream()
		r.ok(s.Dispatch(r.ctx, r.kernel("trap"), harmful))
		assert.Equal(r, hal.FaultTrap, r.fault(s.Sync(r.ctx)).Kind)
		r.ok(r.dev.Close())

		r = newRig(w.T, w.open("0"))
		r.works()
		s = r.stream()
		r.pokeWildly(s)
		fault := r.fault(s.Sync(r.ctx))
		assert.Equal(r, uint64(wildAddress&^0xfff), fault.Address, "hardware reports the page")
		assert.Equal(r, []string{"poke"}, fault.Kernels)
		assert.Nil(r, fault.Site)
		r.ok(r.dev.Close())

		if w.runtime == "native" {
			_, err := w.open("0").Load(r.ctx, executable.Bytes(probes))
			assert.ErrorIs(r, err, hal.ErrDeviceLost)
			newRig(w.T, w.open("1")).works()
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

func (r *lateDMA) CopyDMA(gpu int, target, source uint64, size int64, done hsa.Signal) error {
	r.copies <- func() error { return r.Runtime.CopyDMA(gpu, target, source, size, done) }
	return nil
}

func (r *lateDMA) Close() error {
	defer close(r.closed)
	return r.Runtime.Close()
}

// A trap stops no DMA engine. If the engine's memory were freed, its page fault would end ROCr.
func TestACopyThatOutlastsATrapKeepsItsMemory(t *testing.T) {
	onPlatforms(t, func(t *testing.T, p platform) {
		if !p.rocr() {
			t.Skip("the native runtime uses no DMA engine")
		}
		machine, uri := machineFor(t, p, gpusOf(p.target))
		late := &lateDMA{copies: make(chan func() error), closed: make(chan struct{})}
		driver := driverOn(machine, func(r hsa.Runtime) hsa.Runtime {
			late.Runtime = r
			return late
		})
		r := newRig(t, must(device.OpenDriver(t.Context(), driver, uri, device.WithDMAThreshold(1)))(t))
		copier, culprit := r.stream(), r.stream()
		r.ok(copier.Copy(r.ctx, r.allocate(1, buffer.Params{}), r.allocate(1, buffer.Params{Type: hal.HostPinned})))
		copied, runCopy := must(copier.Mark(r.ctx))(r), <-late.copies
		r.ok(culprit.Dispatch(r.ctx, r.kernel("trap"), harmful))
		require.ErrorIs(t, copied.Wait(r.ctx), hal.ErrDeviceLost)
		r.ok(r.dev.Close())
		select {
		case <-late.closed:
			t.Fatal("all was freed while the copy was under way")
		case <-time.After(50 * time.Millisecond):
		}
		r.ok(runCopy())
		<-late.closed
		newRig(t, closing(t, must(device.OpenDriver(t.Context(), driverOn(machine, nil), uri))(t))).works()
	})
}

func TestAnEndlessKernelHangsNeitherItsWaiterNorClose(t *testing.T) {
	onPlatforms(t, func(t *testing.T, p platform) {
		r := openRig(t, p.uri(""), device.WithCloseGrace(10*time.Millisecond))
		s := r.stream()
		r.hold(s).await()
		endless := must(s.Mark(r.ctx))(r)
		ctx, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, endless.Wait(ctx), context.DeadlineExceeded)
		assert.NoError(t, r.dev.Err())

		waiter := endless.Done(r.ctx)
		r.ok(r.dev.Close())
		assert.ErrorIs(t, <-waiter, hal.ErrClosed)
		openRig(t, p.uri("")).works()
	})
}
