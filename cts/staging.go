package cts

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

var stagingCases = topic("staging", []testCase{
	{name: "slices", run: stagingSlices},
	{name: "slices-in-place", run: stagingSlices, options: []device.Option{device.WithPinThreshold(stagingSlotBytes)}},
	{name: "typed-slices", run: stagingTyped},
	{name: "concurrent", run: stagingConcurrent},
	{name: "file-read", run: stagingFileRead},
	{name: "file-write", run: stagingFileWrite},
	{name: "file-round-trip", run: stagingFileRoundTrip},
	{name: "file-errors", run: stagingFileErrors},
	{name: "mapped-file", run: stagingMappedFile, options: []device.Option{device.WithStaging(stagingSlots, slabRingBytes/stagingSlots)}},
	{name: "stuck-transfer", run: stagingStuck},
	{name: "dma", run: stagingDMA, needs: hal.CapDMA, options: withDMA},
	{name: "dma-threshold", run: stagingThreshold, needs: hal.CapDMA | hal.CapTimestamps, options: withDMA},
	{name: "dma-ordered", run: stagingOrderedDMA, needs: hal.CapOrderedDMA | hal.CapConcurrentQueues, options: withDMA},
	{name: "dma-beside-waiting", run: stagingBesideWaitingDMA, needs: hal.CapDMA | hal.CapConcurrentQueues, options: withDMA},
	{name: "dma-off", run: stagingDMA, options: []device.Option{device.WithDMAThreshold(0)}},
})

const stagingBytes = stagingSlots * stagingSlotBytes

// file is what queues read and write.
type file interface {
	io.ReaderAt
	io.WriterAt
}

// memoryFile is a file that cannot grow.
type memoryFile []byte

func (f memoryFile) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(f).ReadAt(p, offset)
}

func (f memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > int64(len(f)) {
		return 0, io.ErrShortWrite
	}
	return copy(f[offset:], p), nil
}

func (c *env) diskFile(data []byte) *os.File {
	f := must(os.CreateTemp("", "gohal-cts"))
	c.cleanup(func() error { return errors.Join(f.Close(), os.Remove(f.Name())) })
	must(f.Write(data))
	return f
}

// eachFile calls f with a file in memory and one on disk, and their contents,
// for each kind of memory.
func (c *env) eachFile(size int64, f func(file, []byte, buffer.Params)) {
	c.eachMemory(func(params buffer.Params) {
		data := c.noise(size)
		during("in memory", func() { f(memoryFile(slices.Clone(data)), slices.Clone(data), params) })
		during("on disk", func() { f(c.diskFile(data), data, params) })
	})
}

func (c *env) readFile(target *buffer.Buffer, f io.ReaderAt, offset int64, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return c.queue.ReadFile(c.ctx, o, target, f, offset) }, waits...)
}

func (c *env) writeFile(f io.WriterAt, offset int64, source *buffer.Buffer, waits ...semaphore.Point) semaphore.Point {
	return after(func(o device.Order) error { return c.queue.WriteFile(c.ctx, o, f, offset, source) }, waits...)
}

// A kernel stands between the two directions, so that their errors cannot cancel.
func stagingSlices(c *env) {
	s := c.newStream()
	each([]int64{4, stagingSlotBytes - 4, stagingSlotBytes, stagingSlotBytes + 4, stagingBytes + 12}, func(size int64) {
		b, want := c.noisy(size+12, onDevice)
		data, inner := c.noise(size), part(b, 4, size+8)
		copy(want[4:], data)
		ok(device.Write(c.ctx, s, inner, data))
		clear(data)
		last := part(inner, size-4, 4)
		ok(c.encode(s, c.affine(last, last, 3, 1)))
		copy(want[size:], affined(want[size:size+4], 3, 1))
		ok(device.Read(c.ctx, s, inner, data))
		same(data, want[4:4+size])
		c.holds(b, want)
	})
}

