package vgpu_test

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

func allocating(size int64, params buffer.Params) func(*rig.Rig) error {
	return func(r *rig.Rig) error {
		_, err := r.Dev.Allocate(r.Ctx, size, params)
		return err
	}
}

// importing exports a page, and imports what change makes of that.
func importing(as export.Type, change func(*rig.Rig, *buffer.Buffer, *export.Handle) export.Descriptor) func(*rig.Rig) error {
	return func(r *rig.Rig) error {
		b := r.Allocate(2<<20, buffer.Params{Flags: hal.Shareable})
		handle := rig.Must(export.Buffer(b, as, 0))(r)
		_, err := r.Dev.Import(r.Ctx, change(r, b, handle), device.ImportParams{})
		return errors.Join(err, handle.Release())
	}
}

func longer(_ *rig.Rig, _ *buffer.Buffer, h *export.Handle) export.Descriptor {
	d := h.Descriptor
	d.Length++
	return d
}

func afterClosing(r *rig.Rig, b *buffer.Buffer, h *export.Handle) export.Descriptor {
	d := h.Descriptor
	r.OK(errors.Join(h.Release(), b.Close()))
	return d
}

func touching(probe string, at func(*rig.Rig) command.Arg) func(*rig.Rig) error {
	return func(r *rig.Rig) error {
		s := r.Stream()
		r.Vector(0) // It must not be blamed.
		touch(r, s, probe, at(r), 0)
		fault := *r.Fault(s.Sync(r.Ctx))
		return &fault
	}
}

func pointer(address uint64) func(*rig.Rig) command.Arg {
	return func(*rig.Rig) command.Arg { return command.Pointer(address) }
}

var refusals = map[string]func(*rig.Rig) error{
	"the largest size":        allocating(math.MaxInt64, buffer.Params{}),
	"all memory":              allocating(64<<20, buffer.Params{}),
	"too much pinned memory":  allocating(1<<47, buffer.Params{Type: hal.HostPinned}),
	"a small BAR":             allocating(4, buffer.Params{Type: hal.HostVisible}),
	"a dma-buf, longer":       importing(export.DMABuf, longer),
	"an IPC handle, longer":   importing(export.IPC, longer),
	"a pointer, longer":       importing(export.DevicePointer, longer),
	"an IPC handle, closed":   importing(export.IPC, afterClosing),
	"a pointer, closed":       importing(export.DevicePointer, afterClosing),
	"a null pointer":          touching("peek", pointer(0)),
	"a field of a null":       touching("poke", pointer(24)),
	"a wild pointer":          touching("poke", pointer(rig.WildAddress)),
	"a page that is reserved": touching("poke", reservedPage),
	"an export that is not shareable": func(r *rig.Rig) error {
		_, err := export.Buffer(r.Vector(0), export.IPC, 0)
		return err
	},
}

func reservedPage(r *rig.Rig) command.Arg {
	return command.Pointer(rig.Must(rig.Must(r.Dev.Reserve(r.Ctx, 2<<20, device.ReserveParams{}))(r).Buffer().Address())(r))
}

func TestCheckingRefusesTheSame(t *testing.T) {
	// Addresses and tokens differ between machines, and a pool takes memory in larger pieces.
	incidental := regexp.MustCompile(`0x7[0-9a-f]{11}|gohal-[0-9a-f]+|\d+( bytes)?( are)? free`)
	for name, try := range refusals {
		t.Run(name, func(t *testing.T) {
			plain, checked := try(rig.Open(t, "vgpu?vram=64MiB")), try(rig.Open(t, "vgpu?vram=64MiB&check=on"))
			assert.Error(t, plain)
			assert.Equal(t, incidental.ReplaceAllString(fmt.Sprint(plain), ""), incidental.ReplaceAllString(fmt.Sprint(checked), ""))
			assert.NotContains(t, fmt.Sprint(checked), "bytes before")
		})
	}
}

func TestCheckingLeavesTheDeviceAsItIs(t *testing.T) {
	plain, checked := rig.Open(t, "vgpu?vram=64MiB"), rig.Open(t, "vgpu?vram=64MiB&check=on")
	info := checked.Dev.Info()
	info.Unpooled = false
	assert.Equal(t, plain.Dev.Info(), info)

	free := rig.Must(checked.Dev.Query("hal.device::memory.free"))(t)
	assert.NoError(t, allocating(free&^(2<<20-1), buffer.Params{})(checked), "the guard bytes do not fit, and the buffer does")
}

func TestFindingsCanBeIgnored(t *testing.T) {
	for _, options := range []string{"check=on&ignore=bounds,conflict,uninitialized", "ignore=conflict"} {
		r := rig.Open(t, "vgpu?"+options)
		s, b := r.Stream(), command.BufferRange(r.Vector(0), 0, 4)
		r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
			for _, probe := range []string{"poke", "poke", "peek", "poke"} {
				touch(r, list, probe, b, 5)
			}
		})))
		assert.NoError(t, s.Sync(r.Ctx))
	}
}
