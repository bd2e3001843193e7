package amdgpu_test

import (
	_ "embed"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// Most launches acquire at agent scope, and flush nothing. These tests are the cases that must do
// more. Any later acquire would hide a missing one, so each keeps its queue from ending a batch.

//go:generate go run ../../internal/devtools/kernelgen -targets gfx90a,gfx942,gfx950,gfx1030,gfx1100,gfx1151,gfx1201 -bundle -o testdata/pointers.hipfb testdata/pointers.cl -cl-std=CL2.0

//go:embed testdata/pointers.hipfb
var pointerKernels []byte

// vectorSize is that of a vector. Two make a line of the GPU's cache.
const vectorSize = 4 * rig.Items

// pause runs work on an idle stream, and returns when that is over but the front has not heard so.
// The stream goes on when resume is called, which then waits for it.
func pause(r *rig.Rig, s *device.Stream, work func(command.Encoder)) (resume func()) {
	// Being uncached, this gate asks for no wider fence, as that of [rig.Rig.Hold] does.
	gate := r.Allocate(8, buffer.Params{Type: hal.HostPinned, Flags: hal.Uncached})
	words := mapWords(r, gate)
	clear(words)
	r.OK(s.Sync(r.Ctx))
	r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
		work(list)
		r.OK(list.Barrier(r.Ctx))
		r.OK(list.Dispatch(r.Ctx, r.Kernel("hold"), rig.OneItem, command.Buffer(gate)))
	})))
	require.Eventually(r, func() bool { return atomic.LoadUint32(&words[1]) == 1 }, rig.Patience, time.Millisecond)
	return func() {
		atomic.StoreUint32(&words[0], 1)
		r.OK(s.Sync(r.Ctx))
	}
}

func mapWords(r *rig.Rig, b *buffer.Buffer) []uint32 {
	mapping := rig.Must(b.Map())(r)
	r.Cleanup(func() { assert.NoError(r, mapping.Close()) })
	return rig.Must(buffer.View[uint32](mapping))(r)
}

// reader issues a copy of the first or the second vector of some memory to target.
type reader func(e command.Encoder, target *buffer.Buffer, vector int)

// checkSeesTheHost has the GPU cache the line of two vectors, and then the host write the second.
func checkSeesTheHost(r *rig.Rig, s *device.Stream, line []uint32, first, second reader) {
	target := r.Vector(0)
	clear(line)
	second(s, target, 1) // The first execution of a list acquires for the sake of its arguments.
	resume := pause(r, s, func(e command.Encoder) { first(e, target, 0) })
	copy(line[rig.Items:], rig.Ramp(5))
	second(s, target, 1)
	resume()
	assert.Equal(r, rig.Ramp(5), r.Read(s, target))
}

func given(r *rig.Rig, source *buffer.Buffer) reader {
	return func(e command.Encoder, target *buffer.Buffer, vector int) {
		r.Add(e, target, rig.Must(source.Subspan(int64(vector)*vectorSize, vectorSize))(r), 0)
	}
}

// replayed returns a reader that records read once, and executes that list on s.
func replayed(r *rig.Rig, s *device.Stream, read reader) reader {
	var list *command.List
	return func(_ command.Encoder, target *buffer.Buffer, vector int) {
		if list == nil {
			list = r.Record(func(list *command.Recorder) { read(list, target, vector) })
		}
		r.OK(s.Execute(r.Ctx, list))
	}
}

// through returns a reader that finds the memory by the pointer in table.
func through(r *rig.Rig, table *buffer.Buffer) reader {
	f := pointerKernel(r, "copy_through")
	return func(e command.Encoder, target *buffer.Buffer, vector int) {
		r.OK(e.Dispatch(r.Ctx, f, rig.AllItems, command.Buffer(target), command.Buffer(table), command.Value(uint32(vector*rig.Items))))
	}
}

func tableOf(r *rig.Rig, address uint64) *buffer.Buffer {
	return rig.Must(device.Upload(r.Ctx, r.Dev, []uint64{address}))(r)
}

func pointerKernel(r *rig.Rig, name string) *executable.Function {
	return rig.Must(rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(pointerKernels)))(r).Function(name))(r)
}

// routes are the ways by which a kernel can come to read memory.
var routes = map[string]func(r *rig.Rig, s *device.Stream, source *buffer.Buffer) reader{
	"an argument": func(r *rig.Rig, _ *device.Stream, source *buffer.Buffer) reader { return given(r, source) },
	"a copy": func(r *rig.Rig, _ *device.Stream, source *buffer.Buffer) reader {
		return func(e command.Encoder, target *buffer.Buffer, vector int) {
			r.OK(e.Copy(r.Ctx, target, rig.Must(source.Subspan(int64(vector)*vectorSize, vectorSize))(r)))
		}
	},
	"a list": func(r *rig.Rig, s *device.Stream, source *buffer.Buffer) reader {
		return replayed(r, s, given(r, source))
	},
	"a slot": func(r *rig.Rig, s *device.Stream, source *buffer.Buffer) reader {
		var list *command.List
		return func(_ command.Encoder, target *buffer.Buffer, vector int) {
			if list == nil {
				list = r.Record(func(list *command.Recorder) { given(r, rig.Must(list.Slot(2*vectorSize))(r))(list, target, vector) })
			}
			r.OK(s.Execute(r.Ctx, list, source))
		}
	},
	"its address": func(r *rig.Rig, _ *device.Stream, source *buffer.Buffer) reader {
		return through(r, tableOf(r, rig.Must(source.Address())(r)))
	},
}