func stagingTyped(c *env) {
	values := []complex128{1 + 2i, -3.5}
	b := own(c, must(device.Upload(c.ctx, c.dev, values)))
	same(must(device.Download[complex128](c.ctx, c.dev, b)), values)
	same(must(device.Download[float64](c.ctx, c.dev, b)), []float64{1, 2, -3.5, 0})
	refused(errorOf(device.Download[uint32](c.ctx, c.dev, part(b, 0, 6))), hal.ErrInvalidArgument)
	refused(device.Read(c.ctx, c.newStream(), b, make([]float64, 5)), hal.ErrOutOfRange)
	c.holds(own(c, must(device.Upload[float32](c.ctx, c.dev, nil))), nil)
}

// More transfers than slots share the ring.
func stagingConcurrent(c *env) {
	for range 2 * stagingSlots {
		c.spawn(func() {
			data := c.noise(2*stagingSlotBytes + 4)
			c.holds(own(c, must(device.Upload(c.ctx, c.dev, data))), data)
		})
	}
}

func stagingFileRead(c *env) {
	c.eachFile(1000, func(f file, data []byte, params buffer.Params) {
		whole := c.allocate(1000, params)
		partial, want := c.noisy(1000, params)
		c.wait(c.readFile(whole, f, 0), c.readFile(part(partial, 13, 501), f, 77))
		c.holds(whole, data)
		copy(want[13:], data[77:578])
		c.holds(partial, want)
	})
}

func stagingFileWrite(c *env) {
	c.eachFile(1000, func(f file, want []byte, params buffer.Params) {
		source, data := c.noisy(1000, params)
		c.wait(c.writeFile(f, 77, part(source, 13, 501)))
		copy(want[77:], data[13:514])
		same(must(io.ReadAll(io.NewSectionReader(f, 0, 2000))), want)
	})
}

func stagingFileRoundTrip(c *env) {
	const size = stagingBytes + 31
	c.eachFile(size+5, func(f file, _ []byte, params buffer.Params) {
		source, data := c.noisy(size, params)
		target := c.allocate(size, params)
		c.wait(c.readFile(target, f, 5, c.writeFile(f, 5, source)))
		c.holds(target, data)
	})
}

func stagingFileErrors(c *env) {
	const size = 3 * stagingSlotBytes
	short := memoryFile(make([]byte, size-1))
	c.eachMemory(func(params buffer.Params) {
		b := c.allocate(size, params)
		c.wait(c.fill(c.queue, b, 0))
		refused(c.readFile(b, short, 0).Wait(c.ctx), io.ErrUnexpectedEOF)
		refused(c.writeFile(short, 0, b).Wait(c.ctx), io.ErrShortWrite)
	})
	closed := must(os.Open(c.diskFile(short).Name()))
	ok(closed.Close())
	refused(c.readFile(c.words(0), closed, 0).Wait(c.ctx), os.ErrClosed)
	c.holdsWords(c.words(1, 2), 1, 2)
}

// slabRingBytes is the least that a device pins at a time. With a ring of that size, the ring
// itself is the bound on pinned memory.
const slabRingBytes = 2 << 20

// Weights come from a read-only mapping, at an odd offset, through a ring a quarter their size.
func stagingMappedFile(c *env) {
	const offset, size = 4097, 4 * slabRingBytes
	data := c.noise(offset + size)
	mapping := c.mapReadOnly(c.diskFile(data), len(data))
	b := own(c, must(device.Upload(c.ctx, c.dev, mapping[offset:])))
	reserved := c.dev.MemoryStats().Host.Reserved
	expect(reserved > 0 && reserved <= slabRingBytes, "%d bytes were pinned to move %d, through a ring of %d", reserved, size, slabRingBytes)
	c.holds(b, data[offset:])
}

// A transfer behind work that does not end gives up at its deadline.
func stagingStuck(c *env) {
	s, gate := c.newStream(), point()
	b, want := c.noisy(stagingBytes, onDevice)
	ok(s.Wait(c.ctx, gate))
	ok(s.Fill(c.ctx, part(b, 0, 4), command.Pattern{}))
	refused(device.Write(c.briefly(), s, b, c.noise(stagingBytes)), context.DeadlineExceeded)
	refused(device.Read(c.briefly(), s, b, make([]byte, stagingBytes)), context.DeadlineExceeded)
	signal(gate)
	ok(s.Sync(c.ctx))
	clear(want[:4])
	c.holds(b, want)
}

