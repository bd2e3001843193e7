package vgpu_test

import (
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// alone runs test on each platform, in a process of its own.
func alone(t *testing.T, options string, test func(*rig.Rig, rig.Platform)) {
	t.Helper()
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if p.ROCr() || testenv.InSubprocess(t) {
			r := rig.Open(t, p.URI(options))
			r.Works()
			test(r, p)
		}
	})
}

// assertTakesLittle checks that work raises the process's peak of host memory by a few megabytes only.
func assertTakesLittle(r *rig.Rig, work func()) {
	r.Helper()
	before := testenv.ProcessBytes(r, "VmRSS")
	work()
	if !testenv.Race {
		assert.Less(r, testenv.ProcessBytes(r, "VmHWM")-before, int64(64<<20))
	}
}

func TestResultsLargerThanTheHostAreErrors(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	r := rig.Open(t, "vgpu://gfx942?vram=1TiB")
	s := r.Stream()
	huge := rig.Must(r.Dev.AllocateTensor(r.Ctx, hal.Float16, 1<<20, 480<<10))(t)
	narrow := rig.Must(r.Dev.AllocateTensor(r.Ctx, hal.Float4E2M1FN, 128<<20))(t)
	target, data := r.Allocate(1<<30, buffer.Params{}), make([]byte, 1<<30)
	testenv.LimitAddressSpace(t, 512<<20)

	_, err := device.Download[byte](r.Ctx, r.Dev, huge.Buffer())
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	_, err = device.ReadTensor[float32](r.Ctx, s, huge)
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	_, err = device.ReadTensor[float32](r.Ctx, s, narrow)
	assert.ErrorIs(t, err, hal.ErrOutOfMemory, "only the widened values are too large")
	_, err = buffer.DecodeFloats[float64](hal.Float16, data)
	assert.ErrorIs(t, err, hal.ErrOutOfMemory)
	assert.ErrorIs(t, s.Update(r.Ctx, target, data), hal.ErrOutOfMemory)
	assert.Equal(t, rig.Ramp(3), r.Read(s, r.Vector(3)))
}

// exhaust calls take until it fails for want of what, and then closes all that it took.
func exhaust(r *rig.Rig, what string, take func(i int) (io.Closer, error)) {
	r.Helper()
	var all []io.Closer
	for i := 0; ; i++ {
		require.Less(r, i, 10_000)
		taken, err := take(i)
		if err != nil {
			assert.ErrorIs(r, err, hal.ErrOutOfMemory)
			assert.ErrorContains(r, err, what)
			break
		}
		all = append(all, taken)
	}
	require.NotEmpty(r, all)
	for _, taken := range all {
		r.OK(taken.Close())
	}
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

func TestRunningOutOfMappingsIsAnError(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		// Counting mappings is slow, and the chip makes no difference.
		if p.Target != "gfx942" || !p.ROCr() && !testenv.InSubprocess(t) {
			return
		}
		const cause = "vm.max_map_count"
		r := rig.Open(t, p.URI(""))
		r.Ctx = t.Context()
		r.Works()
		v := rig.Must(r.Dev.Reserve(r.Ctx, 8<<30, device.ReserveParams{}))(r)
		saxpy := executable.Bytes(codeobjecttest.Saxpy(t, p.Target))
		testenv.LimitMappings(r, 4150)
		exhaust(r, cause, func(int) (io.Closer, error) { return r.Dev.Load(r.Ctx, saxpy) })
		exhaust(r, cause, func(i int) (io.Closer, error) {
			at, page := int64(i)*v.PageSize(), v.PageSize()
			return closerFunc(func() error { return v.Unmap(r.Ctx, at, page) }), v.Map(r.Ctx, at, page)
		})
		r.OK(v.Close()) // ROCr 7 keeps the addresses of unmapped pages as mappings of their own.
		exhaust(r, cause, func(int) (io.Closer, error) {
			b, err := r.Dev.Allocate(r.Ctx, 4, buffer.Params{Flags: hal.Shareable})
			if err != nil {
				_, pinErr := r.Dev.Import(r.Ctx, export.Descriptor{Type: export.HostPointer, Host: make([]byte, 64)}, device.ImportParams{})
				assert.ErrorIs(r, pinErr, hal.ErrOutOfMemory)
				assert.NoError(r, r.Stream(device.WithPriority(hal.PriorityHigh)).Sync(r.Ctx), "a new hardware queue is still to be had")
			}
			return b, err
		})
		r.Works()
	})
}

func TestTouchingMoreThanTheHostHasIsAFault(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector touches the shadow of each slice")
	}
	alone(t, "", func(r *rig.Rig, _ rig.Platform) {
		s, b := r.Stream(), r.Allocate(1<<30, buffer.Params{})
		r.OK(s.Fill(r.Ctx, r.Vector(0), command.Repeat(uint32(1))))
		r.OK(s.Sync(r.Ctx))
		// Slices count as taken before they are written. The last ones outweigh what other processes free meanwhile.
		const piece = 64 << 20
		var promised [][]byte
		for hostmem.Check(piece) == nil {
			promised = append(promised, make([]byte, piece))
		}
		for range 64 {
			promised = append(promised, make([]byte, piece))
		}
		r.OK(s.Fill(r.Ctx, b, command.Repeat(uint32(1))))
		fault := r.Fault(s.Sync(r.Ctx))
		assert.Equal(r, hal.FaultQueue, fault.Kind)
		assert.Contains(r, fault.Detail, "of the host's memory")
		runtime.KeepAlive(promised)
	})
}