// onEachRoute checks each route to the memory that allocate returns, on a device of its own.
func onEachRoute(t *testing.T, options string, allocate func(*rig.Rig) (*buffer.Buffer, []uint32)) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		for name, route := range routes {
			r := rig.Open(t, p.URI(options))
			source, line := allocate(r)
			s := r.Stream()
			t.Log("by", name)
			checkSeesTheHost(r, s, line, given(r, source), route(r, s, source))
		}
	})
}

func TestScopeAfterTheHostWritesPinnedMemory(t *testing.T) {
	onEachRoute(t, "", func(r *rig.Rig) (*buffer.Buffer, []uint32) {
		b := r.Allocate(2*vectorSize, buffer.Params{Type: hal.HostPinned})
		return b, mapWords(r, b)
	})
}

// The arguments are in host memory, or their flush would serve too.
func TestScopeAfterTheHostWritesDeviceMemory(t *testing.T) {
	for name, c := range map[string]struct {
		options string
		gpu     int
	}{"own": {"", 0}, "peer with no register": {"&gpus=2&hdp=off", 1}} {
		t.Run(name, func(t *testing.T) {
			onEachRoute(t, "bar=large&kernargs=host"+c.options, func(r *rig.Rig) (*buffer.Buffer, []uint32) {
				if !r.Dev.Supports(hal.CapHostVisible) {
					r.Skip("this ROCr has no host-visible device memory")
				}
				b := r.Allocate(2*vectorSize, buffer.Params{Type: hal.HostVisible, GPU: c.gpu})
				return b, mapWords(r, b)
			})
		})
	}
}

func TestScopeAfterTheHostWritesImportedMemory(t *testing.T) {
	onEachRoute(t, "", func(r *rig.Rig) (*buffer.Buffer, []uint32) {
		host := make([]byte, 8<<10) // This much is aligned to a page.
		b := rig.Must(r.Dev.Import(r.Ctx, export.Descriptor{Type: export.HostPointer, Host: host}, device.ImportParams{}))(r)
		return b, mapWords(r, b)
	})
}

func TestScopeOfAnExportedPointer(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		source := r.Allocate(2*vectorSize, buffer.Params{Type: hal.HostPinned})
		handle := rig.Must(export.Buffer(source, export.HostPointer, 0))(r)
		read := through(r, tableOf(r, handle.Address))
		checkSeesTheHost(r, r.Stream(), mapWords(r, source), read, read)
		r.OK(handle.Release())
	})
}

func TestScopeOfARawPointer(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		s, source := r.Stream(), r.Allocate(2*vectorSize, buffer.Params{Type: hal.HostPinned})
		line := mapWords(r, source)
		read := func(e command.Encoder, target *buffer.Buffer, vector int) {
			pointer := command.Pointer(uint64(ffi.AddressOf(&line[vector*rig.Items])))
			r.OK(e.Dispatch(r.Ctx, r.Kernel("add"), rig.AllItems, command.Buffer(target), pointer, command.Value(uint32(0))))
		}
		checkSeesTheHost(r, s, line, read, read)
		checkSeesTheHost(r, s, line, read, replayed(r, s, read))
	})
}

func TestScopeOfAListsFirstCommand(t *testing.T) {
	rig.Run(t, "gpus=2", func(r *rig.Rig) {
		reader, writer, x, y, z := r.Stream(), r.Stream(device.OnGPU(1)), r.Vector(0), r.Vector(0), r.Vector(0)
		r.Add(writer, x, x, 5)
		r.OK(writer.Sync(r.Ctx))
		r.OK(reader.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
			r.Add(list, y, x, 0)
			r.Add(list, z, x, 1)
		})))
		assert.Equal(r, rig.Ramp(5), r.Read(reader, y))
		assert.Equal(r, rig.Ramp(6), r.Read(reader, z))
	})
}

// Each device is a machine of its own, so to the reader's the other's writes are as the host's.
func TestScopeAfterAnotherDeviceWrites(t *testing.T) {
	for _, name := range []string{"exported", "imported"} {
		t.Run(name, func(t *testing.T) {
			reader, writer := rig.Open(t, "vgpu://gfx942"), rig.Open(t, "vgpu://gfx942")
			read, written := shareLine(reader, writer)
			if name == "imported" {
				reader, writer, read, written = writer, reader, written, read
			}
			s, target := reader.Stream(), reader.Vector(0)
			resume := pause(reader, s, func(e command.Encoder) { given(reader, read)(e, target, 0) })
			second := rig.Must(written.Subspan(vectorSize, vectorSize))(t)
			writes := writer.Stream()
			writer.OK(device.Write(writer.Ctx, writes, second, rig.Ramp(5)))
			writer.OK(writes.Sync(writer.Ctx))
			given(reader, read)(s, target, 1)
			resume()
			assert.Equal(t, rig.Ramp(5), reader.Read(s, target))
		})
	}
}

