package cts

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

// stuckWork is a stream behind an endless kernel, and what its work holds.
type stuckWork struct {
	stream *device.Stream
	end    semaphore.Point
	// pages has its first page in use, and one more for each neighbour. It is nil without virtual memory.
	pages *device.Reservation
	// underPressure is set if little memory is free, and the stream holds hostageBytes that are closed.
	underPressure bool
	// profiling lets one neighbour at a time have the profile.
	profiling sync.Mutex
}

const (
	neighbours = 3
	// roomBytes is what stays free under pressure: enough for the neighbours' buffers and hardware queues.
	roomBytes, hostageBytes = 48 << 20, 96 << 20
)

// Several goroutines make random calls beside a stream that never ends. Each call
// completes, unless it depends on that stream: then it returns at its deadline.
func isolatedRandomCalls(c *env) {
	stuck := &stuckWork{stream: c.newStream()}
	release := c.hold(stuck.stream)
	use := func(b *buffer.Buffer) { ok(stuck.stream.Fill(c.ctx, part(b, 0, 4), command.Repeat(uint32(1)))) }
	if c.dev.Supports(hal.CapVirtualMemory) {
		stuck.pages, _ = c.reserve(fewPages, 0)
		ok(stuck.pages.Map(c.ctx, 0, stuck.pages.PageSize()))
		use(stuck.pages.Buffer())
	}
	if stuck.underPressure = c.info.GPUs[0].Memory <= mostToExhaust && must(c.dev.GPUFreeMemory(0)) > roomBytes+hostageBytes; stuck.underPressure {
		hostage := c.allocate(hostageBytes, shareable)
		use(hostage)
		ok(errors.Join(hostage.Close(), c.dev.Trim()))
		c.allocate(must(c.dev.GPUFreeMemory(0))-roomBytes, shareable)
	} else {
		c.note("the GPU's memory was not filled, which takes one of 256 MiB to 1 GiB")
	}
	stuck.end = must(stuck.stream.Mark(c.ctx))

	var running sync.WaitGroup
	for i := range neighbours {
		n := &neighbour{env: c, stuck: stuck, page: int64(i + 1), stream: c.newStream(), random: rand.New(rand.NewPCG(c.config.Seed, uint64(i)))}
		running.Go(func() { c.catch(n.act) })
	}
	running.Wait()
	c.pending(stuck.end)
	release()
	c.wait(stuck.end)
}

// neighbour is one goroutine beside the stuck stream.
type neighbour struct {
	*env
	stuck  *stuckWork
	page   int64
	stream *device.Stream
	random *rand.Rand
}

// call is something that a neighbour does, if the device can.
type call struct {
	name     string
	possible bool
	run      func()
}

func (c call) String() string { return c.name }

// act makes every possible call twice, in a random order.
func (n *neighbour) act() {
	has, pressure := n.dev.Supports, n.stuck.underPressure
	// CUDA loads code and unpins memory only between kernels.
	loadsAnyTime := !n.dev.Accepts(hal.FormatPTX)
	calls := []call{
		{"compute", true, func() { n.computes(n.stream, n.someWords()) }},
		{"new stream", true, func() { n.onNewStream(func(s *device.Stream) { n.computes(s, n.someWords()) }) }},
		{"dedicated stream", true, func() { n.onNewStream(func(s *device.Stream) { n.computes(s, 1) }, device.Dedicated()) }},
		{"upload", true, n.upload},
		{"queue", true, n.queueAndFiles},
		{"alloca", true, n.allocaAndList},
		{"trim", true, func() { ok(n.dev.Trim()); must(n.dev.FreeMemory()) }},
		{"load", loadsAnyTime, n.loadAndUnload},
		{"pin", loadsAnyTime && has(hal.CapPinHost), n.pin},
		{"pages", has(hal.CapVirtualMemory), n.changePages},
		{"timestamp", has(hal.CapStamps), func() { must(must(n.stream.Timestamp(n.ctx)).Time(n.ctx)) }},
		{"profile", has(hal.CapTimestamps), n.profile},
		{"allocate too much", pressure, func() { refused(n.allocateError(n.ctx, 2*roomBytes+hostageBytes), hal.ErrOutOfMemory) }},

		{"sync with it", true, func() { n.timesOut(n.stuck.stream.Sync) }},
		{"wait for it", true, n.waitAndCancel},
		{"unmap its page", has(hal.CapVirtualMemory), func() {
			n.timesOut(func(ctx context.Context) error { return n.stuck.pages.Unmap(ctx, 0, n.stuck.pages.PageSize()) })
		}},
		{"allocate its memory", pressure, func() {
			n.timesOut(func(ctx context.Context) error { return n.allocateError(ctx, hostageBytes) })
		}},
		{"alloca of its memory", pressure, n.allocaAndCancel},
	}
	for _, i := range n.random.Perm(2 * len(calls)) {
		if c := calls[i%len(calls)]; c.possible && !n.failed() {
			during(c, c.run)
		}
	}
}