func TestRunningOutOfAddressSpaceIsAnError(t *testing.T) {
	alone(t, "", func(r *rig.Rig, _ rig.Platform) {
		testenv.LimitAddressSpace(r, 1<<30)
		exhaust(r, "", func(int) (io.Closer, error) {
			b, err := r.Dev.Allocate(r.Ctx, 8<<20, buffer.Params{})
			if err != nil {
				assert.Len(r, make([]byte, 32<<20), 32<<20, "Go's heap can still grow")
			}
			return b, err
		})
		r.OK(r.Dev.Trim())
		r.Works()
	})
}

func TestUntouchedMemoryTakesNoHostMemory(t *testing.T) {
	alone(t, "check=on&bar=large&vram=64GiB", func(r *rig.Rig, _ rig.Platform) {
		assertTakesLittle(r, func() {
			s := r.Stream(device.WithPriority(hal.PriorityHigh))
			for range 2 {
				for _, params := range []buffer.Params{{}, {Type: hal.HostPinned}} {
					b := r.Allocate(8<<30, params)
					end := rig.Must(b.Subspan(b.Len()-4, 4))(r)
					r.OK(s.Fill(r.Ctx, end, command.Repeat(uint32(7))))
					assert.Equal(r, []uint32{7}, r.Read(s, end))
					r.OK(b.Close())
				}
			}
			for range 400 { // Each is mapped for the CPU.
				r.Allocate(4<<20, buffer.Params{})
			}
			for range 100 { // Each could have huge pages.
				r.Allocate(4<<20, buffer.Params{Type: hal.HostPinned})
			}
			if v, err := r.Dev.Reserve(r.Ctx, 1<<40, device.ReserveParams{}); err == nil {
				for i := range int64(400) { // Each is exported.
					r.OK(v.Map(r.Ctx, i<<21, 1<<21))
				}
			}
		})
	})
}

const largeArrays = `
#define DEVICE __attribute__((device))
DEVICE int zeros[1 << 28];
DEVICE int five = 5;
DEVICE int *last = &zeros[(1 << 28) - 1];
__attribute__((managed)) int shared[1 << 26];
extern "C" __attribute__((global)) void bump(int *out) {
	out[0] = (*last += five) + zeros[0] + zeros[1 << 27];
	out[1] = shared[(1 << 26) - 1] += 2;
}`

func TestALargeArrayOfZerosLoadsCheaply(t *testing.T) {
	alone(t, "", func(r *rig.Rig, p rig.Platform) {
		source := executable.Bytes(testenv.HIP(r, p.Target, largeArrays))
		s, out := r.Stream(), r.Allocate(8, buffer.Params{})
		assertTakesLittle(r, func() {
			for range 2 { // The second load may get the memory of the first.
				exe := rig.Must(r.Dev.Load(r.Ctx, source))(r)
				for range 2 {
					r.OK(s.Dispatch(r.Ctx, rig.Must(exe.Function("bump"))(r), rig.OneItem, command.Buffer(out)))
				}
				assert.Equal(r, []uint32{10, 4}, r.Read(s, out))
				zeros := rig.Must(exe.Global("zeros", 0))(r)
				assert.Equal(r, make([]uint32, 1<<16), r.Read(s, rig.Must(zeros.Subspan(0, 1<<18))(r)))
				end := rig.Must(zeros.Subspan(1<<30-8, 8))(r)
				assert.Equal(r, []uint32{0, 10}, r.Read(s, end))
				assert.Equal(r, rig.Must(end.Address())(r)+4, binary.LittleEndian.Uint64(rig.Must(device.Download[byte](r.Ctx, r.Dev, rig.Must(exe.Global("last", 0))(r)))(r)))
				r.OK(exe.Close())
			}
		})
	})
}

func TestAFindingOnADMACopyLosesOnlyItsDevice(t *testing.T) {
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		if !p.ROCr() {
			return
		}
		const size = 64 << 10
		uri := p.URI("check=on")
		open := func() *rig.Rig { return rig.Open(t, uri, device.WithDMAThreshold(4096)) }
		copyOut := func(r *rig.Rig, s *device.Stream, source *buffer.Buffer) error {
			r.OK(s.Copy(r.Ctx, r.Allocate(size, buffer.Params{Type: hal.HostPinned}), source))
			return s.Sync(r.Ctx)
		}
		r, neighbour := open(), open()
		writer, reader, b := r.Stream(), r.Stream(), r.Allocate(size, buffer.Params{})
		var gate rig.Gate
		// The gate shows that the fill has run, and keeps any signal from saying so.
		list := r.Record(func(e *command.Recorder) {
			r.OK(e.Fill(r.Ctx, b, command.Repeat(uint32(1))))
			r.OK(e.Barrier(r.Ctx))
			gate = r.Hold(e)
		})
		r.OK(writer.Execute(r.Ctx, list))
		gate.Await()
		err := copyOut(r, reader, b)
		gate.Open()
		assert.Equal(t, hal.FaultCheck, r.Fault(err).Kind)
		assert.ErrorContains(t, err, "with no barrier or wait between them")
		assert.ErrorIs(t, errors.Join(writer.Fill(r.Ctx, b, command.Repeat(uint32(2))), writer.Sync(r.Ctx)), hal.ErrDeviceLost)

		for _, other := range []*rig.Rig{neighbour, open()} {
			other.Works()
			assert.NoError(t, copyOut(other, other.Stream(), other.Allocate(size, buffer.Params{})))
		}
	})
}
