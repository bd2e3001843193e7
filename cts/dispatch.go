package cts

import (
	"math"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/hal"
)

var dispatchCases = topic("dispatch", inEveryForm([]testCase{
	{name: "buffers-and-values", run: dispatchBuffersAndValues},
	{name: "values", run: dispatchValues},
	{name: "subspans", run: dispatchSubspans},
	{name: "raw-arguments", run: dispatchRawArguments},
	{name: "grid", run: dispatchGrid},
	{name: "many-workgroups", run: dispatchManyWorkgroups},
	{name: "no-workgroups", run: dispatchNoWorkgroups},
	{name: "grid-offset", run: dispatchGridOffset, needs: hal.CapGridOffset},
	{name: "pipeline", run: dispatchPipeline},
	{name: "shared-memory", run: dispatchSharedMemory},
	{name: "shared-parameters", run: dispatchSharedParameters, needs: hal.CapSharedParams},
	{name: "scratch", run: dispatchScratch},
	{name: "indirect", run: dispatchIndirect, needs: hal.CapIndirectDispatch},
	{name: "indirect-grid", run: dispatchIndirectGrid, needs: hal.CapIndirectDispatch},
	{name: "indirect-computed", run: dispatchIndirectComputed, needs: hal.CapIndirectDispatch},
}))

// run issues the one dispatch that build makes, in the case's form.
func (c *env) run(b buffers, build func(b buffers) launch) {
	c.issue(b, func(e command.Encoder, b buffers) { ok(c.encode(e, build(b))) })
}

func dispatchBuffersAndValues(c *env) {
	c.eachMemory(func(params buffer.Params) {
		in, out := c.holding(bytesOf[uint32](1, 2, 3, 4), params), c.allocate(16, params)
		c.run(buffers{out, in}, func(b buffers) launch { return c.affine(b[0], b[1], 3, 10) })
		c.holdsWords(out, 13, 16, 19, 22)
	})
}

func (c *env) echo(out *buffer.Buffer, triple []byte, optional command.Arg) launch {
	return c.launch("echo", single, command.Value(uint8(0xfe)), command.Value(uint64(0x8877665544332211)), command.Value(uint16(0xfedc)),
		command.Buffer(out), command.Value(float32(-1.5)), command.Bytes(triple), optional)
}

// echoed is what echo writes for the triple 5, 6, 7.
func echoed(optional uint64) []byte {
	return bytesOf(0xfe, 0x8877665544332211, 0xfedc, uint64(math.Float32bits(-1.5)), 5, 6, 7, optional)
}

func dispatchValues(c *env) {
	out, _ := c.noisy(3*64, onDevice)
	triple, empty := bytesOf[uint32](5, 6, 7), c.allocate(0, onDevice)
	c.issue(buffers{out, c.words(99)}, func(e command.Encoder, b buffers) {
		for i, optional := range []command.Arg{command.Buffer(b[1]), command.Null(), command.Buffer(empty)} {
			ok(c.encode(e, c.echo(part(b[0], int64(64*i), 64), triple, optional)))
		}
	})
	c.holds(out, slices.Concat(echoed(99), echoed(0), echoed(0)))
}

func dispatchSubspans(c *env) {
	in, out := c.holding(bytesOf[float32](-1, -2.5, 3, -4), onDevice), c.holding(bytesOf[float32](-9, -9, -9, -9), onDevice)
	source, data := c.noisy(300, onDevice)
	target, want := c.noisy(300, onDevice)
	c.issue(buffers{in, out, part(source, 3, 250), part(target, 10, 290)}, func(e command.Encoder, b buffers) {
		ok(c.encode(e, c.launch("absolute", command.Groups(1).Size(2), command.Buffer(part(b[0], 4, 8)), command.Buffer(part(b[1], 4, 8)))))
		ok(c.encode(e, c.invert(command.BufferRange(b[3], 7, 101), command.Buffer(part(b[2], 20, 101)), 101)))
	})
	c.holds(out, bytesOf[float32](-9, 2.5, 3, -9))
	copy(want[17:], inverted(data[23:124]))
	c.holds(target, want)
}