func (n *neighbour) someWords() int64 { return 1 + n.random.Int64N(stagingSlotBytes) }

func (n *neighbour) timesOut(call func(context.Context) error) {
	refused(call(n.briefly()), context.DeadlineExceeded)
}

func (n *neighbour) allocateError(ctx context.Context, size int64) error {
	b, err := n.dev.Allocate(ctx, size, onDevice)
	return errors.Join(err, b.Close())
}

func (n *neighbour) onNewStream(f func(*device.Stream), options ...device.QueueOption) {
	s := n.newStream(options...)
	f(s)
	ok(s.Close())
}

func (n *neighbour) upload() {
	data := n.noise(4 * n.someWords())
	b := own(n.env, must(device.Upload(n.ctx, n.dev, data)))
	n.holds(b, data)
	ok(b.Close())
}

func (n *neighbour) queueAndFiles() {
	b, data := n.noisy(4*n.someWords(), onDevice)
	file := make(memoryFile, len(data))
	n.wait(n.dealloca(n.queue, b, n.writeFile(file, 0, b, n.fill(n.queue, part(b, 0, 4), 0))))
	clear(data[:4])
	same(file, data)
}

func (n *neighbour) allocaAndList() {
	s, got := n.stream, make([]uint32, 1)
	b := own(n.env, must(s.Alloca(n.ctx, 4*n.someWords(), onDevice)))
	list := n.recordSlots(func(e command.Encoder, b buffers) { ok(e.Fill(n.ctx, b[0], command.Repeat(uint32(9)))) }, 4)
	ok(errors.Join(s.Execute(n.ctx, list, b), list.Close(), device.Read(n.ctx, s, b, got), s.Dealloca(n.ctx, b)))
	same(got, []uint32{9})
}

// The executable is closed while its kernel may be running.
func (n *neighbour) loadAndUnload() {
	exe, counter := n.load(), n.words(0)
	ok(n.stream.Dispatch(n.ctx, must(exe.FunctionContext(n.ctx, "tally")), single, command.Buffer(counter)))
	ok(errors.Join(exe.Close(), n.stream.Sync(n.ctx)))
	n.holdsWords(counter, 1)
}

func (n *neighbour) pin() {
	host := make([]byte, 64<<10)
	b := own(n.env, must(n.dev.Import(n.ctx, export.Descriptor{Type: export.HostPointer, Host: host}, device.ImportParams{})))
	ok(errors.Join(n.stream.Fill(n.ctx, b, command.Repeat(uint8(3))), n.stream.Sync(n.ctx), b.Close()))
	same(host, repeated(uint8(3), int64(len(host))))
}

// The pages are in the reservation that the stuck stream uses.
func (n *neighbour) changePages() {
	r, s := n.stuck.pages, n.stream
	size := r.PageSize()
	offset := n.page * size
	ok(errors.Join(s.Map(n.ctx, r, offset, size), s.Fill(n.ctx, part(r.Buffer(), offset, 4), command.Repeat(uint32(4))), s.Sync(n.ctx)))
	n.holdsWords(part(r.Buffer(), offset, 4), 4)
	ok(errors.Join(r.Protect(n.ctx, offset, size, hal.NoAccess), r.Unmap(n.ctx, offset, size)))
	if n.dev.Supports(hal.CapSharedPages) {
		ok(errors.Join(r.Share(n.ctx, offset, r, 0, size), s.Unmap(n.ctx, r, offset, size), s.Sync(n.ctx)))
	}
}

func (n *neighbour) profile() {
	n.stuck.profiling.Lock()
	defer n.stuck.profiling.Unlock()
	expect(len(n.profiled(func() { n.computes(n.stream, 1) })) > 0, "the profile is empty")
}

func (n *neighbour) waitAndCancel() {
	n.onNewStream(func(s *device.Stream) {
		ok(s.Wait(n.ctx, n.stuck.end))
		n.cancelAfterTimeout(s)
	})
}

func (n *neighbour) allocaAndCancel() {
	n.onNewStream(func(s *device.Stream) {
		b := own(n.env, must(s.Alloca(n.ctx, hostageBytes, onDevice)))
		n.cancelAfterTimeout(s)
		ok(b.Close())
	})
}

func (n *neighbour) cancelAfterTimeout(s *device.Stream) {
	n.timesOut(s.Sync)
	s.Cancel(errBroken)
	refused(s.Sync(n.ctx), errBroken)
}