const dmaThreshold = 4096

var withDMA = []device.Option{device.WithDMAThreshold(dmaThreshold)}

// A profile shows who copied: an engine that the host orders works outside the queues.
func stagingThreshold(c *env) {
	byEngine := "host"
	if c.dev.Supports(hal.CapOrderedDMA) {
		byEngine = "copy"
	}
	for size, want := range map[int64]string{dmaThreshold - 1: "copy", dmaThreshold: byEngine} {
		source, data := c.noisy(size, pinned)
		target := c.allocate(size, onDevice)
		events := c.profiled(func() { c.wait(c.copy(c.queue, target, source)) })
		expect(len(events) == 1 && events[0].Kind == want, "a copy of %d bytes gave %+v, want one event of the kind %q", size, events, want)
		c.holds(target, data)
	}
}

// Copies on both sides of the threshold keep their order with kernels.
func stagingDMA(c *env) {
	s := c.newStream()
	each([]int64{dmaThreshold - 1, dmaThreshold, 3*dmaThreshold + 1}, func(size int64) {
		in, data := c.noisy(size+3, pinned)
		out, want := c.noisy(size+9, pinned)
		onGPU := part(c.allocate(size+1, onDevice), 1, size)
		for range 2 {
			ok(s.Copy(c.ctx, onGPU, part(in, 3, size)))
			ok(c.encode(s, c.invert(command.Buffer(onGPU), command.Buffer(onGPU), size)))
			ok(s.Copy(c.ctx, part(out, 5, size), onGPU))
			ok(s.Sync(c.ctx))
			copy(want[5:], inverted(data[3:]))
			same(c.mapped(out), want)
			data = c.noise(size + 3)
			copy(c.mapped(in), data)
		}
	})
	b, data := c.noisy(stagingBytes+1, onDevice)
	c.holds(b, data)
}

// The device has all of it while the first kernel still runs, so cancelling drops nothing.
func stagingOrderedDMA(c *env) {
	s := c.newStream()
	in, data := c.noisy(dmaThreshold, pinned)
	between, out, onGPU := c.allocate(dmaThreshold, pinned), c.allocate(dmaThreshold, pinned), c.allocate(dmaThreshold, onDevice)
	invert := c.invert(command.Buffer(onGPU), command.Buffer(onGPU), dmaThreshold)
	release := c.hold(s)
	ok(errors.Join(s.Copy(c.ctx, onGPU, in), c.encode(s, invert), s.Copy(c.ctx, between, onGPU)))
	ok(errors.Join(s.Copy(c.ctx, onGPU, between), c.encode(s, invert), s.Copy(c.ctx, out, onGPU)))
	end := must(s.Mark(c.ctx))
	s.Cancel(errBroken)
	c.pending(end)
	release()
	c.wait(end)
	same(c.mapped(between), inverted(data))
	same(c.mapped(out), data)
}

// Copies in both directions wait for a kernel, and hold up nobody else's.
func stagingBesideWaitingDMA(c *env) {
	stuck := c.newStream()
	there := func(s *device.Stream) (back func()) {
		in, data := c.noisy(dmaThreshold, pinned)
		out, onGPU := c.allocate(dmaThreshold, pinned), c.allocate(dmaThreshold, onDevice)
		ok(errors.Join(s.Copy(c.ctx, onGPU, in), s.Copy(c.ctx, out, onGPU)))
		return func() {
			ok(s.Sync(c.ctx))
			same(c.mapped(out), data)
		}
	}
	release := c.hold(stuck)
	back := there(stuck)
	there(c.newStream())()
	there(c.newStream(device.Dedicated()))()
	c.computes(c.newStream(), dmaThreshold)
	release()
	back()
}
