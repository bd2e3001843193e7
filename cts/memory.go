package cts

import (
	"errors"
	"math"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

var memoryCases = topic("memory", []testCase{
	{name: "allocate", run: memoryAllocate},
	{name: "empty", run: memoryEmpty},
	{name: "no-overlap", run: memoryNoOverlap},
	{name: "subspans", run: memorySubspans},
	{name: "map", run: memoryMap},
	{name: "map-subspans", run: memoryMapSubspans},
	{name: "typed-views", run: memoryViews},
	{name: "statistics", run: memoryStatistics},
	{name: "pooling", run: memoryPooling},
	{name: "free-memory", run: memoryFree},
	{name: "out-of-memory", run: memoryExhaustion},
	{name: "look-up", run: memoryLookup},
})

// inUse returns the bytes that buffers hold on the first GPU.
func (c *env) inUse() int64 { return c.dev.MemoryStats().GPUs[0].InUse }

func memoryAllocate(c *env) {
	c.eachMemory(func(params buffer.Params) {
		params.Name = "weights"
		each([]int64{1, 255, 4097, 3<<20 + 1}, func(size int64) {
			b := c.allocate(size, params)
			equal("the length", b.Len(), size)
			equal("the parameters", b.Params(), params)
			equal("the address modulo the alignment", must(b.Address())%hal.Alignment, 0)
			last, data := part(b, size-1, 1), c.noise(1)
			c.wait(c.update(c.queue, last, data))
			c.holds(last, data)
		})
	})
}

func memoryEmpty(c *env) {
	c.eachMemory(func(params buffer.Params) {
		b := c.allocate(0, params)
		equal("the length", b.Len(), 0)
		equal("the address", must(b.Address()), 0)
		c.holds(b, nil)
	})
	equal("the mapping's length", len(c.mapped(c.allocate(0, pinned))), 0)
}

// Buffers that have memory of their own come among those that share some, and
// half are replaced on the way.
func memoryNoOverlap(c *env) {
	contents := make(map[*buffer.Buffer][]byte)
	for round := range int64(2) {
		for i := range int64(12) {
			b, data := c.noisy(1+(i+round)*(i+round)*37, []buffer.Params{onDevice, pinned, shareable}[i%3])
			if contents[b] = data; i%2 == 1 {
				ok(b.Close())
				delete(contents, b)
			}
		}
	}
	for b, data := range contents {
		c.holds(b, data)
	}
}

func memorySubspans(c *env) {
	whole, data := c.noisy(1000, onDevice)
	outer := part(whole, 100, 800)
	inner := part(outer, 23, 77)
	equal("the length", inner.Len(), 77)
	equal("the distance from the allocation", must(inner.Address())-must(whole.Address()), 123)
	equal("the alignments", [...]int{must(whole.Alignment()), must(inner.Alignment()), must(must(whole.Subspan(96, 1)).Alignment())},
		[...]int{hal.Alignment, 1, 32})
	each([]span{{-1, 1}, {0, -1}, {0, 801}, {801, 0}, {1, math.MaxInt64}}, func(s span) {
		refused(errorOf(outer.Subspan(s.offset, s.length)), hal.ErrOutOfRange)
	})
	ok(outer.Close())
	refused(errorOf(outer.Address()), hal.ErrClosed)
	c.holds(inner, data[123:200])
	ok(whole.Close())
	refused(errorOf(inner.Address()), hal.ErrClosed)
}

// The host and a kernel each see what the other wrote, with no flush.
func memoryMap(c *env) {
	refused(errorOf(c.words(0).Map()), hal.ErrMemoryType)
	each(c.mappable(), func(params buffer.Params) {
		b, data := c.allocate(512, params), c.noise(512)
		mapping := own(c, must(b.Map()))
		equal("the bytes copied into the mapping", copy(mapping.Bytes(), data), 512)
		same(c.mapped(b), data)
		c.wait(c.dispatch(c.queue, c.affine(b, b, 5, 1)))
		same(mapping.Bytes(), affined(data, 5, 1))
		ok(mapping.Close())
		expect(mapping.Bytes() == nil, "a closed mapping still has bytes")
		c.holds(b, affined(data, 5, 1))
	})
}

func memoryMapSubspans(c *env) {
	each(c.mappable(), func(params buffer.Params) {
		b, want := c.noisy(300, params)
		for _, s := range []span{{0, 0}, {1, 7}, {64, 100}, {199, 1}} {
			view := c.mapped(s.of(part(b, 100, 200)))
			same(view, s.in(want[100:]))
			equal("the mapping's capacity", cap(view), len(view))
			data := c.noise(s.length)
			copy(view, data)
			copy(s.in(want[100:]), data)
		}
		copied := c.allocate(300, onDevice)
		c.wait(c.copy(c.queue, copied, b))
		c.holds(copied, want)
	})
}

func memoryViews(c *env) {
	in, out := c.allocate(16, pinned), c.allocate(16, pinned)
	floats := func(b *buffer.Buffer) ([]float32, error) { return buffer.View[float32](own(c, must(b.Map()))) }
	copy(must(floats(in)), []float32{-1, 2, -3.5, 4})
	c.wait(c.dispatch(c.queue, c.launch("absolute", command.Groups(1).Size(4), command.Buffer(in), command.Buffer(out))))
	same(must(floats(out)), []float32{1, 2, 3.5, 4})
	same(must(floats(part(out, 8, 4))), []float32{3.5})
	refused(errorOf(floats(part(out, 2, 8))), hal.ErrInvalidArgument)
	refused(errorOf(floats(part(out, 0, 6))), hal.ErrInvalidArgument)
}

func memoryStatistics(c *env) {
	counts := func(usage device.MemoryUsage) [3]int64 {
		expect(usage.Reserved >= usage.InUse, "less is reserved than in use: %+v", usage)
		return [3]int64{usage.Buffers, usage.InUse, usage.PeakInUse}
	}
	check := func(gpu, host [3]int64) {
		stats := c.dev.MemoryStats()
		equal("the GPU's buffers, bytes and peak", counts(stats.GPUs[0]), gpu)
		equal("the host's buffers, bytes and peak", counts(stats.Host), host)
	}
	a, b, h := c.allocate(1001, onDevice), c.allocate(30, shareable), c.allocate(7, pinned)
	c.write(a, c.noise(1001)) // Staging memory is no buffer, but a cache.
	check([3]int64{2, 1031, 1031}, [3]int64{1, 7, 7})
	for range 2 {
		ok(errors.Join(a.Close(), part(b, 0, 1).Close(), h.Close()))
		check([3]int64{1, 30, 1031}, [3]int64{0, 0, 7})
	}
	ok(errors.Join(b.Close(), c.dev.Trim()))
	stats := c.dev.MemoryStats()
	equal("the bytes reserved after a trim", stats.GPUs[0].Reserved+stats.Host.Reserved, 0)
}

// Small buffers share slabs, unless the device asks otherwise, and a large one is
// not rounded up to the next 2 MiB.
func memoryPooling(c *env) {
	const large, slack = 4<<20 + 1, 1 << 20
	reserved := func() int64 {
		stats := c.dev.MemoryStats()
		return stats.GPUs[0].Reserved + stats.Host.Reserved
	}
	each([]buffer.Params{onDevice, pinned}, func(params buffer.Params) {
		before := reserved()
		b := c.allocate(large, params)
		expect(reserved()-before < large+slack, "%d bytes were reserved for %d", reserved()-before, large)
		ok(b.Close())
		ok(c.allocate(large, params).Close())
		expect(reserved()-before < large+slack, "%d bytes are reserved after using %d twice", reserved()-before, large)
		if c.info.Unpooled {
			return
		}
		c.allocate(100, params)
		before = reserved()
		for range 500 {
			c.allocate(100, params)
		}
		equal("the bytes reserved after 500 more small buffers", reserved(), before)
	})
}

// Other programs may use the GPU meanwhile, so one good try of several is enough.
func memoryFree(c *env) {
	size := min(32<<20, c.info.GPUs[0].Memory/4)
	free := func() int64 {
		bytes := must(c.dev.Query("hal.device::memory.free"))
		expect(bytes >= 0 && bytes <= c.dev.TotalMemory(), "%d of %d bytes are free", bytes, c.dev.TotalMemory())
		return bytes
	}
	each([]buffer.Params{onDevice, shareable}, func(params buffer.Params) {
		try := func() {
			ok(c.dev.Trim())
			before := free()
			b := c.allocate(size, params)
			held := free()
			ok(b.Close())
			cached := free()
			ok(c.dev.Trim())
			for what, change := range map[string]int64{"allocating": before - held, "closing": cached - held, "closing and trimming": free() - held} {
				expect(change > size*3/4 && change < size*5/4, "%s %d bytes changed the free memory by %d", what, size, change)
			}
		}
		for range 10 {
			if attempt(try) == nil {
				return
			}
		}
		try()
	})
}

// mostToExhaust is the largest memory that the suite fills. On a larger GPU that
// would starve other programs.
const mostToExhaust = 1 << 30

func memoryExhaustion(c *env) {
	total := c.info.GPUs[0].Memory
	exhausted := func(size int64, err error) {
		sizes, typed := errors.AsType[*hal.OutOfMemoryError](err)
		expect(typed && errors.Is(err, hal.ErrOutOfMemory), "got the error %v, want a *hal.OutOfMemoryError", err)
		equal("the requested, used and total bytes", [3]int64{sizes.Requested, sizes.InUse, sizes.Total}, [3]int64{size, c.inUse(), total})
	}
	for _, size := range []int64{total + 1, math.MaxInt64} {
		exhausted(size, errorOf(c.dev.Allocate(c.ctx, size, onDevice)))
	}
	refused(errorOf(c.dev.Allocate(c.ctx, math.MaxInt64, pinned)), hal.ErrOutOfMemory)
	if total > mostToExhaust {
		c.note("the GPU has more than 1 GiB, so its memory was not filled")
		return
	}
	c.holdsWords(c.words(1), 1) // The driver takes what it needs for itself while there is some.
	var held buffers
	for {
		b, err := c.dev.Allocate(c.ctx, total/8, onDevice)
		if err != nil {
			exhausted(total/8, err)
			break
		}
		held = append(held, own(c, b))
		expect(len(held) <= 8, "the device gave out more memory than it has")
	}
	// Only emptying the cache makes room for memory that cannot come from it.
	for _, b := range held {
		ok(b.Close())
	}
	last := part(c.allocate(total/2, shareable), total/2-4, 4)
	c.wait(c.fill(c.queue, last, 9))
	c.holdsWords(last, 9)
}

func memoryLookup(c *env) {
	each(append(c.mappable(), onDevice, shareable), func(params buffer.Params) {
		c.allocate(300, params)
		b := c.allocate(1001, params)
		address := must(b.Address())
		for _, offset := range []int64{0, 500, 1000} {
			c.found(address+uint64(offset), b, offset)
		}
		c.unknown(address + 1001)
		ok(b.Close())
		c.unknown(address)
	})
	each([]uint64{0, 1, math.MaxUint64}, c.unknown)
}

func (c *env) found(address uint64, want *buffer.Buffer, offset int64) {
	b, at, err := c.dev.Lookup(address)
	ok(err)
	expect(b == want && at == offset, "found offset %d of a buffer of %d bytes, want offset %d of the one of %d", at, b.Len(), offset, want.Len())
}

func (c *env) unknown(address uint64) {
	_, _, err := c.dev.Lookup(address)
	refused(err, hal.ErrNotFound)
}