// A block is laid out by reflection, so this holds that to the code.
func dispatchRawArguments(c *env) {
	in, middle, out := c.words(1, 2, 3), c.words(0, 0, 0), c.words(0, 0, 0)
	from, via, to := c.pointer(in), c.pointer(middle), c.pointer(out)
	info := c.kernel("affine").Info()
	block := make([]byte, info.ArgumentBytes)
	for i, value := range [][]byte{bytesOf(via), bytesOf(to), bytesOf[uint32](10), bytesOf[uint32](7), bytesOf[uint32](3)} {
		copy(block[info.Params[i].Offset:], value)
	}
	c.issue(nil, func(e command.Encoder, _ buffers) {
		ok(c.encode(e, c.invert(command.Pointer(via), command.Pointer(from), 12)))
		ok(e.Barrier(c.ctx))
		ok(c.encode(e, c.launch("affine", over(3), command.Block(block))))
	})
	c.holds(out, affined(inverted(bytesOf[uint32](1, 2, 3)), 10, 7))
}

// shape is a grid's workgroup counts and size.
type shape struct{ groups, size [3]uint32 }

var shapes = []shape{
	{[3]uint32{1, 1, 1}, [3]uint32{1, 1, 1}},
	{[3]uint32{32, 1, 1}, [3]uint32{1, 1, 1}},
	{[3]uint32{3, 1, 1}, [3]uint32{65, 1, 1}},
	{[3]uint32{2, 1, 1}, [3]uint32{256, 1, 1}},
	{[3]uint32{3, 5, 1}, [3]uint32{7, 2, 1}},
	{[3]uint32{4, 3, 2}, [3]uint32{3, 5, 6}},
}

// axes returns v as a grid takes it, without the trailing axes of length 1.
func axes(v [3]uint32) []int {
	all := []int{int(v[0]), int(v[1]), int(v[2])}
	for len(all) > 1 && all[len(all)-1] == 1 {
		all = all[:len(all)-1]
	}
	return all
}

// located is what locate writes.
func (s shape) located() []byte {
	var words []uint32
	for group := range volume(s.groups) {
		for item := range volume(s.size) {
			words = append(words, packed(unravel(group, s.groups)), packed(unravel(item, s.size)), packed(s.groups), packed(s.size))
		}
	}
	return bytesOf(words...)
}

// locateIn checks every work-item's ids in every shape. The grid is made from the
// shape and a buffer that holds its counts.
func locateIn(c *env, grid func(s shape, counts *buffer.Buffer) command.Grid) {
	each(shapes, func(s shape) {
		located := s.located()
		out, want := c.noisy(int64(len(located))+64, onDevice)
		c.run(buffers{out, c.words(s.groups[:]...)}, func(b buffers) launch {
			return c.launch("locate", grid(s, b[1]).Size(axes(s.size)...), command.Buffer(b[0]))
		})
		copy(want, located)
		c.holds(out, want)
	})
}

func dispatchGrid(c *env) {
	locateIn(c, func(s shape, _ *buffer.Buffer) command.Grid { return command.Groups(axes(s.groups)...) })
}

// There are more workgroups than any device runs at once, and each runs once.
func dispatchManyWorkgroups(c *env) {
	counter := c.words(0)
	c.run(buffers{counter}, func(b buffers) launch { return c.tally(b[0], command.Groups(257, 13, 3).Size(1)) })
	c.holdsWords(counter, 257*13*3)
}

func dispatchNoWorkgroups(c *env) {
	counter := c.words(5)
	c.issue(buffers{counter}, func(e command.Encoder, b buffers) {
		for _, grid := range []command.Grid{command.Groups(0), command.Groups(4, 0), command.Groups(4, 4, 0)} {
			ok(c.encode(e, c.tally(b[0], grid.Size(1))))
		}
	})
	c.holdsWords(counter, 5)
}

func dispatchGridOffset(c *env) {
	out, _ := c.noisy(24, onDevice)
	c.issue(buffers{out}, func(e command.Encoder, b buffers) {
		ok(c.encode(e, c.launch("origin", single.Offset(100, 20, 3), command.Buffer(part(b[0], 0, 12)))))
		ok(c.encode(e, c.launch("origin", single, command.Buffer(part(b[0], 12, 12)))))
	})
	c.holdsWords(out, 100, 20, 3, 0, 0, 0)
}

// Transfers and different kernels feed each other, behind a slow start.
func dispatchPipeline(c *env) {
	const size = 1024
	data := c.noise(size / 2)
	x, y, result := c.allocate(size, onDevice), c.allocate(size, onDevice), c.allocate(size, pinned)
	c.issue(buffers{x, y, result}, func(e command.Encoder, b buffers) {
		for _, step := range []func() error{
			func() error { return e.Fill(c.ctx, b[0], command.Repeat(uint32(7))) },
			func() error { return e.Update(c.ctx, part(b[0], size/2, size/2), data) },
			func() error { return c.encode(e, c.slow(b[0], b[0])) },
			func() error { return c.encode(e, c.affine(b[1], b[0], 3, 10)) },
			func() error { return c.encode(e, c.invert(command.Buffer(b[0]), command.Buffer(b[1]), size)) },
			func() error { return e.Copy(c.ctx, b[2], b[0]) },
		} {
			ok(step())
			ok(e.Barrier(c.ctx))
		}
	})
	start := slices.Concat(bytesOf(slowly(7)), repeated(uint32(7), size/2-4), data)
	same(c.mapped(result), inverted(affined(start, 3, 10)))
}