func shareLine(owner, importer *rig.Rig) (exported, imported *buffer.Buffer) {
	exported = owner.Allocate(2*vectorSize, buffer.Params{Flags: hal.Shareable})
	handle := rig.Must(export.Buffer(exported, export.DMABuf, 0))(owner)
	imported = rig.Must(importer.Dev.Import(importer.Ctx, handle.Descriptor, device.ImportParams{}))(importer)
	owner.OK(handle.Release())
	return exported, imported
}

func TestScopeAfterTheHostWritesAManagedVariable(t *testing.T) {
	const source = `
__attribute__((managed, aligned(128))) unsigned line[32];
extern "C" __attribute__((global)) void copy(unsigned *target, unsigned first) {
  unsigned i = __builtin_amdgcn_workitem_id_x();
  target[i] = line[first + i];
}`
	r := rig.Open(t, "vgpu://gfx942")
	exe := rig.Must(r.Dev.Load(r.Ctx, executable.Bytes(testenv.HIP(t, "gfx942", source))))(t)
	read := func(e command.Encoder, target *buffer.Buffer, vector int) {
		r.OK(e.Dispatch(r.Ctx, rig.Must(exe.Function("copy"))(t), rig.AllItems, command.Buffer(target), command.Value(uint32(vector*rig.Items))))
	}
	checkSeesTheHost(r, r.Stream(), mapWords(r, rig.Must(exe.Global("line", 0))(t)), read, read)
}

// The front does not see this pointer, so the application must take the address once.
func TestScopeOfAPointerThatAKernelLeft(t *testing.T) {
	for _, memory := range []hal.MemoryType{hal.HostPinned, hal.HostVisible} {
		t.Run(memory.String(), func(t *testing.T) {
			r := rig.Open(t, "vgpu://gfx942?bar=large&kernargs=host")
			s, source, table := r.Stream(), r.Allocate(2*vectorSize, buffer.Params{Type: memory}), tableOf(r, 0)
			r.OK(s.Dispatch(r.Ctx, pointerKernel(r, "keep"), rig.OneItem, command.Buffer(table), command.Buffer(source)))
			rig.Must(source.Address())(t)
			read := through(r, table)
			checkSeesTheHost(r, s, mapWords(r, source), read, read)
		})
	}
}

// Each time, the reader's queue has just acquired, and is then given only its own GPU's memory.
func TestScopeAfterAPeerWrites(t *testing.T) {
	for name, order := range map[string]func(r *rig.Rig, writer, reader *device.Stream){
		"a wait of the host": func(r *rig.Rig, writer, _ *device.Stream) { r.OK(writer.Sync(r.Ctx)) },
		"a wait of the stream": func(r *rig.Rig, writer, reader *device.Stream) {
			r.OK(reader.Wait(r.Ctx, rig.Must(writer.Mark(r.Ctx))(r)))
		},
		"a wait for a stream that waits": func(r *rig.Rig, writer, reader *device.Stream) {
			between := r.Stream(device.WithPriority(hal.PriorityHigh))
			r.OK(between.Wait(r.Ctx, rig.Must(writer.Mark(r.Ctx))(r)))
			r.OK(reader.Wait(r.Ctx, rig.Must(between.Mark(r.Ctx))(r)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, "gpus=2", func(r *rig.Rig) {
				reader, writer, x, y := r.Stream(), r.Stream(device.OnGPU(1)), r.Vector(0), r.Vector(0)
				resume := pause(r, reader, func(e command.Encoder) { r.Add(e, y, y, 0) })
				gate := r.Hold(writer)
				r.Add(writer, x, x, 5)
				if name == "a wait of the host" {
					gate.Open()
				}
				order(r, writer, reader)
				r.Add(reader, y, x, 0)
				gate.Open()
				resume()
				assert.Equal(r, rig.Ramp(5), r.Read(reader, y))
			})
		})
	}
}

func TestScopeAfterADMAEngineWrites(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		r := rig.Open(t, p.URI(""), device.WithDMAThreshold(vectorSize))
		if !r.Dev.Supports(hal.CapDMA) {
			t.Skip("this runtime has no DMA")
		}
		s, other, x, y := r.Stream(), r.Stream(device.WithPriority(hal.PriorityHigh)), r.Vector(0), r.Vector(0)
		source, view := r.Pinned()
		for i, copier := range []*device.Stream{other, s} {
			want := rig.Ramp(uint32(5 + i))
			copy(view, want)
			resume := pause(r, s, func(e command.Encoder) { r.Add(e, y, x, 0) })
			r.OK(copier.Copy(r.Ctx, x, source))
			r.OK(s.Wait(r.Ctx, rig.Must(copier.Mark(r.Ctx))(r)))
			r.Add(s, y, x, 0)
			resume()
			assert.Equal(t, want, r.Read(s, y))
		}
	})
}