// mirror has 256 bytes of its own, and the launch adds up to all that is left.
func dispatchSharedMemory(c *env) {
	const groups, own = 3, 4 * groupSize
	each([]int64{0, 1024, min(int64(c.info.Limits.SharedBytes), 64<<10) - own}, func(extra int64) {
		size, grid := own+extra, command.Groups(groups).Shared(int(extra))
		if c.kernel("mirror").Info().GroupSize[0] == 0 {
			grid = grid.Size(groupSize)
		}
		in, data := c.noisy(groups*size, onDevice)
		out := c.allocate(groups*size, onDevice)
		c.run(buffers{in, out}, func(b buffers) launch {
			return c.launch("mirror", grid, command.Buffer(b[0]), command.Buffer(b[1]), command.Value(uint32(size/4)))
		})
		var want []byte
		for group := range slices.Chunk(data, int(size)) {
			for end := len(group); end > 0; end -= 4 {
				want = append(want, group[end-4:end]...)
			}
		}
		c.holds(out, want)
	})
}

func dispatchSharedParameters(c *env) {
	values, want := make([]uint32, groupSize), make([]uint32, groupSize)
	for i := range values {
		x := uint32(1000 + 77*i)
		values[i], want[groupSize-1-i] = x, x+x%256+x*x
	}
	out := c.allocate(4*groupSize, onDevice)
	c.run(buffers{c.words(values...), out}, func(b buffers) launch {
		// The odd size leaves the next parameter in need of alignment.
		return c.launch("blend", over(groupSize), command.Buffer(b[0]), command.Shared(groupSize+1), command.Shared(4*groupSize), command.Buffer(b[1]))
	})
	c.holdsWords(out, want...)
}

func dispatchScratch(c *env) {
	const items = 5 * groupSize
	in, data := c.noisy(4*items, onDevice)
	out := c.allocate(4*items, onDevice)
	c.run(buffers{in, out}, func(b buffers) launch {
		return c.launch("spill", over(items), command.Buffer(b[0]), command.Buffer(b[1]))
	})
	c.holds(out, mapWords(data, func(x uint32) uint32 { return x * (x % 32) }))
}

// The counts lie at the start of a longer buffer, or of a subspan of a subspan.
func dispatchIndirect(c *env) {
	c.eachMemory(func(params buffer.Params) {
		counts := c.holding(bytesOf[uint32](2, 3, 1, 9, 5, 1, 2, 4, 0, 4), params)
		counters := c.words(0, 0, 0)
		c.issue(buffers{counts, part(counts, 8, 32), counters}, func(e command.Encoder, b buffers) {
			for i, from := range []*buffer.Buffer{b[0], part(b[1], 8, 12), part(b[1], 20, 12)} {
				ok(c.encode(e, c.tally(part(b[2], int64(4*i), 4), command.GroupsFrom(from).Size(groupSize))))
			}
		})
		c.holdsWords(counters, 2*3*1, 5*1*2, 0)
	})
}

func dispatchIndirectGrid(c *env) {
	locateIn(c, func(_ shape, counts *buffer.Buffer) command.Grid { return command.GroupsFrom(counts) })
}

// An update, a fill and then a kernel write the counts just before they are read.
func dispatchIndirectComputed(c *env) {
	counts, counters, late := c.words(1, 1, 1), c.words(0, 0, 0), c.words(0)
	c.issue(buffers{counts, counters, late}, func(e command.Encoder, b buffers) {
		for i, produce := range []func() error{
			func() error { return e.Update(c.ctx, b[0], bytesOf[uint32](4, 2, 1)) },
			func() error { return e.Fill(c.ctx, b[0], command.Repeat(uint32(3))) },
			func() error { return c.encode(e, c.affine(b[0], b[0], 1, 2)) },
		} {
			ok(c.encode(e, c.slow(b[2], b[2])))
			ok(e.Barrier(c.ctx))
			ok(produce())
			ok(e.Barrier(c.ctx))
			ok(c.encode(e, c.tally(part(b[1], int64(4*i), 4), command.GroupsFrom(b[0]).Size(1))))
		}
	})
	c.holdsWords(counters, 4*2*1, 3*3*3, 5*5*5)
}
